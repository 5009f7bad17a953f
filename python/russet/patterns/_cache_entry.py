"""A cache entry as the server sees it.

It is one hash: `value` (empty for "no such row"), the times `refresh` and `expires`, and while it
is being loaded, `loader` and the time its `lease` ends. Only that loader may store a value. So a
plain DEL, by anyone, also stops a load that began earlier from storing what it read.

Callers who wait for a load block on a stream beside the hash, which exists only while they do.
"""

import secrets
from dataclasses import dataclass

from russet.patterns._link import Link, Script

_READ = Script("""
local entry, loads, me, lease = KEYS[1], KEYS[2], ARGV[1], tonumber(ARGV[2])
local now, generation = now_ms(), ARGV[4]
local born_in = redis.call('HGET', entry, 'generation')
if born_in ~= generation and (born_in or string.sub(generation, 1, 1) ~= '+') then
    redis.call('DEL', entry)
end
local value, refresh, expires, loader, lease_end = unpack(
    redis.call('HMGET', entry, 'value', 'refresh', 'expires', 'loader', 'lease'))
local usable = value and now < tonumber(expires)
local taken = loader and loader ~= me and now < tonumber(lease_end)
if usable and (taken or now < tonumber(refresh)) then return {'hit', value} end
if not usable and ARGV[3] == 'peek' then return {'miss'} end
if taken then
    local last = redis.call('XREVRANGE', loads, '+', '-', 'COUNT', 1)[1]
    local seen = last and last[1] or redis.call('XADD', loads, '*', 'ended', 0)
    redis.call('PEXPIRE', loads, lease_end - now + 1000)
    return {'wait', seen, lease_end - now}
end
redis.call('HSET', entry, 'loader', me, 'lease', now + lease, 'generation', generation)
redis.call('PEXPIREAT', entry, math.max(now + lease, tonumber(expires) or 0))
return usable and {'load', value} or {'load'}
""")

_AS_LOADER = """
local entry, loads, now = KEYS[1], KEYS[2], now_ms()
local loader, expires = unpack(redis.call('HMGET', entry, 'loader', 'expires'))
local is_loader, expires = loader == ARGV[1], tonumber(expires) or 0
local function wake_all()
    if redis.call('EXISTS', loads) == 1 then
        redis.call('XADD', loads, 'MAXLEN', 1, '*', 'ended', 1)
    end
end
"""

_RENEW = Script(
    _AS_LOADER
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
    _AS_LOADER
    + """
if is_loader then
    redis.call('HSET', entry, 'value', ARGV[2], 'refresh', now + ARGV[3], 'expires', now + ARGV[4])
    redis.call('HDEL', entry, 'loader', 'lease')
    redis.call('PEXPIRE', entry, ARGV[4])
end
wake_all()
"""
)

# While there is an old value to serve, a database that is failing is asked once a second.
_GIVE_UP = Script(
    _AS_LOADER
    + """
if is_loader and expires <= now then
    redis.call('DEL', entry)
elseif is_loader then
    redis.call('HSET', entry, 'refresh', now + 1000)
    redis.call('HDEL', entry, 'loader', 'lease')
end
wake_all()
"""
)


@dataclass(frozen=True)
class Hit:
    data: bytes


@dataclass(frozen=True)
class Load:
    """The caller has become the loader."""

    old_data: bytes | None = None


@dataclass(frozen=True)
class Wait:
    seen: bytes
    lease_left_ms: int


class Entry:
    """One caller's dealings with one entry."""

    def __init__(self, link: Link, key: str, lease_ms: int) -> None:
        self._link, self._lease_ms, self._id = link, lease_ms, secrets.token_hex(12)
        self._keys = (key, f"{key}:loads")

    async def read(self, generation: bytes, *, peek: bool) -> Hit | Load | Wait | None:
        """A peek leaves an entry that has no value alone, and gives None."""
        state, *details = await self._link.run(
            _READ, self._keys, self._id, self._lease_ms, "peek" if peek else "claim", generation
        )
        match state:
            case b"hit":
                return Hit(*details)
            case b"load":
                return Load(*details)
            case b"wait":
                return Wait(*details)
        return None

    async def wait(self, wait: Wait, seconds: float) -> None:
        block_ms = round(self._link.block_time(min(seconds, wait.lease_left_ms / 1000)) * 1000)
        await self._link.result_of(
            lambda: self._link.client.xread({self._keys[1]: wait.seen}, block=block_ms)
        )

    async def renew(self) -> bool:
        return bool(await self._link.run(_RENEW, self._keys, self._id, self._lease_ms))

    async def store(self, data: bytes | str, refresh_ms: int, expires_ms: int) -> None:
        await self._link.run(_STORE, self._keys, self._id, data, refresh_ms, expires_ms)

    async def give_up(self) -> None:
        await self._link.run(_GIVE_UP, self._keys, self._id)
