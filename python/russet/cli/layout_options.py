"""The options for a data directory whose files do not have the usual names."""

import argparse

from russet.persistence.layout import Layout
from russet.persistence.settings import APPENDDIRNAME, APPENDFILENAME, DBFILENAME

_SETTINGS = (DBFILENAME, APPENDDIRNAME, APPENDFILENAME)


def add_layout_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("names within the directory, as in redis.conf")
    for setting in _SETTINGS:
        group.add_argument(
            f"--{setting.name}",
            default=setting.default,
            metavar="NAME",
            help="default: %(default)s",
        )


def layout_of(options: argparse.Namespace) -> Layout:
    if not options.dbfilename:
        raise ValueError("--dbfilename cannot be empty")
    return Layout(*(setting.parse(getattr(options, setting.name)) for setting in _SETTINGS))
