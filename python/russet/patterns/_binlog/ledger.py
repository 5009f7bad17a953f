"""What a follower keeps in Redis: its position, keys on their way, and prepared XA transactions."""

import dataclasses
import json
from collections.abc import Collection, Iterator
from typing import Any

from russet.patterns._binlog.key_functions import Unknown
from russet.patterns._binlog.server import Position
from russet.patterns._caller import BlockingCaller, Client, Script, Word, finish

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

_SAVE = Script("""
redis.call('SET', KEYS[1], ARGV[1])
if ARGV[2] then redis.call('ZREMRANGEBYLEX', KEYS[2], ARGV[2], ARGV[3]) end
""")

_BATCH = 100


class Ledger:
    def __init__(self, client: Client, key: str) -> None:
        self._caller, self._stream = BlockingCaller(client), key
        self._position = f"{key}:position"
        self._prepared = f"{key}:xa"  # A sorted set of "XID JSON", in the order of that text.
        self._last_known: Position | None = None

    def position(self) -> Position | None:
        """If Redis has lost it, the last that this process knew."""
        if saved := self._command("GET", self._position):
            self._last_known = Position(**json.loads(saved))
        return self._last_known

    def save(self, position: Position, ended_xid: str | None = None) -> None:
        """What a transaction held goes at the moment when its end will not be read again."""
        self._save(position, *(_members_of(ended_xid) if ended_xid else ()))

    def skip_to(self, position: Position) -> None:
        """Any prepared transaction may have ended on the way."""
        self._save(position, "-", "+")

    def publish(self, keys: Collection[str]) -> None:
        self._run(_PUBLISH, json.dumps(sorted(keys)))

    def undelivered(self) -> Iterator[set[str]]:
        """Each batch is acknowledged when the next is asked for."""
        while entries := self._run(_RECEIVE):
            yield {key for _, fields in entries if fields for key in json.loads(fields[1])}
            self._run(_ACKNOWLEDGE, *(entry_id for entry_id, _ in entries))

    def hold(self, xid: str, keys: Collection[str] = (), unknown: Collection[Unknown] = ()) -> None:
        self._command("ZADD", self._prepared, 0, f"{xid} {json.dumps([sorted(keys), [*unknown]])}")

    def holds(self, xid: str) -> bool:
        return bool(self._command("ZLEXCOUNT", self._prepared, *_members_of(xid)))

    def held(self, xid: str) -> Iterator[tuple[set[str], list[Unknown]]]:
        low, high = _members_of(xid)
        while batch := self._command("ZRANGEBYLEX", self._prepared, low, high, "LIMIT", 0, _BATCH):
            for member in batch:
                keys, unknown = json.loads(member.partition(b" ")[2])
                yield set(keys), [Unknown(*each) for each in unknown]
            low = f"({batch[-1].decode()}"

    def _save(self, position: Position, *released: str) -> None:
        text = json.dumps(dataclasses.asdict(position))
        finish(self._caller.run(_SAVE, [self._position, self._prepared], text, *released))
        self._last_known = position

    def _command(self, *words: Word) -> Any:
        return finish(self._caller.command(*words))

    def _run(self, script: Script, *arguments: Word) -> Any:
        return finish(self._caller.run(script, [self._stream], *arguments))


def _members_of(xid: str) -> tuple[str, str]:
    return f"[{xid} ", f"({xid}!"
