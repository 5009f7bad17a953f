"""docs/settings.md."""

import textwrap
from collections.abc import Iterator
from typing import Any

from docs.generate.markdown import code, table
from russet.assembly.standard import standard_catalog
from russet.declare.setting_types import Boolean, Choice, Integer, Octal, Size, SizeOrPercentage
from russet.declare.settings import Setting, Support
from russet.persistence.settings import DIR

INTRODUCTION = """\
A setting is a line of redis.conf, a `--flag` of `russet-server`, an argument of `CONFIG SET` or,
with `_` for `-`, a keyword of `russet.Store`. The defaults are the server's: an
[embedded store](embedded.md) listens on no port, and keeps a log if it has a path.

A size is in bytes, or has a unit: `k`, `m` and `g` are powers of 1000, and `kb`, `mb` and `gb` are
powers of 1024."""
_UNBOUNDED = 2**31 - 1


def page() -> Iterator[str]:
    settings = sorted(standard_catalog().settings(), key=lambda setting: setting.name)
    by_support = {support: [s for s in settings if s.support is support] for support in Support}

    yield "# Settings"
    yield INTRODUCTION
    yield table(["Setting", "Values", "Default", "Meaning"], map(_row, by_support[Support.BUILT]))
    yield "## Directives"
    yield "These lines of redis.conf may come many times, and `CONFIG` does not see them."
    yield table(
        ["Line", "Meaning"],
        sorted([code(each.name), each.summary] for each in standard_catalog().directives()),
    )
    yield "## Accepted with the default value only"
    yield "Any other value asks for something that russet does not do, and is refused."
    fixed = by_support[Support.DEFAULT_ONLY]
    yield table(["Setting", "Value"], ([_names(setting), _default(setting)] for setting in fixed))
    yield "## Accepted and ignored"
    yield "These tune parts that russet does not have. At a start, the log names any that are set."
    names = ", ".join(map(_names, by_support[Support.IGNORED]))
    yield textwrap.fill(names, 100, break_on_hyphens=False)


def _row(setting: Setting[Any]) -> list[str]:
    notes = [setting.summary]
    if setting.immutable:
        notes.append("Set only at the start.")
    if setting.protected:
        notes.append("`CONFIG SET` needs `enable-protected-configs`.")
    return [_names(setting), _values(setting), _default(setting), " ".join(notes)]


def _names(setting: Setting[Any]) -> str:
    return code(setting.name) + (f" (or {code(*setting.aliases)})" if setting.aliases else "")


def _default(setting: Setting[Any]) -> str:
    if setting is DIR:
        return "the working directory"
    return code(setting.type.render(setting.default)) or "empty"


def _values(setting: Setting[Any]) -> str:
    match setting.type:
        case Boolean():
            return code("yes", "no")
        case Choice(choices=choices):
            return code(*choices)
        case SizeOrPercentage():
            return "size or percentage"
        case Octal():
            return "octal"
        case Size(minimum=least):
            return f"size, from {least}" if least else "size"
        case Integer(minimum=least, maximum=most) if most < _UNBOUNDED:
            return f"{least} to {most}"
        case Integer(minimum=least):
            return f"{least} or more" if least > -_UNBOUNDED else "integer"
    return "text"
