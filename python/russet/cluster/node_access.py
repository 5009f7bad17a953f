"""Signing in with the cluster's secret, as a node does that is about to import slots."""

import hmac
from dataclasses import dataclass

from russet.cluster.protocol.context import Context
from russet.declare.flags import Flag
from russet.declare.replies import CommandError
from russet.features.acl.access import Access
from russet.kernel.engine import Connection, Request, Slot
from russet.kernel.hooks import Gate, Stage


@dataclass(slots=True)
class Caller:
    node_id: str = ""


CALLER = Slot[Caller]()
"""Set for a connection that has given the secret."""


def sign_in_node(context: Context, connection: Connection, password: bytes) -> None:
    if not hmac.compare_digest(password, context.secret.encode()):
        raise CommandError("WRONGPASS invalid internal password")
    connection.engine.part(Access).sign_in(connection, None)
    connection.gates.set(_NODE_GATE, True)
    CALLER.set(connection, Caller())


def _confine(request: Request) -> None:
    """The secret crosses the bus, so it opens no more than a migration needs."""
    if request.command.name not in ("cluster|syncslots", "ping", "quit"):
        raise CommandError("NOPERM an internal connection may only run CLUSTER SYNCSLOTS")


_NODE_GATE = Gate(Stage.PERMISSION, Flag.ANY, _confine)
