"""From the text of redis.conf to lines, and from lines to settings."""

import glob
import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from russet._core import split_words
from russet.assembly.standard import standard_catalog
from russet.declare.config_files import read_config_file, split_rows
from russet.declare.redis_modules import LOADMODULE, library_at
from russet.declare.replies import raw, text
from russet.declare.setting_types import Several
from russet.declare.settings import ConfigError, Directive, Line, Setting, SettingError, Settings
from russet.persistence.settings import DIR, SAVE

log = logging.getLogger("russet")

T = TypeVar("T")

INCLUDE = Directive("include", "Read another file, or all that match a pattern.")

_DEEPEST_INCLUDE = 16
_NO_VALUE = "wrong number of arguments: the value is missing"


def read_text(path: Path) -> str:
    try:
        return text(read_config_file(path))
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None


def files_named(name: str, directory: Path) -> list[Path]:
    """One file, or all that match a pattern. A relative name starts at `directory`."""
    if set(name).isdisjoint("*?[") or (directory / name).exists():
        return [directory / name]
    return [directory / each for each in sorted(glob.glob(name, root_dir=directory))]  # noqa: PTH207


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
    for number, written in enumerate(split_rows(content), 1):
        if line := parse_line(written, f"{source}, line {number}"):
            yield line


class _ModuleArgument(Line):
    """A setting as `loadmodule` gives it. The setting's own line overrules it, wherever that is."""


def _arguments_of(line: Line) -> list[Line]:
    if not line.words:
        raise line.error(_NO_VALUE)
    try:
        given = library_at(standard_catalog(), line.words[0]).read_arguments(line.words[1:])
        place = f"{line.place}: {line.name}"
        return [_ModuleArgument(setting.name, (value,), place) for setting, value in given]
    except ConfigError as error:
        raise line.error(error) from None


class Includes:
    """Replaces `include` lines, and spells out what a line's position means to Redis.

    Redis enters each `dir` as it reads the line, so a relative path starts at the latest one. Once
    an included file has ended, it takes a `save` line as CONFIG SET would: in place of all others.
    """

    def __init__(self) -> None:
        self.has_included = False
        self.overruled: list[Line] = []
        """`save` lines that seem to add up with the next one, and do not."""
        self._directory = Path()
        self._saves_add_up, self._has_added_save = True, False
        self._last_save: Line | None = None

    def expand(self, lines: Iterable[Line], depth: int = 0) -> Iterator[Line]:
        for line in lines:
            if line.name == DIR.name and len(line.words) == 1 and line.words[0]:
                self._directory /= line.words[0]
                yield line._replace(words=(str(self._directory),))
            elif line.name == SAVE.name:
                yield from self._save(line)
            elif line.name == LOADMODULE.name:
                yield from (line, *_arguments_of(line))
            elif line.name != INCLUDE.name:
                yield line
            elif depth == _DEEPEST_INCLUDE:
                raise line.error("files include each other without end")
            else:
                self.has_included = self._saves_add_up = True
                for path, content in self._files(line):
                    yield from self.expand(parse_lines(content, path), depth + 1)
                self._saves_add_up, self._last_save = False, None

    def _save(self, line: Line) -> Iterator[Line]:
        if not (self._saves_add_up and self._has_added_save):
            yield line._replace(words=("",))
        if not self._saves_add_up and self._last_save and any(self._last_save.words):
            self.overruled += [self._last_save] * any(line.words)
        self._has_added_save |= self._saves_add_up
        self._last_save = line
        yield line

    def _files(self, line: Line) -> list[tuple[Path, str]]:
        if not (name := _only_word(line)):
            raise line.error("the file's name is empty")
        try:
            return [(path, read_text(path)) for path in files_named(name, self._directory)]
        except ConfigError as error:
            raise line.error(error) from None


def settings_from(lines: Iterable[Line]) -> Settings:
    settings = Settings()
    grouped: dict[Setting[Any], list[Line]] = {}
    includes = Includes()
    for line in includes.expand(lines):
        if directive := standard_catalog().find_directive(line.name):
            settings.lines(directive).append(line)
            continue
        try:
            grouped.setdefault(standard_catalog().setting(line.name), []).append(line)
        except ConfigError as error:
            raise ConfigError(f"{line.place}: {error}") from None
    for setting, its_lines in grouped.items():
        settings[setting] = value_of(setting, its_lines)
    for line in includes.overruled:
        log.warning("%s", line.error("after an include only the last counts; join the lines"))
    return settings


def value_of(setting: Setting[T], lines: Sequence[Line]) -> T:
    """What the lines that name a setting come to."""
    lines = [line for line in lines if not isinstance(line, _ModuleArgument)] or lines
    if not (setting.merge or setting.repeats):
        # A flag can so correct a file that names a missing directory, or something unsupported.
        lines = lines[-1:]
    if setting.repeats and isinstance(setting.type, Several):
        # A line with no value at all adds nothing, where one with an empty value clears.
        lines = [line for line in lines if _several_words(line)]
    values = [_parse(setting, line) for line in lines]
    if setting.repeats and values:
        return reduce(setting.repeats, values)
    return reduce(setting.merge or (lambda _, later: later), values, setting.default)


def _parse(setting: Setting[T], line: Line) -> T:
    if isinstance(setting.type, Several):
        written = _joined(setting.type, line)
    else:
        written = _only_word(line, is_binary=setting.secret)
    try:
        return setting.parse(written)
    except SettingError as error:
        shown = "" if setting.secret else f" (found {written!r})"
        raise line.error(error.reason + shown + _hint(line)) from None


def _only_word(line: Line, is_binary: bool = False) -> str:
    if not line.words:
        raise line.error(_NO_VALUE)
    if len(line.words) > 1:
        advice = _hint(line) or ": give one, in quotes if it has spaces"
        raise line.error(f"wrong number of arguments{advice}")
    if "\0" in line.words[0] and not is_binary:
        raise line.error("the value holds a zero byte")
    return line.words[0]


def _several_words(line: Line) -> Sequence[str]:
    """They may come as one, which is then split as a line is, quote marks and all."""
    if len(line.words) != 1 or not line.words[0]:
        return line.words
    return [text(word) for word in split_words(raw(line.words[0])) or ()]


def _joined(kind: Several, line: Line) -> str:
    words = _several_words(line)
    if not words and kind.needs_a_word:
        raise line.error(_NO_VALUE)
    if len(words) < 2:
        return "".join(words)
    if not (kind.empty_word or all(words)):
        raise line.error("one of its values is empty")
    return " ".join(word or kind.empty_word for word in words)


def _hint(line: Line) -> str:
    has_comment = any(word.startswith("#") for word in line.words[1:])
    return "; a comment needs a line of its own" if has_comment else ""


def located(settings: Settings, setting: Setting[str]) -> Path | None:
    """The path that a setting names, if any. A relative one starts at `dir`."""
    return Path(settings[DIR], settings[setting]).absolute() if settings[setting] else None
