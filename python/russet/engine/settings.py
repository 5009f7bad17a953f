"""Settings: each is declared once, beside the feature that reads it.

HZ = Setting("hz", Integer(1, 500), 10, "How often a second background work runs.")
engine.settings[HZ]
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from russet.engine.setting_types import SettingType

if TYPE_CHECKING:
    from russet.engine.engine import Engine

T = TypeVar("T")

SETTINGS: dict[str, "Setting[Any]"] = {}
"""Every declared setting, by its name and by each alias."""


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

    def __post_init__(self) -> None:
        for name in (self.name, *self.aliases):
            if SETTINGS.setdefault(name, self) is not self:
                raise ValueError(f"the setting {name} is declared twice")


class Settings:
    """The values of one engine."""

    def __init__(self, values: Mapping[Setting[Any], object] | None = None) -> None:
        self._values = dict(values or {})

    @classmethod
    def parse(cls, texts: Mapping[str, str]) -> "Settings":
        """From names and values as CONFIG SET takes them."""
        return cls(
            {SETTINGS[name]: SETTINGS[name].type.parse(text) for name, text in texts.items()}
        )

    def __getitem__(self, setting: Setting[T]) -> T:
        value: T = self._values.get(setting, setting.default)  # type: ignore[assignment]
        return value

    def __setitem__(self, setting: Setting[T], value: T) -> None:
        """Store a value without applying it."""
        self._values[setting] = value

    def apply_all(self, engine: "Engine") -> None:
        for name, setting in SETTINGS.items():
            if setting.apply and name == setting.name:
                setting.apply(engine, self[setting])

    def change(self, engine: "Engine", values: Mapping[Setting[Any], object]) -> None:
        """Store and apply all of the values or, if one is refused, none."""
        before = {setting: self[setting] for setting in values}
        try:
            self._store_and_apply(engine, values)
        except ValueError:
            self._store_and_apply(engine, before)
            raise

    def _store_and_apply(self, engine: "Engine", values: Mapping[Setting[Any], object]) -> None:
        changed = [setting for setting, value in values.items() if value != self[setting]]
        self._values.update(values)
        for setting in changed:
            if setting.apply:
                setting.apply(engine, self[setting])
