"""Send generated commands to russet and Redis, and compare replies, events and contents."""

import argparse
import itertools
import signal
import sys
import tempfile
import traceback
from dataclasses import replace
from pathlib import Path

from tests.differential.checking import DifferenceError
from tests.differential.copies import Copies, disturbed
from tests.differential.families import COMPARABLE, FAMILIES, NEEDS
from tests.differential.pair import Pair
from tests.differential.recording import RECORDINGS, record
from tests.differential.rounds import draw_round
from tests.support.cases import write_cases
from tests.support.modules import why_absent


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--commands", type=int, default=1_000_000, help="how many to send")
    parser.add_argument("--seed", type=int, default=0, help="that of the first round")
    parser.add_argument("--family", action="append", choices=FAMILIES, help="use only these")
    parser.add_argument("--differences", type=int, default=1, help="stop after this many")
    parser.add_argument("--record", metavar="NAME", help="keep the rounds as cases, for CI")
    options = parser.parse_args()
    for name in sorted({*(options.family or FAMILIES)}.difference(COMPARABLE)):
        (parser.error if options.family else print)(f"Cannot run {name}: {why_absent(NEEDS[name])}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers end too.
    sent, differences, cases = 0, 0, []
    with (
        tempfile.TemporaryDirectory() as directory,
        Pair(Path(directory, "pair")) as pair,
        Copies(Path(directory, "copies")) as copies,
    ):
        for rounds, seed in enumerate(itertools.count(options.seed), 1):
            round_ = draw_round(seed, options.family)
            if options.record:
                round_ = replace(round_, limits="default")
            try:
                pair.check(round_)
                copies.check(disturbed(round_, seed))
            except DifferenceError as difference:
                differences += 1
                print(f"--seed {seed}:", *traceback.format_exception_only(difference), flush=True)
            if options.record:
                cases.append(record(pair.theirs.server, round_, f"seed {seed}"))
            sent += len(round_.exchanges)
            is_over = sent >= options.commands or differences == options.differences
            if is_over or rounds % 250 == 0:
                print(
                    f"{sent:,} commands in {rounds:,} rounds; differences: {differences}",
                    flush=True,
                )
            if is_over and options.record and not differences:
                RECORDINGS.mkdir(exist_ok=True)
                write_cases(RECORDINGS / f"{options.record}.jsonl.xz", cases)
            if is_over:
                sys.exit(1 if differences else 0)


main()
