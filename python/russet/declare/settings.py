"""Settings: each is declared once, beside the feature that reads it.

    HZ = Setting("hz", Integer(1, 500), 10, "How often a second background work runs.")
    engine.settings[HZ]

A `Directive` is a line of redis.conf that CONFIG does not see, and that may come many times:

    USER = Directive("user", "Declare a user.", rewrite=describe_users)
    for line in engine.settings.lines(USER): ...
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from russet.declare.setting_types import SettingType

T = TypeVar("T")
Lines: TypeAlias = Iterable[Sequence[str]]
"""Lines of redis.conf, each as the words that follow the name."""


class ConfigError(ValueError):
    """The configuration cannot be used. The message is one line, for whoever wrote it."""


class SettingError(ConfigError):
    def __init__(self, setting: "Setting[Any]", reason: str) -> None:
        super().__init__(f"{setting.name}: {reason}")
        self.setting, self.reason = setting, reason


class Support(Enum):
    BUILT = auto()
    IGNORED = auto()
    """It tunes something that russet does not have, so any value does."""
    DEFAULT_ONLY = auto()
    """Any other value asks for behaviour that russet lacks."""


@dataclass(frozen=True, eq=False)
class Setting(Generic[T]):
    name: str
    type: SettingType[T]
    default: T
    summary: str
    _: KW_ONLY
    apply: Callable[[Any, T], object] | None = None
    """Takes an engine and a value that it is given, at the start or later. `ValueError` refuses it.

    It is called for the default only in a module that its feature lists under `always`.
    """
    aliases: tuple[str, ...] = ()
    immutable: bool = False
    protected: bool = False
    """CONFIG SET changes it only as `enable-protected-configs` allows."""
    server_only: bool = False
    """It is for a process of `russet-server`, and a store refuses it."""
    secret: bool = False
    hidden: bool = False
    """CONFIG GET shows it by its name, but not by a pattern."""
    reloads: bool = False
    """It names a file, so it is applied again even when it is set to the value that it has."""
    merge: Callable[[T, T], T] | None = None
    """Completes a new value, the second argument, from the current one."""
    repeats: Callable[[T, T], T] | None = None
    """Joins the values of two lines of redis.conf. Without it, the later line wins."""
    to_lines: Callable[[T], Lines] | None = None
    """How CONFIG REWRITE writes a value, where that is not as one line."""
    support: Support = Support.BUILT

    def parse(self, text: str) -> T:
        try:
            value = self.type.parse(text)
        except ValueError as error:
            raise SettingError(self, str(error)) from None
        if self.support is Support.DEFAULT_ONLY and value != self.default:
            default = self.type.render(self.default)
            raise SettingError(self, f"russet supports only the default value, '{default}'")
        return value


class Line(NamedTuple):
    """A line of redis.conf, or a flag of the command line."""

    name: str
    """In lower case."""
    words: tuple[str, ...]
    place: str
    """Such as `redis.conf, line 12`."""

    def error(self, reason: object) -> ConfigError:
        return ConfigError(f"{self.place}: {self.name}: {reason}")


@dataclass(frozen=True, eq=False)
class Directive:
    name: str
    summary: str
    _: KW_ONLY
    rewrite: Callable[[Any], Lines] | None = None
    """What CONFIG REWRITE puts in place of its lines. Without it, they stay as they are."""
    topic: Callable[[Sequence[str]], Hashable] = lambda words: None
    """Tells its lines apart by their words, so that each is rewritten where it stands."""


class Settings:
    """The values of one engine."""

    def __init__(self, values: Mapping[Setting[Any], object] | None = None) -> None:
        self._values = dict(values or {})
        self._lines: dict[Directive, list[Line]] = {}
        self._watchers: dict[Setting[Any], list[Callable[[], object]]] = {}
        self.on_record: list[Callable[[], object]] = []
        self.file: Path | None = None
        """The file that CONFIG REWRITE writes."""
        self.sentinel = False
        """Whether the server was started with `--sentinel`."""

    def __getitem__(self, setting: Setting[T]) -> T:
        value: T = self._values.get(setting, setting.default)  # type: ignore[assignment]
        return value

    def __setitem__(self, setting: Setting[T], value: T) -> None:
        """Store a value without applying it."""
        self._values[setting] = value

    def __contains__(self, setting: Setting[Any]) -> bool:
        """Whether it was given a value, even the default one."""
        return setting in self._values

    def record(self, setting: Setting[T], value: T) -> None:
        """Store a value that a command other than CONFIG SET has put into effect."""
        self._values[setting] = value
        for notice in self.on_record:
            notice()

    def given(self) -> dict[Setting[Any], object]:
        return dict(self._values)

    def has_any(self, names: Iterable[str]) -> bool:
        """Whether any of some settings or directives was given. `--sentinel` counts as one."""
        given = {each.name for each in self._values} | {"sentinel" * self.sentinel}
        given.update(directive.name for directive, lines in self._lines.items() if lines)
        return not given.isdisjoint(names)

    def completed(self, setting: Setting[T], value: T) -> T:
        return setting.merge(self[setting], value) if setting.merge else value

    def lines(self, directive: Directive) -> list[Line]:
        return self._lines.setdefault(directive, [])

    def watch(self, callback: Callable[[], object], *settings: Setting[Any]) -> None:
        """Have a callback follow changes, as `Setting.apply` does, for this engine alone."""
        for setting in settings:
            self._watchers.setdefault(setting, []).append(callback)

    def unwatch(self, callback: Callable[[], object]) -> None:
        for callbacks in self._watchers.values():
            callbacks[:] = [other for other in callbacks if other != callback]

    def apply_all(self, engine: Any, always: Iterable[Setting[Any]]) -> None:
        self._apply(engine, dict.fromkeys([*always, *self._values]))

    def change(self, engine: Any, values: Mapping[Setting[Any], object]) -> None:
        """Store and apply all of the values or, if one raises `SettingError`, none."""
        before = dict(self._values)
        changed = [s for s, value in values.items() if s.reloads or value != self[s]]
        self._values.update(values)
        try:
            self._apply(engine, changed)
        except SettingError as error:
            self._values = before
            self._apply(engine, changed[: changed.index(error.setting) + 1])
            raise

    def _apply(self, engine: Any, settings: Iterable[Setting[Any]]) -> None:
        for setting in settings:
            try:
                if setting.apply:
                    setting.apply(engine, self[setting])
                for callback in self._watchers.get(setting, ()):
                    callback()
            except ValueError as error:
                raise SettingError(setting, str(error)) from None
