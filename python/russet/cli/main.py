"""`russet`. A subcommand's `add_arguments` sets `run`, which is called with the options."""

import argparse
from collections.abc import Sequence

from russet._core import __version__
from russet.cli.cluster import command_line as cluster
from russet.cli.shell import command_line as shell
from russet.cli.top import command_line as top


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "russet", description="Tools for russet and Redis servers.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"russet {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module, summary in (
        ("cli", shell, "run commands, or a shell"),
        ("top", top, "watch servers, and browse their keys"),
    ):
        own = commands.add_parser(name, help=summary, add_help=False, allow_abbrev=False)
        module.add_arguments(own)
    cluster.add_arguments(commands.add_parser("cluster", help="create, change or run a cluster"))
    options = parser.parse_args(arguments)
    options.run(options)


if __name__ == "__main__":
    main()
