"""Jobs that become due at a set time, and again if nobody acknowledges them.

A sorted set holds each job's ID by the time it is next due. Taking a job only moves that time on,
so a worker's death needs no repair. A hash holds payloads, counts of attempts and receipts.
"""

import contextlib
import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from russet.patterns._arguments import Deadline, Duration, key_for, milliseconds
from russet.patterns._caller import (
    SERVER_ERRORS,
    BlockingCaller,
    Caller,
    Client,
    OnceScript,
    Script,
    Word,
    finish,
)
from russet.patterns._ticket import new_ticket

ClientT = TypeVar("ClientT")

_QUEUE = """
local due, jobs, buried, wake = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local now = now_ms()
local function is_receipt(id, receipt)
    return id and redis.call('HGET', jobs, 'receipt:' .. id) == receipt
end
local function forget(id)
    redis.call('ZREM', due, id)
    redis.call('ZREM', buried, id)
    return redis.call('HDEL', jobs, 'payload:' .. id, 'attempts:' .. id, 'receipt:' .. id) > 0
end
local function describe(id)
    return {id, unpack(redis.call('HMGET', jobs, 'payload:' .. id, 'attempts:' .. id))}
end
"""


def _change(body: str) -> OnceScript:
    """A script that changes the job `id` and gives 1, unless `body` returns 0."""
    return OnceScript(f"""{_QUEUE}
if recall() then return 1 end
local id = ARGV[1]
{body}
remember('')
return 1
""")


_PUT = _change("""
redis.call('HSET', jobs, 'payload:' .. id, ARGV[2], 'attempts:' .. id, 0)
redis.call('HDEL', jobs, 'receipt:' .. id)
redis.call('ZREM', buried, id)
redis.call('ZADD', due, now + ARGV[3], id)
wake_one(wake)
""")

_CANCEL = _change("if not forget(id) then return 0 end")

_ACK = _change("""
if not is_receipt(id, ARGV[2]) then return 0 end
forget(id)
""")

_RETRY = _change("""
if not is_receipt(id, ARGV[2]) then return 0 end
redis.call('ZADD', due, now + ARGV[3], id)
wake_one(wake)
""")

_BURY = _change("""
if not is_receipt(id, ARGV[2]) then return 0 end
redis.call('ZADD', buried, now, id)
redis.call('ZREM', due, id)
redis.call('HDEL', jobs, 'receipt:' .. id)
""")

# The ticket is the receipt. Sent again, this gives the same job with a whole lease.
_TAKE = OnceScript(
    _QUEUE
    + """
local id, lease = recall(), tonumber(ARGV[1])
if not is_receipt(id, ticket) then
    local first = redis.call('ZRANGE', due, 0, 1, 'WITHSCORES')
    if not first[1] then return lease end
    if tonumber(first[2]) > now then return first[2] - now end
    id = first[1]
    redis.call('HINCRBY', jobs, 'attempts:' .. id, 1)
    redis.call('HSET', jobs, 'receipt:' .. id, ticket)
    remember(id)
    if first[3] then wake_one(wake) end  -- Another worker must watch for the next job.
end
redis.call('ZADD', due, now + lease, id)
return describe(id)
"""
)

