"""Writing `index.py` from the declarations: `python -m russet.assembly.indexing`."""

import importlib
import pkgutil
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from russet.assembly.standard import PACKAGES
from russet.declare.contributions import Contribution
from russet.declare.declaration import Declaration, Family
from russet.declare.feature import Module
from russet.declare.settings import Directive, Setting

PATH = Path(__file__).with_name("index.py")

_Words: TypeAlias = defaultdict[str, defaultdict[str, list[str]]]
"""By module, and by the kind of what they name."""

_HEAD = """\
# `make references` writes this file from the declarations.
#
# By feature and module, it has the names that each module declares. A command is its name, its
# arity and its flags in hexadecimal. What follows a `?` is the `when` of a contribution.

# fmt: off
INDEX: dict[str, dict[str, dict[str, str]]] = {
"""


def source() -> str:
    modules = {package: list(_modules_of(package)) for package in PACKAGES}
    words = _find_words([name for names in modules.values() for name in names])
    lines = []
    for package, names in modules.items():
        lines.append(f'    "{package}": {{')
        for name in filter(words.__contains__, names):
            own_name = name.removeprefix(f"russet.{package}.")
            lines.append(f'        "{own_name}": {{')
            for kind, found in words[name].items():
                text = textwrap.wrap(" ".join(found), 82, break_on_hyphens=False)
                lines += [f'            "{kind}": """', *(" " * 16 + each for each in text)]
                lines.append('            """,')
            lines.append("        },")
        lines.append("    },")
    return _HEAD + "\n".join(lines) + "\n}\n"


def _modules_of(package: str) -> Iterator[str]:
    top = importlib.import_module(f"russet.{package}")
    for found in pkgutil.walk_packages(top.__path__, f"{top.__name__}."):
        if not found.ispkg:
            yield importlib.import_module(found.name).__name__


def _find_words(names: list[str]) -> _Words:
    words: _Words = defaultdict(lambda: defaultdict(list))
    seen: set[int] = set()
    # `sys.modules` is in the order that imports ended, so a value is met first where it was made.
    for module in map(Module, filter(set(names).__contains__, list(sys.modules))):
        for family in module.values(Family):
            for declared in family.declarations.values():
                if id(declared) not in seen and _is_made_in(declared, module, family):
                    seen.add(id(declared))
                    words[module.name]["commands"].append(_row(declared))
        for setting in module.values(Setting):
            if id(setting) not in seen:
                seen.add(id(setting))
                words[module.name]["settings"] += setting.name, *setting.aliases
        for directive in module.values(Directive):
            if id(directive) not in seen:
                seen.add(id(directive))
                words[module.name]["directives"].append(directive.name)
        own = (
            each for each in module.values(Contribution) if each.function.__module__ == module.name
        )
        for point in dict.fromkeys(map(_point, own)):
            words[module.name]["adds_to"].append(point)
    _check_unique(words)
    return words


def _is_made_in(declared: Declaration, module: Module, family: Family) -> bool:
    """A family may be shared. A command with no function of its own is made with the family."""
    origin = declared.handler[0].__module__ if isinstance(declared.handler, tuple) else module.name
    return origin == module.name or family not in Module(origin).values(Family)


def _row(declared: Declaration) -> str:
    unlisted = "/unlisted" if declared.details.get("unlisted") else ""
    return f"{declared.name}/{declared.arity}/{declared.flags:x}{unlisted}"


def _point(contribution: Contribution) -> str:
    return f"{contribution.point}?{contribution.when.replace(' ', ',')}".removesuffix("?")


def _check_unique(words: _Words) -> None:
    for kind in ("commands", "settings", "directives"):
        names = Counter(
            word.split("/")[0] for each in words.values() for word in each.get(kind, ())
        )
        if twice := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"these {kind} are declared twice: {', '.join(twice)}")


if __name__ == "__main__":
    PATH.write_text(source())
