"""The flags of `russet check`, and its status."""

import argparse
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from russet.cli.check.inspection import Findings, Inspection
from russet.cli.check.repair import repair
from russet.cli.check.subject import Subject, find_subject
from russet.cli.endings import ending
from russet.cli.layout_options import add_layout_options, layout_of, refuse_other_names
from russet.cli.shell.output import Output
from russet.cli.shell.replies import as_raw
from russet.persistence.layout import in_use
from russet.store.occupancy import has_users

SOUND, DAMAGED, NOT_CHECKED = 0, 1, 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Verify data files without changing them, and show what they hold."
    parser.epilog = "The status is 0 if all is sound, 1 for damage, and 2 if it could not check."
    parser.add_argument(
        "path", type=Path, metavar="PATH", help="an RDB file, an append-only log or a directory"
    )
    parser.add_argument(
        "--repair", action="store_true", help="cut a damaged log, and keep what is removed"
    )
    parser.add_argument(
        "--top", type=count, default=10, metavar="N", help="how many prefixes and keys to show"
    )
    parser.add_argument(
        "--separator", type=separator, default=":", help="what ends a prefix; default: %(default)s"
    )
    add_layout_options(parser)
    parser.set_defaults(run=_run)


def count(word: str) -> int:
    if (number := int(word)) < 0:
        raise ValueError(word)
    return number


def separator(word: str) -> bytes:
    if not word:
        raise ValueError(word)
    return os.fsencode(word)


def _run(options: argparse.Namespace) -> None:
    with ending("check", NOT_CHECKED), _without_server_log():
        subject = find_subject(options.path, layout_of(options))
        inspection = Inspection(subject, options.separator, options.top)
        with closing(subject.data):
            if subject.data.is_at(options.path):
                refuse_other_names(options.path, subject.layout, options)
            found = _repair(subject, inspection) if options.repair else inspection.run()
        _print([*found.lines, *_advice(found), *found.contents])
    sys.exit(DAMAGED if found.is_damaged else NOT_CHECKED if found.is_unsupported else SOUND)


def _repair(subject: Subject, inspection: Inspection) -> Findings:
    if has_users(subject.data.path):
        raise in_use(subject.data.path)
    with subject.layout.locked(subject.data):
        found = inspection.run()
        if not (flaw := found.log_flaw) or flaw.offset is None:
            return found
        _print(found.lines)
        _print([*repair(subject.chain(), flaw.file, flaw.offset), ""])
        return inspection.run()


def _advice(found: Findings) -> Iterator[str]:
    flaw = found.log_flaw
    if flaw and flaw.is_torn:
        yield "A crash leaves such an end. The next start cuts it off, and so does --repair."
    elif flaw and flaw.offset is not None:
        yield "--repair keeps the writes before the damage, and sets the rest aside."
    elif found.is_conflict:
        yield "`russet restore` on the snapshot also takes its data, and keeps the log aside."
    elif found.is_damaged:
        yield "--repair cannot mend this. `russet restore` puts a backup in its place."


def _print(lines: Iterable[str]) -> None:
    Output(as_raw).write("".join(f"{line}\n" for line in lines).encode())


@contextmanager
def _without_server_log() -> Iterator[None]:
    """The findings say all that its warnings would, with the users' text escaped."""
    log = logging.getLogger("russet")
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled
