"""redis-py's connection and pool, over a link to a store."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import redis

from russet._core import ShieldedLock, Shortcut, uninterrupted
from russet.client.options import connection_options
from russet.client.originals import SyncPool, SyncUnixConnection
from russet.client.parser import SyncParser
from russet.client.relay import Call, SyncRelay
from russet.client.shortcuts import offer_to_shortcut, owes_replies
from russet.client.store_path import StorePath
from russet.store.link import Link
from russet.store.store import Store
from russet.store.waiting import is_among_greenlets, pause


class EmbeddedConnection(SyncUnixConnection):
    """Only the transport differs, so the handshake, retries and time-outs are redis-py's own."""

    host, port = "embedded", 0

    def __init__(self, *, path: StorePath, **options: Any) -> None:
        self.store = store = path.store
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

    def finish(self, call: Call) -> list[object]:
        """Give the replies, with errors among them. A retry sends the requests again."""
        begun = [call]

        def attempt() -> list[object]:
            if begun:
                begun.pop().hand_to(self.parser.link)
            else:
                self.send_packed_command([call.requests])
            return [self._read_reply() for _ in range(call.number)]

        return self.retry.call_with_retry(attempt, lambda _: self.disconnect())  # type: ignore[no-untyped-call]

    def _read_reply(self) -> object:
        try:
            return self.read_response()
        except redis.ResponseError as error:
            return error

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


class EmbeddedPool(SyncPool, SyncRelay):
    def __init__(self, *, store: Store | None = None, **options: Any) -> None:
        self.shortcut = Shortcut()
        if store:
            options["path"] = StorePath(store)
        options.setdefault("connection_class", EmbeddedConnection)
        self._options = options
        super().__init__(**options)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._options), ()

    def reset(self) -> None:
        super().reset()
        # A finalizer that called the store under redis-py's own lock could wait for itself.
        self._lock = ShieldedLock()  # type: ignore[assignment]

    def get_connection(self, *args: Any, **options: Any) -> Any:
        self._recall()
        connection = super().get_connection(*args, **options)
        self.shortcut.clear_local_connection()
        return connection

    def release(self, connection: Any) -> None:
        if is_among_greenlets():
            self.shortcut.yield_with(partial(pause, 0))
        if not (isinstance(connection, EmbeddedConnection) and self._keep_apart(connection)):
            self._take_back(connection)

    def disconnect(self, *args: Any, **options: Any) -> None:
        self._recall()
        super().disconnect(*args, **options)

    def _recall(self) -> None:
        for connection in self._give_up_kept():
            self._take_back(connection)

    def _take_back(self, connection: Any) -> None:
        if isinstance(connection, EmbeddedConnection):
            if connection.link and owes_replies(connection.link):
                connection.disconnect()  # type: ignore[no-untyped-call]
            offer_to_shortcut(self.shortcut, connection, connection.parser)
        uninterrupted(super().release, connection)  # It takes other locks than the pool's.
