"""redis-server's command line: a file, then flags that each stand for one more line of it."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from russet._core import quote_word, split_words
from russet.configuration.reading import (
    files_named,
    parse_line,
    parse_lines,
    read_text,
    settings_from,
)
from russet.declare.config_files import unpadded
from russet.declare.replies import raw, text
from russet.declare.settings import Line, Settings

_PLACE = "the command line"
_SENTINEL_PROGRAMS = ("redis-sentinel", "valkey-sentinel")


def settings_from_arguments(arguments: Sequence[str], program: str = "") -> Settings:
    """`program` is the path by which the server was started, which may be a link."""
    words, file = list(arguments), None
    sources: list[Iterable[Line]] = []
    if words and not words[0].startswith("-") and (name := words.pop(0).strip()):
        sources += [parse_lines(read_text(path), path) for path in files_named(name, Path())]
        file = Path(name).absolute()
    if "-" in (*arguments[:1], *words[-1:]):
        words = words[arguments[0] == "-" : -1 if words[-1] == "-" else None]
        sources.append(parse_lines(text(unpadded(sys.stdin.buffer.read())), "standard input"))
    settings = settings_from(itertools.chain(*sources, _flags(words)))
    settings.file = file if file and file.exists() and not file.is_dir() else None
    settings.sentinel = "--sentinel" in arguments or any(
        each in Path(program).name for each in _SENTINEL_PROGRAMS
    )
    return settings


def _flags(words: list[str]) -> Iterator[Line]:
    groups: list[list[str]] = []
    for word in words:
        if not groups or (word.startswith("--") and not _awaits_value(groups[-1])):
            groups.append([])
        groups[-1].append(word)
    for group in groups:
        # A flag is read as the text of a file, so it may bring values along: "--maxmemory 1gb".
        flag = group.pop(0)[2:] if group[0].startswith("--") else ""
        values = group or ([""] if flag.lower() == "save" else [])
        written = " ".join([flag, *(text(quote_word(raw(value))) for value in values)])
        yield from filter(None, (parse_line(row, _PLACE) for row in written.split("\n")))


def _awaits_value(group: list[str]) -> bool:
    """A flag's first value may itself start with two dashes."""
    flag, *values = group
    if values or not flag.startswith("--") or flag.lower() in ("--save", "--sentinel"):
        return False
    return len(split_words(raw(flag)) or ()) == 1
