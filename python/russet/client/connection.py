"""redis-py's connection and pool, over a link to a store."""

from collections.abc import Iterable
from typing import Any

import redis

from russet._core import ShieldedLock, Shortcut, uninterrupted
from russet.client.lending import Relay, lend
from russet.client.options import connection_options
from russet.client.parser import SyncParser
from russet.store.link import Link
from russet.store.resuming_link import ResumingLink
from russet.store.store import Store


class EmbeddedConnection(redis.UnixDomainSocketConnection):
    """Only the transport differs, so the handshake, retries and time-outs are redis-py's own."""

    host, port = "embedded", 0

    def __init__(self, *, store: Store, **options: Any) -> None:
        self.store = store
        self.link: Link | None = None
        self.parser = SyncParser(0)
        options = connection_options(options)  # The pool of redis-py 7 adds some for a network.
        super().__init__(**options | {"path": repr(store), "parser_class": self._own_parser()})  # type: ignore[no-untyped-call]
        self.socket_timeout = options["socket_timeout"]  # redis-py 5.0.1 loses it.

    def connect(self) -> None:
        try:
            super().connect()  # type: ignore[no-untyped-call]
        except BaseException:
            # After a KeyboardInterrupt redis-py would go on with half a handshake.
            self.disconnect()  # type: ignore[no-untyped-call]
            raise

    def send_packed_command(self, command: Iterable[bytes], check_health: bool = True) -> None:
        whole = command if isinstance(command, bytes) else b"".join(command)
        super().send_packed_command([whole], check_health)  # type: ignore[no-untyped-call]

    def exchange(self, request: bytes) -> object:
        """Send one request and give its reply."""

        def attempt() -> object:
            self.send_packed_command([request])
            return self.read_response()

        return self.retry.call_with_retry(attempt, lambda _: self.disconnect())  # type: ignore[no-untyped-call]

    def _connect(self) -> "_AsSocket":
        try:
            self.link = self.store._open_link()
        except OSError as error:
            raise redis.ConnectionError(f"Cannot connect to {self.path}: {error}") from error
        return _AsSocket(self.link)

    def _own_parser(self) -> Any:
        parser = self.parser
        return lambda socket_read_size: parser


class _AsSocket:
    """As much of a socket as redis-py's connection uses."""

    def __init__(self, link: Link) -> None:
        self.sendall = link.send
        self.close = link.close

    def shutdown(self, how: int) -> None:
        pass


class EmbeddedPool(redis.ConnectionPool):
    def __init__(self, **options: Any) -> None:
        self._relay = Relay()
        self.shortcut = Shortcut(self._relay)
        options.setdefault("connection_class", EmbeddedConnection)
        super().__init__(**options)

    def reset(self) -> None:
        super().reset()
        # A finalizer that called the store under redis-py's own lock could wait for itself.
        self._lock = ShieldedLock()  # type: ignore[assignment]

    def get_connection(self, *args: Any, **options: Any) -> Any:
        self._recall()
        connection = super().get_connection(*args, **options)
        self.shortcut.withdraw()
        return connection

    def release(self, connection: Any) -> None:
        if not (isinstance(connection, EmbeddedConnection) and self._relay.keep(connection)):
            self._take_back(connection)

    def disconnect(self, *args: Any, **options: Any) -> None:
        self._recall()
        super().disconnect(*args, **options)

    def _recall(self) -> None:
        for connection in self._relay.surrender():
            self._take_back(connection)

    def _take_back(self, connection: Any) -> None:
        if isinstance(connection, EmbeddedConnection):
            if isinstance(connection.link, ResumingLink) and connection.link.owes_replies:
                # Its caller was interrupted, and redis-py would give the next one that reply.
                connection.disconnect()  # type: ignore[no-untyped-call]
            lend(self.shortcut, connection, connection.parser)
        uninterrupted(super().release, connection)  # It takes other locks than the pool's.
