"""A reply with its exact types, and the three ways to print one."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from russet._core import split_reply
from russet.cli.display import as_json_string, as_line, as_page, as_word

_LABELS = {"-": "(error) ", ":": "(integer) ", ",": "(double) ", "(": "(big number) ", "+": ""}
_AGGREGATES = {"*": (")", "array"), ">": (")", "push"), "~": ("~", "set"), "%": ("#", "hash")}


@dataclass(frozen=True, slots=True)
class Reply:
    kind: str
    """The marker of its type in RESP3."""
    text: bytes = b""
    items: list["Reply"] = field(default_factory=list)
    """Those of a map are its names and values in turn."""

    @staticmethod
    def parse(encoded: bytes) -> "Reply":
        frames = iter(split_reply(encoded))

        def take() -> Reply:
            kind, text, length = next(frames)
            items = [take() for _ in range(length)]
            return items[-1] if kind == "|" else Reply(kind, text, items)

        return take()

    @property
    def is_error(self) -> bool:
        return self.kind == "-"

    def pairs(self) -> Iterator[tuple["Reply", "Reply"]]:
        return zip(self.items[::2], self.items[1::2], strict=True)


def for_people(reply: Reply) -> bytes:
    return "\n".join(_lines(reply)).encode()


def as_raw(reply: Reply) -> bytes:
    match reply.kind:
        case "%":
            return b"\n".join(
                b"%s %s" % (as_raw(name), as_raw(item)) for name, item in reply.pairs()
            )
        case "*" | "~" | ">":
            return b"\n".join(map(as_raw, reply.items))
        case "#":
            return b"(%s)" % reply.text
    return reply.text + b"\n" * reply.is_error


def as_json(reply: Reply) -> bytes:
    match reply.kind:
        case "%":
            fields = (b"%s:%s" % (_json_name(name), as_json(item)) for name, item in reply.pairs())
            return b"{%s}" % b",".join(fields)
        case "*" | "~" | ">":
            return b"[%s]" % b",".join(map(as_json, reply.items))
        case "_":
            return b"null"
        case ":" | "(" | "#" | "," if reply.text.lstrip(b"-") not in (b"inf", b"nan"):
            return reply.text
    return b"error:" * reply.is_error + as_json_string(reply.text).encode()


def _json_name(name: Reply) -> bytes:
    return as_json_string(as_raw(name)).encode()


def _lines(reply: Reply) -> list[str]:
    match reply.kind:
        case "$":
            return [as_word(reply.text)]
        case "=":
            return as_page(reply.text).split("\n")
        case "_":
            return ["(nil)"]
        case "#":
            return [f"({reply.text.decode()})"]
        case kind if kind in _LABELS:
            return [_LABELS[kind] + as_line(reply.text)]
    mark, noun = _AGGREGATES[reply.kind]
    is_map = reply.kind == "%"
    entries = (
        [_entry(*pair) for pair in reply.pairs()] if is_map else list(map(_lines, reply.items))
    )
    width = len(str(len(entries)))
    lines = [
        f"{number:{width}}{mark} {line}" if position == 0 else " " * (width + 2) + line
        for number, entry in enumerate(entries, 1)
        for position, line in enumerate(entry)
    ]
    return lines or [f"(empty {noun})"]


def _entry(name: Reply, item: Reply) -> list[str]:
    (*above, last), lines = _lines(name), _lines(item)
    if len(lines) == 1:
        return [*above, f"{last} => {lines[0]}"]
    return [*above, f"{last} => ", *lines]
