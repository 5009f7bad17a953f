"""A cache entry as the server sees it.

It is one hash: `value` (empty for "no such row"), its `format` and `generation`, the times
`stored`, `refresh` and `expires`, and while it is being loaded, `loader` and the time its `lease`
ends. Only that loader may store a value. So a plain DEL, by anyone, also stops a load that began
earlier from storing what it read.

Caches of one name may differ in their terms. A reader takes a value only if it is in the reader's
format, and young enough by the terms of both the writer and the reader.

Callers who wait for a load block on a stream beside the hash, which exists only while they do.
"""

import secrets
from dataclasses import dataclass
from typing import Any, NamedTuple

from russet.patterns._caller import Call, Caller, OnceScript, Script
from russet.patterns._generation import counts_in

_AS_READER = """
local entry, loads, me, now = KEYS[1], KEYS[2], ARGV[1], now_ms()
local my_format, my_refresh, my_expiry, my_missing = unpack(ARGV, 2, 5)
local value, format, born_in, stored, refresh, expires, retry, loader, lease_end = unpack(
    redis.call('HMGET', entry, 'value', 'format', 'generation', 'stored', 'refresh', 'expires',
               'retry', 'loader', 'lease'))
local due, ends = tonumber(refresh), tonumber(expires)
if value and stored then
    due = math.min(due, stored + (value == '' and my_missing or my_refresh))
    ends = math.min(ends, stored + (value == '' and my_missing or my_expiry))
end
local usable = value and now < ends and (not format or format == my_format)
local taken = loader and loader ~= me and now < tonumber(lease_end)
local served = usable and (taken or now < math.max(due, tonumber(retry) or 0))
"""

_PEEK = Script(
    _AS_READER
    + """
if not usable then return {born_in or ''} end
return {born_in or '', value, served and 1 or 0}
"""
)

_CLAIM = Script(
    _AS_READER
    + """
local lease, generation, was_born_in = tonumber(ARGV[6]), ARGV[7], ARGV[8]
if born_in ~= generation and (born_in or string.sub(generation, 1, 1) ~= '+') then
    if born_in and born_in ~= was_born_in then return {'changed'} end  -- It may be newer.
    redis.call('DEL', entry)
    usable, expires = false, 0
elseif served then
    return {'hit', value}
elseif taken then
    local last = redis.call('XREVRANGE', loads, '+', '-', 'COUNT', 1)[1]
    local seen = last and last[1] or redis.call('XADD', loads, '*', 'ended', 0)
    redis.call('PEXPIRE', loads, lease_end - now + 1000)
    return {'wait', seen, lease_end - now}
end
redis.call('HSET', entry, 'loader', me, 'lease', now + lease, 'generation', generation)
redis.call('PEXPIREAT', entry, math.max(now + lease, tonumber(expires) or 0))
return usable and {'load', value} or {'load'}
"""
)

_AS_WRITER = """
local entry, loads, now = KEYS[1], KEYS[2], now_ms()
local loader, expires = unpack(redis.call('HMGET', entry, 'loader', 'expires'))
local is_loader, expires = loader == ARGV[1], tonumber(expires) or 0
local function wake_all()
    if redis.call('EXISTS', loads) == 1 then
        redis.call('XADD', loads, 'MAXLEN', 1, '*', 'ended', 1)
    end
end
local function store(...)
    redis.call('HSET', entry, 'value', ARGV[2], 'format', ARGV[3], 'stored', now,
               'refresh', now + ARGV[4], 'expires', now + ARGV[5], ...)
    redis.call('HDEL', entry, 'loader', 'lease', 'retry')
    redis.call('PEXPIRE', entry, ARGV[5])
end
"""

_RENEW = Script(
    _AS_WRITER
    + """
if not is_loader then
    wake_all()
    return 0
end
redis.call('HSET', entry, 'lease', now + ARGV[2])
redis.call('PEXPIREAT', entry, math.max(now + ARGV[2], expires))
return 1
"""
)

_STORE = Script(
    _AS_WRITER
    + """
if is_loader then store() end
wake_all()
"""
)

# A value with a TTL of its own has no time `stored`, so that no reader's terms shorten it.
_SET = OnceScript(
    _AS_WRITER
    + """
if recall() then return end
store('generation', ARGV[6])
if ARGV[7] == '1' then redis.call('HDEL', entry, 'stored') end
remember('', ARGV[5] + 1)
wake_all()
"""
)

# While there is an old value to serve, a database that is failing is asked once a second.
_GIVE_UP = Script(
    _AS_WRITER
    + """
if is_loader and expires <= now then
    redis.call('DEL', entry)
elseif is_loader then
    redis.call('HSET', entry, 'retry', now + 1000)
    redis.call('HDEL', entry, 'loader', 'lease')
end
wake_all()
"""
)


class Terms(NamedTuple):
    """What a cache asks of the values that it reads."""

    format: str
    refresh_ms: int
    expires_ms: int
    missing_ms: int


class Lifetime(NamedTuple):
    """How long until a value is due for a refresh, and until it is served no more."""

    refresh_ms: int
    expires_ms: int


@dataclass(frozen=True)
class Hit:
    data: bytes
    is_due: bool = False


@dataclass(frozen=True)
class Load:
    """The caller has become the loader."""

    old_data: bytes | None = None


@dataclass(frozen=True)
class Wait:
    seen: bytes
    lease_left_ms: int


def peeked(reply: list[Any], generation: bytes) -> Hit | None:
    if len(reply) > 1 and counts_in(generation, reply[0]):
        return Hit(reply[1], is_due=not reply[2])
    return None


def claimed(reply: list[Any]) -> Hit | Load | Wait | None:
    """None if the caller must look again."""
    state, *details = reply
    if state == b"changed":
        return None
    if state == b"hit":
        return Hit(*details)
    return Load(*details) if state == b"load" else Wait(*details)


class Entry:
    """One caller's dealings with one entry. Those that give a `Call` can be sent in a batch."""

    def __init__(self, key: str, terms: Terms, lease_ms: int) -> None:
        self._terms, self.lease_ms, self._id = terms, lease_ms, secrets.token_hex(12)
        self._keys = (key, f"{key}:loads")

    def peek(self) -> Call:
        """Changes nothing. `peeked` reads the reply."""
        return _PEEK, self._keys, self._id, *self._terms

    def claim(self, generation: bytes, born_in: bytes) -> Call:
        """`born_in` is the generation that `peek` found. `claimed` reads the reply."""
        return _CLAIM, self._keys, self._id, *self._terms, self.lease_ms, generation, born_in

    def renew(self) -> Call:
        return _RENEW, self._keys, self._id, self.lease_ms

    def store(self, data: bytes, lifetime: Lifetime) -> Call:
        return _STORE, self._keys, self._id, data, self._terms.format, *lifetime

    def give_up(self) -> Call:
        return _GIVE_UP, self._keys, self._id

    async def set(
        self, caller: Caller, data: bytes, lifetime: Lifetime, generation: bytes, *, own_ttl: bool
    ) -> None:
        value = data, self._terms.format, *lifetime
        await caller.run_once(_SET, self._keys, self._id, *value, generation, int(own_ttl))

    async def wait(self, caller: Caller, wait: Wait, seconds: float) -> None:
        block_ms = round(caller.block_time(min(seconds, wait.lease_left_ms / 1000)) * 1000)
        await caller.ask(lambda: caller.client.xread({self._keys[1]: wait.seen}, block=block_ms))
