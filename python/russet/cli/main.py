"""`russet`. A subcommand's `add_arguments` sets `run`, which is called with the options."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from russet._core import __version__

_SUBCOMMANDS = {
    "cli": ("shell.command_line", "run commands, or a shell"),
    "top": ("top.command_line", "watch servers, and browse their keys"),
    "backup": ("backup", "write a store's or a server's data to an RDB file"),
    "restore": ("restore", "replace a directory's data with an RDB file's"),
    "check": ("check.command_line", "verify, describe or repair data files"),
    "cluster": ("cluster.command_line", "create, change or run a cluster"),
}
_H_IS_THE_HOST = ("cli", "top")


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        "russet", description="Tools for russet and Redis servers.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"russet {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module, summary) in _SUBCOMMANDS.items():
        own = commands.add_parser(
            name, help=summary, add_help=name not in _H_IS_THE_HOST, allow_abbrev=name == "cluster"
        )
        if name in arguments[:1]:  # Some load the whole engine, which `cli` should not wait for.
            importlib.import_module(f"russet.cli.{module}").add_arguments(own)
    options = parser.parse_args(arguments)
    options.run(options)


if __name__ == "__main__":
    main()
