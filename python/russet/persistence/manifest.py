"""The list of the files that make up the log."""

import codecs
import os
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from russet._core import DamageError, parse_int, quote_word, split_words


class Role(StrEnum):
    BASE = "b"
    REPLACED = "h"
    INCREMENTAL = "i"


@dataclass(frozen=True, slots=True)
class Listing:
    name: str
    number: int
    role: Role


@dataclass(frozen=True, slots=True)
class Manifest:
    listings: tuple[Listing, ...] = ()

    @classmethod
    def parse(cls, content: bytes) -> "Manifest":
        lines = enumerate(map(bytes.strip, content.removeprefix(codecs.BOM_UTF8).split(b"\n")), 1)
        manifest = cls(tuple(_parse_line(*row) for row in lines if row[1][:1] not in (b"", b"#")))
        numbers = [listing.number for listing in manifest.having(Role.INCREMENTAL)]
        if not manifest.chain:
            raise DamageError("it lists no file")
        if len(manifest.having(Role.BASE)) > 1:
            raise DamageError("it lists two base files")
        if numbers != sorted(set(numbers)):
            raise DamageError("its incremental files are out of order")
        return manifest

    def render(self) -> bytes:
        return b"".join(
            b"file %b seq %d type %b\n" % (_word(each.name), each.number, each.role.encode())
            for each in self.listings
        )

    def __iter__(self) -> Iterator[Listing]:
        return iter(self.listings)

    def having(self, role: Role) -> list[Listing]:
        return [listing for listing in self.listings if listing.role is role]

    @property
    def chain(self) -> list[Listing]:
        """The files that hold the data, in the order that they are loaded."""
        return self.having(Role.BASE) + self.having(Role.INCREMENTAL)


def _parse_line(number: int, line: bytes) -> Listing:
    words = split_words(line) or []
    try:
        fields = dict(zip(map(bytes.lower, words[::2]), words[1::2], strict=True))
        name, sequence = os.fsdecode(fields[b"file"]), parse_int(fields[b"seq"])
        role = Role(fields[b"type"].lower().decode())
    except (KeyError, ValueError):
        raise DamageError(f"line {number} is malformed") from None
    if sequence is None or sequence < 0 or name in ("", ".", "..") or set(name) & set("/\0"):
        raise DamageError(f"line {number} has a bad name or number")
    return Listing(name, sequence, role)


def _word(name: str) -> bytes:
    word = os.fsencode(name)
    return word if split_words(word) == [word] else quote_word(word)
