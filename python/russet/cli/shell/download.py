"""Saving a server's snapshot in a file of this machine."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import BinaryIO, NamedTuple, Self

from russet.cli.progress import progress
from russet.cli.shell.session import Session
from russet.cli.shell.wire import Wire
from russet.persistence.destinations import backup_file
from russet.replication.dialogue import Dialogue
from russet.replication.fetching import fetch_snapshot

STANDARD_OUTPUT = "-"
_LONGEST_SILENCE = 120
"""In seconds. A server that prepares a snapshot sends a blank line every second."""


class Identity(NamedTuple):
    is_cluster_node: bool
    is_valkey: bool

    @classmethod
    def of(cls, session: Session) -> Self:
        """From HELLO, which no ACL rule can forbid, or before Redis 6.2 from INFO."""
        if (hello := session.ask(b"HELLO")).is_error:
            if hello.text.startswith(b"NOAUTH"):
                raise PermissionError(
                    "the server wants a password: give it with -a or in REDISCLI_AUTH"
                )
            return cls(b"cluster_enabled:1" in session.ask(b"INFO", b"cluster").text, False)
        fields = {name.text: value.text for name, value in hello.pairs()}
        version = fields.get(b"version", b"").partition(b".")[0]
        is_valkey = fields.get(b"server") == b"valkey" and version.isdigit() and int(version) >= 9
        return cls(fields.get(b"mode") == b"cluster", is_valkey)


def download(session: Session, server: Identity, name: str) -> int:
    """Give the snapshot's size."""
    with destination(name) as file, progress("Receiving") as advance:
        return fetch_snapshot(_Server(session.wire), file, advance, is_valkey=server.is_valkey)


def destination(name: str) -> AbstractContextManager[BinaryIO]:
    if name != STANDARD_OUTPUT:
        return backup_file(name)
    if sys.stdout.isatty():
        raise ValueError("a snapshot is not for a terminal: give a file's name, or add a pipe")
    return nullcontext(sys.stdout.buffer)


class _Server(Dialogue):
    def __init__(self, wire: Wire) -> None:
        super().__init__("the server")
        self._wire = wire

    def _transmit(self, data: bytes) -> None:
        self._wire.send(data)

    def _receive(self) -> bytes:
        try:
            return self._wire.receive_bytes(_LONGEST_SILENCE)
        except TimeoutError:
            raise TimeoutError(f"the server has sent nothing for {_LONGEST_SILENCE} s") from None
