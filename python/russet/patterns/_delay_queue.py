"""Jobs that become due at a set time, and again if nobody acknowledges them.

A sorted set holds each job's ID by the time it is next due. Taking a job only moves that time on,
so a worker's death needs no repair. A hash holds payloads, counts of attempts and receipts.
"""

import json
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from russet.patterns._arguments import Deadline, key_for, milliseconds
from russet.patterns._link import BlockingLink, Client, Script, Word, finish

_QUEUE = """
local due, jobs, buried, wake = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local id, now = ARGV[1], now_ms()
local function forget()
    redis.call('ZREM', due, id)
    redis.call('ZREM', buried, id)
    return redis.call('HDEL', jobs, 'payload:' .. id, 'attempts:' .. id, 'receipt:' .. id)
end
local function describe(id)
    return {id, unpack(redis.call('HMGET', jobs, 'payload:' .. id, 'attempts:' .. id))}
end
"""
_AS_TAKER = (
    _QUEUE
    + """
if redis.call('HGET', jobs, 'receipt:' .. id) ~= ARGV[2] then return 0 end
"""
)

_PUT = Script(
    _QUEUE
    + """
redis.call('HSET', jobs, 'payload:' .. id, ARGV[2], 'attempts:' .. id, 0)
redis.call('HDEL', jobs, 'receipt:' .. id)
redis.call('ZREM', buried, id)
redis.call('ZADD', due, now + ARGV[3], id)
wake_one(wake)
"""
)

_TAKE = Script(
    _QUEUE
    + """
local receipt, first = ARGV[1], redis.call('ZRANGE', due, 0, 1, 'WITHSCORES')
if not first[1] then return ARGV[2] + 0 end
if tonumber(first[2]) > now then return first[2] - now end
id = first[1]
redis.call('ZADD', due, now + ARGV[2], id)
redis.call('HINCRBY', jobs, 'attempts:' .. id, 1)
redis.call('HSET', jobs, 'receipt:' .. id, receipt)
if first[3] then wake_one(wake) end  -- Another worker must watch for the next job.
return describe(id)
"""
)

_ACK = Script(_AS_TAKER + "return forget()")
_CANCEL = Script(_QUEUE + "return forget()")

_RETRY = Script(
    _AS_TAKER
    + """
redis.call('ZADD', due, now + ARGV[3], id)
wake_one(wake)
return 1
"""
)

_BURY = Script(
    _AS_TAKER
    + """
redis.call('ZADD', buried, now, id)
redis.call('ZREM', due, id)
redis.call('HDEL', jobs, 'receipt:' .. id)
return 1
"""
)

_BURIED = Script(
    _QUEUE
    + """
local found = redis.call('ZRANGE', buried, 0, -1)
for i, id in ipairs(found) do found[i] = describe(id) end
return found
"""
)


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    payload: Any
    attempts: int
    """How often it has been taken, this time included."""
    _receipt: str = field(default="", repr=False, compare=False)


class DelayQueue:
    """Delivers JSON payloads at least once: again after `lease` seconds, unless acknowledged.

    `ack`, `retry` and `bury` give False if the job has since been delivered again or replaced.
    """

    def __init__(self, client: Client, name: str, lease: float = 30.0) -> None:
        self._link, self._lease_ms = BlockingLink(client), milliseconds("lease", lease)
        self._due = key = key_for("queue", name)
        self._wake = f"{key}:wake"
        self._keys = (key, f"{key}:jobs", f"{key}:buried", self._wake)

    def put(self, payload: Any, delay: float = 0.0, *, id: str | None = None) -> str:
        """Add a job that is due in `delay` seconds, replacing any with this ID. Gives its ID."""
        if id is None:  # Jobs that are due in the same millisecond leave in the order of their IDs.
            id = f"{time.time_ns():016x}{secrets.token_hex(8)}"
        self._run(_PUT, id, json.dumps(payload), milliseconds("delay", delay, may_be_zero=True))
        return id

    def take(self, timeout: float | None = None) -> Job | None:
        """The job that has been due longest. Waits `timeout` seconds for one, or for ever."""
        deadline, receipt = Deadline(timeout), secrets.token_hex(8)
        while isinstance(found := self._run(_TAKE, receipt, self._lease_ms), int):
            if not deadline.left:
                return None
            finish(self._link.await_wake(self._wake, min(found / 1000, deadline.left)))
        return _job(found, receipt)

    def ack(self, job: Job) -> bool:
        """The job is done."""
        return bool(self._run(_ACK, job.id, job._receipt))

    def retry(self, job: Job, delay: float = 0.0) -> bool:
        """Deliver the job again in `delay` seconds. Until then it can still be acknowledged."""
        delay_ms = milliseconds("delay", delay, may_be_zero=True)
        return bool(self._run(_RETRY, job.id, job._receipt, delay_ms))

    def bury(self, job: Job) -> bool:
        """Give the job up, but keep it among the `buried` until it is cancelled or put again."""
        return bool(self._run(_BURY, job.id, job._receipt))

    def buried(self) -> list[Job]:
        return [_job(found) for found in self._run(_BURIED)]

    def cancel(self, id: str) -> bool:
        """Remove a job in any state. Gives whether there was one."""
        return bool(self._run(_CANCEL, id))

    def pending(self) -> int:
        """How many jobs are waiting, or taken and not yet acknowledged."""
        return int(finish(self._link.command("ZCARD", self._due)))

    def _run(self, script: Script, *arguments: Word) -> Any:
        return finish(self._link.run(script, self._keys, *arguments))


def _job(found: list[bytes], receipt: str = "") -> Job:
    id, payload, attempts = found
    return Job(id.decode(), json.loads(payload), int(attempts), receipt)
