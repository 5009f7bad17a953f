"""Asking a server or a store for a snapshot, and for none of the writes that follow it."""

from contextlib import suppress
from typing import BinaryIO

from russet.kernel.progress import OnProgress
from russet.replication.dialogue import Dialogue, RefusedError
from russet.replication.handshake import VALKEY_VERSION


def fetch_snapshot(
    source: Dialogue, file: BinaryIO, on_progress: OnProgress, *, is_valkey: bool = False
) -> int:
    """Write it to a file, and give its size."""
    options = [("capa", "eof"), ("rdb-only", 1), *[("version", VALKEY_VERSION)] * is_valkey]
    for option in options:
        with suppress(RefusedError):  # Each is optional, and SYNC will meet any real obstacle.
            source.ask("REPLCONF", *option)
    total, pieces = source.ask_for_snapshot()
    done = 0
    for piece in pieces:
        file.write(piece)
        done += len(piece)
        on_progress(done, total)
    return done
