"""The options for a data directory whose files do not have the usual names.

`russet cli` declares them too and should not wait for the engine, so that is imported on demand.
"""

import argparse
import shlex
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from russet.persistence.layout import Layout

_NAMES = ("dbfilename", "appenddirname", "appendfilename")


def add_layout_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("names within the directory, as in redis.conf")
    for name in _NAMES:
        group.add_argument(f"--{name}", metavar="NAME")


def layout_of(options: argparse.Namespace) -> "Layout":
    from russet.persistence.layout import Layout
    from russet.persistence.settings import APPENDDIRNAME, APPENDFILENAME, DBFILENAME

    if options.dbfilename == "":
        raise ValueError("--dbfilename cannot be empty")
    given = ((s, getattr(options, s.name)) for s in (DBFILENAME, APPENDDIRNAME, APPENDFILENAME))
    return Layout(*(s.default if text is None else s.parse(text) for s, text in given))


def refuse_other_names(
    directory: Path,
    layout: "Layout",
    options: argparse.Namespace,
    *,
    is_empty: bool = False,
    source: Path | None = None,
) -> None:
    """Raise if the data may be under a name that no flag has ruled out.

    A flag that names nothing may be a slip, except in a restore, whose file is `source`.
    """
    from russet.persistence.other_names import other_layouts

    usual = layout_of(argparse.Namespace(**dict.fromkeys(_NAMES)))
    log = directory / layout.log
    are_there = (
        (directory / layout.snapshot).exists(),
        log.exists(),
        (log / f"{layout.stem}.manifest").exists() or (directory / layout.stem).exists(),
    )
    has_data = are_there[0] or are_there[2]
    settled = {
        name
        for name, value, default, is_there in zip(
            _NAMES, astuple(layout), astuple(usual), are_there, strict=True
        )
        if getattr(options, name) is not None
        and (source or (has_data and (is_there or value == default)))
    }
    for other in other_layouts(directory, layout, is_empty=is_empty):
        rows = zip(_NAMES, astuple(layout), astuple(other), strict=True)
        changes = {name: (ours, theirs) for name, ours, theirs in rows if ours != theirs}
        is_source = (
            source and "dbfilename" in changes and source.samefile(directory / other.snapshot)
        )
        if not is_source and settled.isdisjoint(changes):
            ours, theirs = (
                " ".join(f"--{name} {shlex.quote(pair[side])}" for name, pair in changes.items())
                for side in (0, 1)
            )
            way_past = f", or `{ours}` to pass it over" if source or has_data else ""
            raise ValueError(
                f"{directory} holds data under another name: give `{theirs}`{way_past}"
            )