_UNDO_TAKE = OnceScript(
    _QUEUE
    + """
local id = recall()
if is_receipt(id, ticket) then
    redis.call('HDEL', jobs, 'receipt:' .. id)
    redis.call('HINCRBY', jobs, 'attempts:' .. id, -1)
    redis.call('ZADD', due, now, id)
    wake_one(wake)
end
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


class DelayQueueLogic(Generic[ClientT]):
    _caller_type: ClassVar[Callable[..., Caller]]

    def __init__(self, client: ClientT, name: str, lease: Duration = 30.0) -> None:
        self._caller, self._lease_ms = type(self)._caller_type(client), milliseconds("lease", lease)
        self._due = key = key_for("queue", name)
        self._wake = f"{key}:wake"
        self._keys = (key, f"{key}:jobs", f"{key}:buried", self._wake)

    async def _put(self, payload: Any, delay: Duration, id: str | None) -> str:
        if id is None:  # Jobs that are due in the same millisecond leave in the order of their IDs.
            id = f"{time.time_ns():016x}{secrets.token_hex(8)}"
        delay_ms = milliseconds("delay", delay, may_be_zero=True)
        await self._change(_PUT, id, json.dumps(payload), delay_ms)
        return id

    async def _take(self, timeout: Duration | None) -> Job | None:
        deadline = Deadline(timeout)
        while not isinstance(found := await self._try_take(), Job):
            if not deadline.left:
                return None
            await self._caller.await_wake(self._wake, min(found / 1000, deadline.left))
        return found

    async def _try_take(self) -> Job | int:
        """A job, or the milliseconds after which to look again."""
        with new_ticket(self._due) as ticket:
            keys = [*self._keys, ticket.key]
            try:
                found = await self._caller.run(_TAKE, keys, self._lease_ms, ticket.id)
            except SERVER_ERRORS:
                raise
            except BaseException:  # Cancelled or interrupted, perhaps after the server gave a job.
                with contextlib.suppress(*SERVER_ERRORS):
                    await self._caller.run(_UNDO_TAKE, keys, ticket.id)
                raise
        return found if isinstance(found, int) else _job(found, ticket.id)

    async def _ack(self, job: Job) -> bool:
        return await self._change(_ACK, job.id, job._receipt)

    async def _retry(self, job: Job, delay: Duration) -> bool:
        delay_ms = milliseconds("delay", delay, may_be_zero=True)
        return await self._change(_RETRY, job.id, job._receipt, delay_ms)

    async def _bury(self, job: Job) -> bool:
        return await self._change(_BURY, job.id, job._receipt)

    async def _buried(self) -> list[Job]:
        return [_job(found) for found in await self._caller.run(_BURIED, self._keys)]

    async def _cancel(self, id: str) -> bool:
        return await self._change(_CANCEL, id)

    async def _pending(self) -> int:
        return int(await self._caller.command("ZCARD", self._due))

    async def _change(self, script: OnceScript, *arguments: Word) -> bool:
        return bool(await self._caller.run_once(script, self._keys, *arguments))


class DelayQueue(DelayQueueLogic[Client]):
    """Delivers JSON payloads at least once: again after `lease` seconds, unless acknowledged.

    `ack`, `retry` and `bury` give False if the job has since been delivered again or replaced.
    """

    _caller_type = BlockingCaller

    def put(self, payload: Any, delay: Duration = 0.0, *, id: str | None = None) -> str:
        """Add a job that is due in `delay` seconds, replacing any with this ID. Gives its ID."""
        return finish(self._put(payload, delay, id))

    def take(self, timeout: Duration | None = None) -> Job | None:
        """The job that has been due longest. Waits `timeout` seconds for one, or for ever."""
        return finish(self._take(timeout))

    def ack(self, job: Job) -> bool:
        """The job is done."""
        return finish(self._ack(job))

    def retry(self, job: Job, delay: Duration = 0.0) -> bool:
        """Deliver the job again in `delay` seconds. Until then it can still be acknowledged."""
        return finish(self._retry(job, delay))

    def bury(self, job: Job) -> bool:
        """Give the job up, but keep it among the `buried` until it is cancelled or put again."""
        return finish(self._bury(job))

    def buried(self) -> list[Job]:
        return finish(self._buried())

    def cancel(self, id: str) -> bool:
        """Remove a job in any state. Gives whether there was one."""
        return finish(self._cancel(id))

    def pending(self) -> int:
        """How many jobs are waiting, or taken and not yet acknowledged."""
        return finish(self._pending())


def _job(found: list[bytes], receipt: str = "") -> Job:
    id, payload, attempts = found
    return Job(id.decode(), json.loads(payload), int(attempts), receipt)
