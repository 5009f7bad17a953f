"""Cache invalidation from the binary log of MySQL or MariaDB. It needs `russet[mysql]`."""

import contextlib
import dataclasses
import json
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pymysql
from pymysql.constants import CR, ER

from russet.patterns._arguments import key_for, whole
from russet.patterns._binlog import Binlog, BinlogError, Change, Position, Row, lost_position
from russet.patterns._invalidator import Invalidator, check_keys
from russet.patterns._link import SERVER_ERRORS, BlockingLink, Script, Word, finish, log

__all__ = ["BinlogError", "BinlogInvalidator"]

_PASSING_ERRORS = {
    CR.CR_CONN_HOST_ERROR,
    CR.CR_SERVER_GONE_ERROR,
    CR.CR_SERVER_LOST,
    ER.SERVER_SHUTDOWN,
    ER.CON_COUNT_ERROR,
    1927,  # MariaDB's "connection was killed"
}
_CHORES_EVERY = 0.2

_PUBLISH = Script("""
if redis.call('EXISTS', KEYS[1]) == 0 then
    redis.call('XGROUP', 'CREATE', KEYS[1], 'invalidator', 0, 'MKSTREAM')
end
redis.call('XADD', KEYS[1], '*', 'keys', ARGV[1])
""")

# Every reader has the same name, so it starts with what a dead one left unacknowledged.
_RECEIVE = Script("""
if redis.call('EXISTS', KEYS[1]) == 0 then return {} end
for _, from in ipairs({'0', '>'}) do
    local found = redis.call(
        'XREADGROUP', 'GROUP', 'invalidator', 'reader', 'COUNT', 100, 'STREAMS', KEYS[1], from)
    if found and found[1] and found[1][2][1] then return found[1][2] end
end
return {}
""")

_ACKNOWLEDGE = Script("""
redis.call('XACK', KEYS[1], 'invalidator', unpack(ARGV))
redis.call('XDEL', KEYS[1], unpack(ARGV))
""")


class BinlogInvalidator:
    """Passes the keys of changed rows to `invalidator`, whoever changed them.

    `connection` holds the arguments of `pymysql.connect`. `keys` maps "database.table" to a
    function that gives a row's Redis key or keys; it sees a changed row before and after.
    `server_id` must differ from that of every other server and reader of this log.
    """

    def __init__(
        self,
        invalidator: Invalidator,
        connection: Mapping[str, Any],
        keys: Mapping[str, Callable[[Row], str | Iterable[str]]],
        *,
        server_id: int,
    ) -> None:
        if not keys or not all("." in table for table in keys):
            raise ValueError(f'keys must name tables as "database.table", not {list(keys)}')
        self._invalidator, self._keys_of = invalidator, dict(keys)
        self._binlog = Binlog(connection, whole("server_id", server_id, 2**32 - 1), self._keys_of)
        self._link = BlockingLink(invalidator._queue_client)
        self._stream = key_for("binlog", invalidator._name, server_id)
        self._position = f"{self._stream}:position"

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
        """Go on from the present, as the first run does. Earlier changes are never read."""
        self._save(self._binlog.end())

    def _read(self, stop: threading.Event | None) -> None:
        """A position is saved only after the keys before it are in the stream."""
        position = self._start()
        self._deliver()
        saved, next_chores = position, time.monotonic()
        with contextlib.closing(self._binlog.read(position, follow=stop is not None)) as news:
            for item in news:
                if isinstance(item, Change):
                    self._publish(item)
                    self._deliver()
                elif item:
                    position = item
                if time.monotonic() >= next_chores:
                    if position != saved:
                        self._save(saved := position)
                    self._invalidator.run_pending()
                    next_chores = time.monotonic() + _CHORES_EVERY
                if stop and stop.is_set():
                    break
        self._save(position)
        self._invalidator.run_pending()

    def _start(self) -> Position:
        end = self._binlog.end()
        saved = finish(self._link.command("GET", self._position))
        if saved is None:
            log.info("No binlog position is saved; starting at %s:%d", end.file, end.offset)
            self._save(end)
            return end
        position = Position(**json.loads(saved))
        if position.server_id != end.server_id:
            raise lost_position(position, f"that was on server {position.server_id}, not this one")
        return position

    def _save(self, position: Position) -> None:
        finish(self._link.command("SET", self._position, json.dumps(dataclasses.asdict(position))))

    def _publish(self, change: Change) -> None:
        keys: set[str] = set()
        for row in change.rows:
            found = self._keys_of[change.table](row)
            keys.update([found] if isinstance(found, str) else found)
        check_keys(keys)
        if keys:
            self._run(_PUBLISH, json.dumps(sorted(keys)))

    def _deliver(self) -> None:
        while entries := self._run(_RECEIVE):
            keys = {key for _, fields in entries if fields for key in json.loads(fields[1])}
            self._invalidator.invalidate(*keys)
            self._run(_ACKNOWLEDGE, *(entry_id for entry_id, _ in entries))

    def _run(self, script: Script, *arguments: Word) -> Any:
        return finish(self._link.run(script, [self._stream], *arguments))
