"""From the text of redis.conf to lines, and from lines to settings."""

import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from russet._core import split_words
from russet.engine.replies import raw, text
from russet.engine.setting_types import Text
from russet.engine.settings import (
    DIRECTIVES,
    ConfigError,
    Directive,
    Line,
    Setting,
    SettingError,
    Settings,
    setting_named,
)
from russet.persistence.settings import DIR

T = TypeVar("T")

INCLUDE = Directive("include", "Read another file, or all that match a pattern.")

LINE_BREAK = re.compile(r"\r\n?|\n")

_DEEPEST_INCLUDE = 16


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None


def decode(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="surrogateescape")


def parse_line(written: str, place: str) -> Line | None:
    """`None` for a comment or a blank line."""
    if written.lstrip().startswith("#"):
        return None
    if "\0" in written:
        raise ConfigError(f"{place}: this is not UTF-8 text")
    if (words := split_words(raw(written))) is None:
        raise ConfigError(f"{place}: unbalanced quotes")
    return Line(text(words[0].lower()), tuple(map(text, words[1:])), place) if words else None


def parse_lines(content: str, source: object) -> Iterator[Line]:
    for number, written in enumerate(LINE_BREAK.split(content), 1):
        if line := parse_line(written, f"{source}, line {number}"):
            yield line


class Includes:
    """Replaces `include` lines. As in Redis, a relative path follows the latest `dir` line."""

    def __init__(self) -> None:
        self._directory = Path()

    def expand(self, lines: Iterable[Line], depth: int = 0) -> Iterator[Line]:
        for line in lines:
            if line.name == DIR.name and line.words:
                self._directory = Path(line.words[0])
            if line.name != INCLUDE.name:
                yield line
            elif depth == _DEEPEST_INCLUDE:
                raise line.error("files include each other without end")
            else:
                for path, content in self._files(line):
                    yield from self.expand(parse_lines(content, path), depth + 1)

    def _files(self, line: Line) -> list[tuple[Path, str]]:
        names = [pattern := _only_word(line)]
        if set(pattern) & set("*?["):
            names = sorted(glob.glob(pattern, root_dir=self._directory))  # noqa: PTH207
        try:
            return [(self._directory / name, read_text(self._directory / name)) for name in names]
        except ConfigError as error:
            raise line.error(error) from None


def settings_from(lines: Iterable[Line]) -> Settings:
    settings = Settings()
    grouped: dict[Setting[Any], list[Line]] = {}
    for line in Includes().expand(lines):
        if directive := DIRECTIVES.get(line.name):
            settings.lines(directive).append(line)
            continue
        try:
            grouped.setdefault(setting_named(line.name), []).append(line)
        except ConfigError as error:
            raise ConfigError(f"{line.place}: {error}") from None
    for setting, its_lines in grouped.items():
        settings[setting] = value_of(setting, its_lines)
    return settings


def value_of(setting: Setting[T], lines: Sequence[Line]) -> T:
    """What the lines that name a setting come to."""
    if not (setting.merge or setting.repeats):
        # A flag can so correct a file that names a missing directory, or something unsupported.
        lines = lines[-1:]
    values = [_parse(setting, line) for line in lines]
    if setting.repeats and values:
        return reduce(setting.repeats, values)
    return reduce(setting.merge or (lambda _, later: later), values, setting.default)


def _parse(setting: Setting[T], line: Line) -> T:
    if not (line.words or setting.repeats):
        raise line.error("wrong number of arguments: the value is missing")
    written = _only_word(line) if isinstance(setting.type, Text) else " ".join(line.words)
    try:
        return setting.parse(written)
    except SettingError as error:
        shown = "" if setting.secret else f" (found {written!r})"
        hint = "; a comment needs a line of its own" if " #" in written else ""
        raise line.error(error.reason + shown + hint) from None


def _only_word(line: Line) -> str:
    if len(line.words) != 1:
        raise line.error("wrong number of arguments: give one, in quotes if it has spaces")
    if "\0" in line.words[0]:
        raise line.error("the value holds a zero byte")
    return line.words[0]


def located(settings: Settings, setting: Setting[str]) -> Path | None:
    """The path that a setting names, if any. A relative one starts at `dir`."""
    return Path(settings[DIR], settings[setting]).absolute() if settings[setting] else None
