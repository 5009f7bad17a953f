"""Showing how far long work has come. Only a terminal is shown, so a script's log stays clean."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from russet.cli.display import as_safe
from russet.kernel.info import human_size
from russet.kernel.progress import OnProgress, ignore_progress


@contextmanager
def progress(title: str, show: Callable[[int], str] = human_size) -> Iterator[OnProgress]:
    """A line on standard error, which is gone at the end of the block."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    from rich import progress as bars  # It is slow to load, for a script's sake.
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[amount]}"),
        bars.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(as_safe(title), total=None, amount="")

        def advance(done: int, total: int) -> None:
            amount = f"{show(done)} of {show(total)}" if total else show(done)
            # A full bar would stop its clock, though the work goes on until the block ends.
            bar.update(task, completed=done - 1, total=total or None, amount=amount)

        yield advance
