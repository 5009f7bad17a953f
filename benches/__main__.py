"""Measure russet beside its peers, and write tables, JSON and plots."""

import argparse
import os
import pkgutil
import sys
import time
from importlib import import_module
from pathlib import Path

from rich.console import Console
from rich.markdown import Markdown

from benches import groups
from benches.harness import Run
from benches.harness.report import Table, describe_machine, figure_text
from benches.harness.servers import CLIENT_CORE
from tests.support.modules import module_path, why_absent

GROUPS = {
    found.name: import_module(f"{groups.__name__}.{found.name}")
    for found in pkgutil.iter_modules(groups.__path__)
}
USUAL = [name for name, group in GROUPS.items() if not getattr(group, "ON_REQUEST", False)]


def title_of(name):
    return GROUPS[name].__doc__.splitlines()[0].rstrip(".")


def parse_arguments():
    listing = "\n".join(f" {' *'[name not in USUAL]}{name:16}{title_of(name)}" for name in GROUPS)
    parser = argparse.ArgumentParser(
        prog="python -m benches",
        description=__doc__,
        epilog=f"groups (* runs only when named, or with --all):\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP")
    parser.add_argument("--all", action="store_true", help="run every group")
    parser.add_argument("--quick", action="store_true", help="less work, in under five minutes")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the rows that match")
    parser.add_argument("--rounds", type=int, help="5, or 3 with --quick")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), metavar="DIRECTORY")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no group named {', '.join(sorted(unknown))}; --help lists them")
    return arguments


def measure_group(name, run, console):
    rows = []
    for row in GROUPS[name].measure(run):
        if run.wants(row.name):
            rows.append(row)
            unit = "times the best peer" if row.has_ratio else row.unit
            console.print(f"  {row.name}: {figure_text(row.ratio)} {unit}")
    return Table(name, title_of(name), rows)


def main():
    arguments = parse_arguments()
    run = Run(arguments.quick, arguments.rounds or (3 if arguments.quick else 5), arguments.only)
    names = arguments.groups or list(GROUPS if arguments.all else USUAL)
    console = Console(markup=False, highlight=False, width=None if sys.stdout.isatty() else 140)
    machine, missed, failed, skipped = describe_machine(), [], [], []
    arguments.out.mkdir(parents=True, exist_ok=True)
    os.sched_setaffinity(0, {CLIENT_CORE})
    for number, name in enumerate(names, 1):
        if (module := getattr(GROUPS[name], "MODULE", None)) and not module_path(module):
            skipped.append(f"Skipped {name}: {why_absent(module)}.")
            continue
        started = time.monotonic()
        try:
            with console.status(f"{name}: group {number} of {len(names)}"):
                console.rule(f"{title_of(name)} ({number} of {len(names)})")
                table = measure_group(name, run, console)
        except Exception:
            console.print_exception()
            failed.append(name)
            continue
        table.write(arguments.out, machine)
        console.print(Markdown(table.markdown()), f"{time.monotonic() - started:.0f} s")
        missed += [f"{name}: {row.name}" for row in table.rows if row.is_missed]
    for line in skipped:
        console.print(line)
    console.print(f"Targets missed: {'; '.join(missed) or 'none'}. Results are in {arguments.out}.")
    if failed:
        sys.exit(f"These groups failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
