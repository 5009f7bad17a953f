"""A client's state. Handlers get it as their first argument, which they name `call`."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, Self

from russet._core import ConnectionCore, monotonic
from russet.kernel.engine import Gate, Observer
from russet.kernel.hooks import Hooks

if TYPE_CHECKING:
    from russet.features.acl.user import User
    from russet.features.blocking.waits import Wait
    from russet.features.pubsub.channels import Subscriptions
    from russet.kernel.engine import Engine

log = logging.getLogger("russet")


class Connection(ConnectionCore):
    """One that is made directly is internal, as for a script; `Engine.connect` makes a client's."""

    def __new__(cls, engine: "Engine") -> Self:
        return super().__new__(cls, engine)

    def __init__(self, engine: "Engine") -> None:
        self.engine = engine
        self.db = engine.databases[0]
        self.id = 0
        self.name = b""
        self.address = ""
        self.local_address = ""
        self.descriptor = -1
        """That of its socket, if it has one."""
        self.library_name = b""
        self.library_version = b""
        self.no_evict = False
        self.user: User | None = None
        """`None` if nothing that it does is checked."""
        self.credentials: tuple[bytes, bytes] | None = None
        """With no socket: the name and the password by which it last signed in."""
        self.peer: Literal["replica", "master"] | None = None
        """What is at the other end of a replication link."""
        self.created = monotonic()
        self.released = False
        self.gates = Hooks[Gate](self, "gated_flags")
        self.observers = Hooks[Observer](self, "observed_flags")
        self.argv: list[bytes] = []
        """The latest request for a command that may block or is compound."""
        self.caller: Connection | None = None
        """Set on the connection that a script's commands run on: the client that ran the script."""
        self.wait: Wait | None = None
        self.subscriptions: Subscriptions | None = None
        """`None` unless it has at least one."""
        self.notify_transport: Callable[[], object] = _nothing
        """With no socket: called when it has output, has resumed or is closing."""

    @property
    def kind(self) -> Literal["normal", "pubsub", "replica", "master"]:
        return self.peer or ("normal" if self.subscriptions is None else "pubsub")

    @property
    def is_loading(self) -> bool:
        """Whether it repeats a log, and not a master."""
        return self.replaying and not (self.caller or self).peer

    def select(self, index: int) -> None:
        self.db = self.engine.databases[index]
        self.db_index = index

    def reset(self) -> None:
        """Go back to the state of a new connection."""
        for part in self.engine.parts():
            part.reset_connection(self)
        self.select(0)
        self.name = b""
        self.protocol = 2
        self.no_touch = False
        self.reads_replica = False
        self.no_evict = False
        self.replies_to_skip = 0

    def close(self) -> None:
        """Close once the pending output is sent."""
        self.closing = True
        self.release()
        self.wake()

    def abort(self) -> None:
        """Close at once."""
        self.discard_output()
        self.close()

    def dismiss(self, by: "Connection | None") -> None:
        """Close on a client's orders. If they are its own, it gets its reply first."""
        if by is self:
            self.close()
        else:
            self.abort()

    def overflow(self, buffer: str) -> None:
        """Its `output` or `query` buffer has passed a limit."""
        if not self.released:
            log.warning(
                "Closing client %s (%s): its %s buffer is over the limit",
                self.id,
                self.address,
                buffer,
            )
            self.engine.counters[f"client_{buffer}_buffer_limit_disconnections"] += 1
        self.abort()

    def release(self) -> None:
        """Give up all that it holds in the engine."""
        if self.released:
            return
        self.released = True
        if self.wait:
            self.wait.abandon()
        for part in self.engine.parts():
            part.reset_connection(self)
            part.release_connection(self)
        self.engine.connections.pop(self.id, None)


def _nothing() -> None:
    pass
