"""Cache invalidation from the binary log of MySQL or MariaDB. It needs `russet[mysql]`."""

import contextlib
import inspect
import secrets
import threading
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pymysql
from pymysql.constants import CR, ER

from russet.patterns._arguments import key_for, whole
from russet.patterns._binlog.changes import Change, Changes, Unmapped, XaBegin, XaEnd
from russet.patterns._binlog.events import PositionLostError
from russet.patterns._binlog.key_functions import KeyFunctions, TableKeys, Unknown
from russet.patterns._binlog.ledger import Ledger
from russet.patterns._binlog.server import BinlogError, Position, Server
from russet.patterns._binlog.sweeper import Sweeper
from russet.patterns._caller import SERVER_ERRORS, log
from russet.patterns._delay_queue import DelayQueue
from russet.patterns._invalidator import Invalidator

__all__ = ["BinlogError", "BinlogInvalidator"]

_PASSING_ERRORS = {
    CR.CR_CONN_HOST_ERROR,
    CR.CR_SERVER_GONE_ERROR,
    CR.CR_SERVER_LOST,
    ER.SERVER_SHUTDOWN,
    ER.CON_COUNT_ERROR,
    ER.LOCK_WAIT_TIMEOUT,
    ER.QUERY_INTERRUPTED,
    1927,  # MariaDB's "connection was killed"
}
_CHORES_EVERY = 0.2
_SWEEP_LEASE = 10.0


class BinlogInvalidator:
    """Passes the keys of changed rows to `invalidator`, whoever changed them.

    `connection` holds the arguments of `pymysql.connect`. `server_id` must differ from that of
    every other server and reader of this log. `keys` maps "database.table" to one of these, or to
    a list of them. Each function sees a changed row before and after.

    - `(cache, function)`: the function gives the row's key or keys in that `Cache`.
    - `function`: it gives the row's Redis key or keys.

    Some changes, such as TRUNCATE, come without their rows. Then the table's caches are emptied,
    and `on_unmapped(table)` must delete all that its bare functions could give. If it has those
    and there is no `on_unmapped`, following stops with `BinlogError`.
    """

    def __init__(
        self,
        invalidator: Invalidator,
        connection: Mapping[str, Any],
        keys: Mapping[str, TableKeys],
        *,
        server_id: int,
        on_unmapped: Callable[[str], object] | None = None,
    ) -> None:
        if on_unmapped and (not callable(on_unmapped) or inspect.iscoroutinefunction(on_unmapped)):
            raise TypeError(f"on_unmapped must be a plain function, not {on_unmapped!r}")
        self._invalidator, self._functions = invalidator, KeyFunctions(keys)
        self._server, self._server_id = Server(connection), whole("server_id", server_id, 2**32 - 1)
        client, name = invalidator._queue_client, invalidator._name
        self._ledger = Ledger(client, key_for("binlog", name, server_id))
        sweeps = DelayQueue(client, f"binlog:{server_id}:{name}", _SWEEP_LEASE)
        self._sweeper = Sweeper(self._functions.caches, on_unmapped, sweeps, invalidator._delay)

    def run(self, stop: threading.Event | None = None) -> None:
        """Follow the log and make the second deletes, through outages, until `stop` is set."""
        stop = stop or threading.Event()
        while not stop.is_set():
            try:
                self._read(stop)
            except pymysql.OperationalError as error:
                if error.args[0] not in _PASSING_ERRORS:
                    raise
                log.warning("Cannot read the binlog: %s", error)
            except SERVER_ERRORS as error:
                log.warning("Cannot pass on the binlog's changes: %s", error)
            stop.wait(1)

    def run_pending(self) -> None:
        """Read to the end of the log, and make the second deletes that are due."""
        self._read(None)

    def skip_to_end(self) -> None:
        """Empty the paired caches and go on from the present, as the first run does."""
        self._start_at(self._server.status().end)

    def _start_at(self, position: Position) -> None:
        for cache in self._functions.caches.values():
            cache.clear()
        self._ledger.skip_to(position)

    def _check_caches(self) -> None:
        """Two addresses may be one server's, so a key is sent through the one to the other."""
        deleter = self._invalidator._caller
        for name, cache in self._functions.caches.items():
            if cache._caller.server() != deleter.server():
                probe = key_for("probe", name, secrets.token_hex(8))
                cache._caller.client.set(probe, "", ex=60)
                if not deleter.client.set(probe, "", ex=60, xx=True):
                    raise BinlogError(
                        f"cache {name!r} is on another server or database than the invalidator, "
                        "which could not delete its keys: give both the same client"
                    )

    def _read(self, stop: threading.Event | None) -> None:
        self._check_caches()
        self._sweeper.forget()
        self._deliver()
        self._checkpoint(None)  # Second deletes must not wait for a database that is down.
        status = self._server.status()
        start = self._ledger.position()
        if start is None:
            start = status.end
            log.info("No binlog position is saved; starting at %s:%d", start.file, start.offset)
            self._start_at(start)
        try:
            self._follow(Changes(self._server, status, self._functions.tables), start, stop)
        except PositionLostError as error:
            end = self._server.status().end
            lost = self._ledger.position() or start
            self._all_unmapped(f"cannot resume the binlog at {lost.file}:{lost.offset}: {error}")
            self._sweeper.sweep()
            self._ledger.skip_to(end)

    def _follow(self, changes: Changes, position: Position, stop: threading.Event | None) -> None:
        saved, next_chores = position, time.monotonic()
        preparing = ended = None  # The IDs of XA transactions.
        news = changes.read(position, self._server_id, follow=stop is not None)
        with contextlib.closing(news):
            for item in news:
                match item:
                    case Change() | Unmapped() if preparing:
                        self._ledger.hold(preparing, *self._functions.apply(item))
                    case Change() | Unmapped():
                        self._invalidate(*self._functions.apply(item))
                    case XaBegin(xid):
                        self._ledger.hold(preparing := xid)
                    case XaEnd(xid, committed):
                        ended = xid
                        if committed:
                            self._commit(xid)
                    case Position():
                        if ended:
                            self._checkpoint(saved := item, ended)
                        position, preparing, ended = item, None, None
                if time.monotonic() >= next_chores:
                    self._checkpoint(position if position != saved else None)
                    saved, next_chores = position, time.monotonic() + _CHORES_EVERY
                if stop and stop.is_set():
                    break
        self._checkpoint(position)

    def _checkpoint(self, position: Position | None, ended_xid: str | None = None) -> None:
        """A position is saved only after all that came before it has been acted on or stored."""
        self._sweeper.sweep()
        if position:
            self._ledger.save(position, ended_xid)
        self._invalidator.run_pending()
        self._sweeper.sweep_again()

    def _commit(self, xid: str) -> None:
        if not self._ledger.holds(xid):
            self._all_unmapped(
                "an XA transaction commits that was prepared before the log was read"
            )
        for keys, unknown in self._ledger.held(xid):
            self._invalidate(keys, unknown)

    def _all_unmapped(self, cause: str) -> None:
        for table in self._functions.tables:
            self._invalidate(*self._functions.apply(Unmapped(table, cause)))

    def _invalidate(self, keys: Collection[str], unknown: Collection[Unknown]) -> None:
        if keys:
            self._ledger.publish(keys)
            self._deliver()
        self._sweeper.add(unknown)

    def _deliver(self) -> None:
        for keys in self._ledger.undelivered():
            self._invalidator.invalidate(*keys)
