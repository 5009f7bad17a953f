"""Settings: each is declared once, beside the feature that reads it.

    HZ = Setting("hz", Integer(1, 500), 10, "How often a second background work runs.")
    engine.settings[HZ]

A `Directive` is a line of redis.conf that CONFIG does not see, and that may come many times:

    USER = Directive("user", "Declare a user.", rewrite=describe_users)
    for line in engine.settings.lines(USER): ...
"""

import difflib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

from russet.declare.config_files import wrong_separator
from russet.declare.setting_types import SettingType

if TYPE_CHECKING:
    from russet.kernel.engine import Engine

T = TypeVar("T")
Lines: TypeAlias = Iterable[Sequence[str]]
"""Lines of redis.conf, each as the words that follow the name."""

SETTINGS: dict[str, "Setting[Any]"] = {}
"""Every declared setting, by its name and by each alias."""
DIRECTIVES: dict[str, "Directive"] = {}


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
    apply: Callable[["Engine", T], object] | None = None
    """Called when an engine is made and after each change. `ValueError` refuses the change."""
    aliases: tuple[str, ...] = ()
    immutable: bool = False
    protected: bool = False
    """CONFIG SET changes it only as `enable-protected-configs` allows."""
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

    def __post_init__(self) -> None:
        names = {self.name, *self.aliases}
        rivals = {SETTINGS[name] for name in names if name in SETTINGS}
        built = [each for each in (*rivals, self) if each.support is Support.BUILT]
        if len(built) > 1:
            raise ValueError(f"the setting {self.name} is declared twice")
        # A feature's declaration takes over every name of a stand-in, whichever came first.
        for each in (*rivals, self):
            SETTINGS.update(dict.fromkeys((each.name, *each.aliases), built[0] if built else self))

    def parse(self, text: str) -> T:
        try:
            value = self.type.parse(text)
        except ValueError as error:
            raise SettingError(self, str(error)) from None
        if self.support is Support.DEFAULT_ONLY and value != self.default:
            default = self.type.render(self.default)
            raise SettingError(self, f"russet supports only the default value, '{default}'")
        return value


@dataclass(frozen=True, slots=True)
class Line:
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
    rewrite: Callable[["Engine"], Lines] | None = None
    """What CONFIG REWRITE puts in place of its lines. Without it, they stay as they are."""
    topic: Callable[[Sequence[str]], Hashable] = lambda words: None
    """Tells its lines apart by their words, so that each is rewritten where it stands."""

    def __post_init__(self) -> None:
        if DIRECTIVES.setdefault(self.name, self) is not self:
            raise ValueError(f"the directive {self.name} is declared twice")


def setting_named(name: str) -> Setting[Any]:
    if setting := SETTINGS.get(name):
        return setting
    if name == "loadmodule":
        raise ConfigError("loadmodule: russet cannot load modules; Bloom filters are built in")
    if mistake := wrong_separator(name):
        raise ConfigError(mistake)
    nearest = difflib.get_close_matches(name[:100], [*SETTINGS, *DIRECTIVES], n=1, cutoff=0.5)
    hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
    raise ConfigError(f"unknown setting {name[:100]!r}{hint}")


def declared_settings() -> list[Setting[Any]]:
    return [setting for name, setting in SETTINGS.items() if name == setting.name]


class Settings:
    """The values of one engine."""

    def __init__(self, values: Mapping[Setting[Any], object] | None = None) -> None:
        self._values = dict(values or {})
        self._lines: dict[Directive, list[Line]] = {}
        self._watchers: dict[Setting[Any], list[Callable[[], object]]] = {}
        self.file: Path | None = None
        """The file that CONFIG REWRITE writes."""
        self.sentinel = False
        """Whether the server was started with `--sentinel`."""

    @classmethod
    def parse(cls, texts: Mapping[str, str]) -> "Settings":
        """From names and values as CONFIG SET takes them."""
        settings = cls()
        for name, text in texts.items():
            setting = setting_named(name)
            settings[setting] = settings.completed(setting, setting.parse(text))
        return settings

    def __getitem__(self, setting: Setting[T]) -> T:
        value: T = self._values.get(setting, setting.default)  # type: ignore[assignment]
        return value

    def __setitem__(self, setting: Setting[T], value: T) -> None:
        """Store a value without applying it."""
        self._values[setting] = value

    def __contains__(self, setting: Setting[Any]) -> bool:
        """Whether it was given a value, even the default one."""
        return setting in self._values

    def given(self) -> dict[Setting[Any], object]:
        return dict(self._values)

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

    def apply_all(self, engine: "Engine") -> None:
        self._apply(engine, [setting for setting in declared_settings() if setting.apply])

    def change(self, engine: "Engine", values: Mapping[Setting[Any], object]) -> None:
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

    def _apply(self, engine: "Engine", settings: Iterable[Setting[Any]]) -> None:
        for setting in settings:
            try:
                if setting.apply:
                    setting.apply(engine, self[setting])
                for callback in self._watchers.get(setting, ()):
                    callback()
            except ValueError as error:
                raise SettingError(setting, str(error)) from None
