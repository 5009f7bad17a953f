"""A replica, as its master sees it."""

from dataclasses import dataclass, field

from russet._core import monotonic
from russet.features.clients.limits import OutputLimits
from russet.kernel.engine import Connection
from russet.replication.settings import Address


@dataclass(slots=True)
class Greeting:
    """What a connection says of itself, with REPLCONF, before it asks for the stream."""

    host: str = ""
    port: int = 0
    capabilities: set[bytes] = field(default_factory=set)
    is_valkey: bool = False
    names_version: bool = False
    wants_stream: bool = True
    wants_keys: bool = True
    wants_functions: bool = True

    @property
    def lacks_newer_types(self) -> bool:
        """Valkey names its version, and Redis does not. russet names one as if it were Valkey."""
        return self.names_version and b"newer-types" not in self.capabilities


class Replica:
    def __init__(self, connection: Connection, greeting: Greeting, *, sends_acks: bool) -> None:
        self.connection = connection
        self.greeting = greeting
        self.sends_acks = sends_acks
        """One that came with SYNC does not."""
        self.state = "online"
        """Or, while it waits for a snapshot and is sent it, `wait_bgsave` and `send_bulk`."""
        self.offset = self.durable_offset = -1
        """What it has acknowledged: as run, and as on its disk."""
        self.acknowledged_at = self._heard_at = monotonic()
        self.deferred: bytearray | None = None
        """The part of the stream that waits behind a snapshot."""
        self._bytes_heard = connection.bytes_in

    @property
    def address(self) -> Address:
        own_host = self.connection.address.rpartition(":")[0].strip("[]")
        return Address(self.greeting.host or own_host, self.greeting.port)

    @property
    def is_online(self) -> bool:
        return self.state == "online"

    @property
    def lag(self) -> int:
        """Whole seconds since its last acknowledgement."""
        return int(monotonic() - self.acknowledged_at) if self.is_online else 0

    def silent_seconds(self) -> float:
        """Any byte counts: while it loads a snapshot, it sends only line ends."""
        if self._bytes_heard != self.connection.bytes_in or not self.is_online:
            self._bytes_heard, self._heard_at = self.connection.bytes_in, monotonic()
        return monotonic() - self._heard_at

    def send(self, data: bytes) -> None:
        if self.deferred is None:
            self.connection.send_encoded(data)
        elif self.greeting.wants_stream:
            self.deferred += data

    def defer_stream(self) -> None:
        self.deferred = bytearray()
        self.connection.engine.part(OutputLimits).defer(self.connection, self.deferred)

    def resume_stream(self) -> None:
        deferred, self.deferred = self.deferred, None
        if deferred is not None:
            self.connection.engine.part(OutputLimits).defer(self.connection, None)
            self.connection.send_encoded(bytes(deferred))
