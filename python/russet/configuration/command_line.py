"""redis-server's command line: a file, then flags that each stand for one more line of it."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from russet.configuration.reading import decode, parse_line, parse_lines, read_text, settings_from
from russet.engine.settings import ConfigError, Line, Settings

_PLACE = "the command line"
_MAY_STAND_ALONE = ("--save", "--sentinel")


def settings_from_arguments(arguments: Sequence[str]) -> Settings:
    words, file = list(arguments), None
    sources: list[Iterable[Line]] = []
    if words and not words[0].startswith("-"):
        file = Path(words.pop(0))
        sources.append(parse_lines(read_text(file), file))
    if words and "-" in (words[0], words[-1]):
        words.pop(0 if words[0] == "-" else -1)
        sources.append(parse_lines(decode(sys.stdin.buffer.read()), "standard input"))
    flags = list(_flags(words))
    is_sentinel = any(flag.name == "sentinel" for flag in flags)
    sources.append(flag for flag in flags if flag.words or flag.name != "sentinel")
    settings = settings_from(itertools.chain(*sources))
    settings.file = file.absolute() if file else None
    settings.sentinel = is_sentinel
    return settings


def _flags(words: list[str]) -> Iterator[Line]:
    groups: list[list[str]] = []
    for word in words:
        if not groups or (word.startswith("--") and not _awaits_value(groups[-1])):
            groups.append([])
        groups[-1].append(word)
    for first, *values in groups:
        # The first word may bring values along, as in "--maxmemory 1gb".
        if (line := parse_line(first.removeprefix("--"), _PLACE)) is None:
            raise ConfigError(f"{_PLACE}: {first!r} names no setting")
        yield Line(line.name, (*line.words, *values), _PLACE)


def _awaits_value(group: list[str]) -> bool:
    """A flag's first value may itself start with two dashes."""
    return len(group) == 1 and " " not in group[0] and group[0].lower() not in _MAY_STAND_ALONE
