"""How a process shows the owner of a store that it has the store open, and needs no password.

The owner's own process, and the children that it forks, know a secret. A guest makes a file in the
store's private directory and names it, which only those can do who could change the data's files.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from russet.engine.acl.access import Access
from russet.engine.atomic_file import discard
from russet.engine.connection import Connection
from russet.engine.declaration import Family
from russet.engine.directory import Directory, Entry
from russet.engine.engine import Engine
from russet.engine.part import Part
from russet.engine.replies import OK, CommandError, Value
from russet.persistence.data import Persistence
from russet.persistence.errors import explained
from russet.persistence.layout import OWN_FILES

_SECRET = secrets.token_hex(16).encode()


@contextmanager
def ticket(directory: Directory | None) -> Iterator[bytes]:
    """With no `directory`, it is for an owner in this process or in a parent."""
    if directory is None:
        yield _SECRET
        return
    token = secrets.token_hex(16).encode()
    file = _file_of(directory, token)
    with explained("write to", file.parent):
        os.close(file.open_descriptor(os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    try:
        yield token
    finally:
        discard(file)


def _file_of(directory: Directory, token: bytes) -> Entry:
    return directory / OWN_FILES / f"ticket-{token[:64].hex()}"


class Admitted(Part):
    """The connections that have shown a ticket."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.connections: set[Connection] = set()

    def reset_connection(self, connection: Connection) -> None:
        self.connections.discard(connection)


subcommand = Family("connection", "@connection").within("client")


@subcommand("noscript loading stale no_auth no_multi allow_busy skip_monitor skip_slowlog")
def client_admit(call: Connection, ticket: bytes) -> Value:
    """Sign in as a process that has an embedded store open; for russet's own use."""
    is_local = call.local_address.startswith("/") or call.descriptor < 0
    if not (is_local and _is_valid(call, ticket)):
        raise CommandError("ERR tickets are for the processes that share an embedded store")
    call.engine.part(Access).sign_in(call, None)
    call.engine.part(Admitted).connections.add(call)
    return OK


def _is_valid(call: Connection, token: bytes) -> bool:
    if secrets.compare_digest(token, _SECRET):
        return True
    persistence = call.engine.existing(Persistence)
    if not (persistence and persistence.is_open):
        return False
    return _file_of(persistence.directory, token).exists()
