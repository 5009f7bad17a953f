"""A feature that does the work of one of Redis's modules, and answers to its name.

    @built_in_module("bf", 80800)
    def _library() -> Library:
        return Library(files="redisbloom", groups="bf cf", arguments={"ERROR_RATE": ERROR_RATE})

MODULE LIST, HELLO and INFO then name it, and `loadmodule` and MODULE LOAD accept its file. The name
and the version are in the index, so listing them imports nothing.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from russet.declare.catalog import Catalog
from russet.declare.contributions import Contribution
from russet.declare.replies import Value
from russet.declare.settings import ConfigError, Directive, Setting, Settings

log = logging.getLogger("russet")

LOADMODULE = Directive(
    "loadmodule", "Name a module that is built in. Its arguments set its settings."
)


class Library(NamedTuple):
    files: str
    """The names that its file goes by, in lower case and up to the first `.` or `-`."""
    groups: str
    """Those of its commands' families."""
    arguments: Mapping[str, Setting[Any] | None] = {}
    """By name in upper case, what each sets. `None` takes a value and has no effect."""

    def has_setting(self, name: str) -> bool:
        """It is one that an argument sets, or starts as one of those does, such as with `bf-`."""
        settings = filter(None, self.arguments.values())
        return name.partition("-")[0] in {each.name.partition("-")[0] for each in settings}

    def read_arguments(self, words: Sequence[str]) -> Iterator[tuple[Setting[Any], str]]:
        """A setting's own name will do too. As Redis's modules do, it passes over unknown names."""
        known = {each.name.upper(): each for each in self.arguments.values() if each}
        words = words if any(words) else ()
        for at in range(0, len(words), 2):
            name = words[at].upper()
            if at + 1 == len(words):
                raise ConfigError(f"the value of {name[:100]!r} is missing")
            if setting := self.arguments.get(name) or known.get(name):
                yield setting, words[at + 1]
            else:
                log.warning("The module's argument %r has no effect in russet", name[:100])


def built_in_module(name: str, version: int) -> Callable[[Callable[[], Library]], Contribution]:
    return lambda describe: Contribution(f"module:{name}:{version}", describe)


def module_versions(catalog: Catalog) -> dict[str, int]:
    found = (point.partition(":") for point in catalog.points("module"))
    return {name: int(version) for name, _, version in found}


def describe_modules(catalog: Catalog) -> list[Value]:
    """As Redis describes one that is linked into it."""
    versions = module_versions(catalog).items()
    return [{"name": name, "ver": version, "path": "", "args": []} for name, version in versions]


def libraries(catalog: Catalog) -> dict[str, Library]:
    return {
        name: describe()
        for name, version in module_versions(catalog).items()
        for describe in catalog.contributions(f"module:{name}:{version}", Settings())
    }


def library_at(catalog: Catalog, path: str) -> Library:
    """Only the file's name counts. It is not read, and need not exist."""
    stem = PurePath(path).name.lower().replace("-", ".").partition(".")[0].removeprefix("lib")
    found = libraries(catalog).values()
    for library in found:
        if stem in library.files.split():
            return library
    names = ", ".join(f"{library.files.split()[0]}.so" for library in found)
    raise ConfigError(f"russet cannot load modules, and has only these built in: {names}")
