"""The flags of `russet top`."""

import argparse
import sys

from russet.cli.display import as_line
from russet.cli.target import add_target_options, opened_target, seconds
from russet.cli.top.nodes import Fleet
from russet.declare.replies import raw

_SHORTEST_INTERVAL = 0.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_options(parser)
    parser.add_argument("-i", dest="interval", type=seconds, default=1, help="seconds a reading")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    try:
        with opened_target(options, only_reads=True) as target:
            fleet = Fleet(target)
            fleet.read()
            if problem := fleet.nodes[0].latest.problem:
                raise ConnectionError(problem)
            if not (sys.stdin.isatty() and sys.stdout.isatty()):
                raise OSError("it needs a terminal; for a script, use `russet cli info`")
            from russet.cli.top.app import (
                Top,
            )  # It is slow to load, for the other subcommands' sake.

            app = Top(fleet, max(options.interval, _SHORTEST_INTERVAL))
            app.run()
    except (OSError, ValueError) as error:
        sys.exit(f"russet top: {as_line(raw(str(error)))}")
    sys.exit(app.return_code)
