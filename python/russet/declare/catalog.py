"""All that some features declare, by name. Looking a name up imports its module."""

import importlib
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from russet.declare.command import Command
from russet.declare.config_files import wrong_separator
from russet.declare.contributions import Contribution
from russet.declare.feature import Feature, Module
from russet.declare.settings import ConfigError, Directive, Setting, Settings


class Catalog:
    """It holds no engine's state, so any number of engines can share one."""

    def __init__(self, features: Iterable[Feature]) -> None:
        self.features = tuple(features)
        modules = [module for feature in self.features for module in feature.modules]
        rows = [(row, module) for module in modules for row in module.commands]
        self.by_number = [Command(number, *found) for number, found in enumerate(rows)]
        self.commands = {command.name: command for command in self.by_number}
        """Every command and subcommand, by its declared name."""
        for command, (row, _) in zip(self.by_number, rows, strict=True):
            if "|" in command.name:
                top = command.container = self.commands[command.name.partition("|")[0]]
                (top.subcommands if row.is_listed else top.unlisted_subcommands).append(command)
        self._modules = modules
        self._setting_modules = {name: each for each in modules for name in each.settings}
        self._directive_modules = {name: each for each in modules for name in each.directives}
        self._settings: dict[str, Setting[Any]] = {}
        self._contributions: dict[tuple[str, str], list[Contribution]] = {}
        self._contributors: dict[str, list[tuple[Module, str]]] = {}
        for module in modules:
            for point, when in module.contributions:
                self._contributors.setdefault(point, []).append((module, when))

    def import_all(self) -> None:
        for module in self._modules:
            importlib.import_module(module.name)

    @property
    def setting_names(self) -> Collection[str]:
        """With their aliases."""
        return self._setting_modules.keys()

    def find_setting(self, name: str) -> Setting[Any] | None:
        if name not in self._settings and (module := self._setting_modules.get(name)):
            for setting in module.values(Setting):
                self._settings |= dict.fromkeys((setting.name, *setting.aliases), setting)
        return self._settings.get(name)

    def setting(self, name: str) -> Setting[Any]:
        if setting := self.find_setting(name):
            return setting
        if name in self._directive_modules:
            raise ConfigError(f"{name}: this is a line for redis.conf, and not a setting")
        if mistake := wrong_separator(name):
            raise ConfigError(mistake)
        import difflib

        known = [*self._setting_modules, *self._directive_modules]
        nearest = difflib.get_close_matches(name[:100], known, n=1, cutoff=0.5)
        hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
        raise ConfigError(f"unknown setting {name[:100]!r}{hint}")

    def settings(self) -> list[Setting[Any]]:
        return self._settings_of(self._modules)

    def settings_always_applied(self) -> list[Setting[Any]]:
        always = {name for feature in self.features for name in feature.always}
        return self._settings_of(module for module in self._modules if module.name in always)

    def parse(self, texts: Mapping[str, str]) -> Settings:
        """From names and values as CONFIG SET takes them."""
        settings = Settings()
        for name, text in texts.items():
            setting = self.setting(name)
            settings[setting] = settings.completed(setting, setting.parse(text))
        return settings

    def find_directive(self, name: str) -> Directive | None:
        module = self._directive_modules.get(name)
        return (
            next(each for each in module.values(Directive) if each.name == name) if module else None
        )

    def directives(self) -> list[Directive]:
        return list(filter(None, map(self.find_directive, self._directive_modules)))

    def points(self, kind: str) -> list[str]:
        """The names of those to which something is contributed, such as the sections for `info`."""
        found = (point.partition(":") for point in self._contributors)
        return [name for each, _, name in found if each == kind]

    def contributions(self, point: str, settings: Settings) -> list[Callable[..., Any]]:
        """Those that count under some settings, in the order of their features."""
        found = [
            contribution
            for module, when in self._contributors.get(point, ())
            if not when or settings.has_any(when.split())
            for contribution in self._contributions_of(module, point)
            if contribution.when == when
        ]
        return [each.function for each in sorted(found, key=lambda each: not each.comes_first)]

    def _contributions_of(self, module: Module, point: str) -> list[Contribution]:
        if (found := self._contributions.get((module.name, point))) is None:
            found = self._contributions[module.name, point] = [
                each
                for each in module.values(Contribution)
                if each.point == point and each.function.__module__ == module.name
            ]
        return found

    def _settings_of(self, modules: Iterable[Module]) -> list[Setting[Any]]:
        names = (name for module in modules for name in module.settings)
        return list(dict.fromkeys(map(self.setting, names)))
