"""What the tool says to its user."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from russet.server.log import printable


class ClusterError(Exception):
    """Ends the command, with its text as the message."""


class DryRunEnd(Exception):  # noqa: N818  (not an error)
    pass


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say("  ".join(cells).rstrip())


@dataclass(frozen=True)
class Consent:
    is_given: bool = True
    is_dry_run: bool = False

    def obtain(self, plan: Sequence[str]) -> None:
        """Show a plan, and return only if it is to be carried out. Only a terminal is asked."""
        say("Plan:")
        for step in plan:
            say(f"  {step}")
        if self.is_dry_run:
            raise DryRunEnd
        if not self.is_given and sys.stdin.isatty():
            print("Go ahead? [y/N] ", end="", flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise ClusterError("the plan was not carried out")
