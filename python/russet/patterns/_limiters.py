"""Rate limits. Each script takes limit, period, burst and cost, and gives a `Decision`.

A count's key holds the terms as well as the name, so limits of one name can be stacked.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from russet.patterns._arguments import Duration, Id, key_for, milliseconds, whole
from russet.patterns._caller import BlockingCaller, Caller, Client, OnceScript, finish

ClientT = TypeVar("ClientT")

# Release 0.1.0 kept a count under the name alone. It is taken over if it could be this limit's.
# A hit's note need last only while the hit counts.
_ARGUMENTS = """
local key, by_name_alone, now = KEYS[1], KEYS[2], now_ms()
local limit, period = tonumber(ARGV[1]), tonumber(ARGV[2])
local burst, cost = tonumber(ARGV[3]), tonumber(ARGV[4])
local left_before = recall()
if left_before then return {1, tonumber(left_before), 0} end
local lasts = redis.call('PTTL', by_name_alone)
if lasts > 0 and lasts <= math.ceil(burst * period / limit) then
    redis.call('COPY', by_name_alone, key)
end
local function allow(left, counts_until)
    redis.call('PEXPIREAT', key, counts_until)
    remember(string.format('%.0f', left), math.max(period, counts_until - now))
    return {1, left, 0}
end
"""

_FIXED_WINDOW = """
local state = redis.call('HMGET', key, 'used', 'ends')
local used, ends = tonumber(state[1]), tonumber(state[2])
if not ends or ends <= now then used, ends = 0, now + period end
if used + cost > limit then return {0, math.max(limit - used, 0), ends - now} end
redis.call('HSET', key, 'used', used + cost, 'ends', ends)
return allow(limit - used - cost, ends)
"""

# A sorted set of the allowed hits by time. A member holds the running total of costs before and
# after its hit, so a sum over the window needs only the two ends, whatever the costs are.
_SLIDING_WINDOW = """
local function hit(rank)
    local found = redis.call('ZRANGE', key, rank, rank, 'WITHSCORES')
    local before, after = string.match(found[1], '(%d+)-(%d+)')
    return {before = tonumber(before), after = tonumber(after), time = tonumber(found[2])}
end
redis.call('ZREMRANGEBYSCORE', key, '-inf', now - period)
local count, total, used, time = redis.call('ZCARD', key), 0, 0, now
if count > 0 then
    local last = hit(-1)
    total, used, time = last.after, last.after - hit(0).before, math.max(now, last.time)
end
if used + cost <= limit then
    redis.call('ZADD', key, time, string.format('%016.0f-%.0f', total, total + cost))
    return allow(limit - used - cost, time + period)
end
local low, high = 0, math.min(count, used + cost - limit) - 1
while low < high do  -- Find the first hit whose expiry makes enough room.
    local middle = math.floor((low + high) / 2)
    if total - hit(middle).after + cost <= limit then high = middle else low = middle + 1 end
end
return {0, math.max(limit - used, 0), hit(low).time + period - now}
"""

# A token is `period` parts and `limit` parts drip in each millisecond, so nothing is rounded.
_TOKEN_BUCKET = """
local state = redis.call('HMGET', key, 'parts', 'time', 'period')
local full, price = burst * period, cost * period
local parts, time = full, now
if state[1] then
    parts, time = tonumber(state[1]), math.max(now, tonumber(state[2]))
    if tonumber(state[3]) ~= period then parts = math.floor(parts / state[3] * period) end
    parts = math.min(full, parts + (time - state[2]) * limit)
end
if parts < price then
    return {0, math.floor(parts / period), time - now + math.ceil((price - parts) / limit)}
end
parts = parts - price
redis.call('HSET', key, 'parts', parts, 'time', time, 'period', period)
return allow(math.floor(parts / period), time + math.ceil((full - parts) / limit))
"""

_RESET = OnceScript("""
if recall() then return end
redis.call('DEL', KEYS[1], KEYS[2])
remember('', ARGV[1])
""")


@dataclass(frozen=True, slots=True)
class Decision:
    """True if the hit is allowed. A refused hit is not counted."""

    allowed: bool
    remaining: int
    retry_after: float
    """Seconds until the same hit would be allowed; 0 if it was."""

    def __bool__(self) -> bool:
        return self.allowed


class LimiterLogic(Generic[ClientT]):
    _caller_type: ClassVar[Callable[..., Caller]]
    _kind: ClassVar[str]
    _script: ClassVar[OnceScript]

    def __init__(self, client: ClientT, name: str, limit: int, period: Duration) -> None:
        self._caller, self._name = type(self)._caller_type(client), name
        self._limit = self._burst = whole("limit", limit)
        self._period_ms = milliseconds("period", period)

    async def _hit(self, subject: Id, cost: int) -> Decision:
        allowed, remaining, retry_ms = await self._caller.run_once(
            self._script,
            self._keys(subject),
            self._limit,
            self._period_ms,
            self._burst,
            whole("cost", cost, self._burst),
        )
        return Decision(bool(allowed), remaining, retry_ms / 1000)

    async def _reset(self, subject: Id) -> None:
        await self._caller.run_once(_RESET, self._keys(subject), self._period_ms)

    def _keys(self, subject: Id) -> tuple[str, str]:
        key = key_for(self._kind, self._name, subject)
        return f"{key}:{self._limit}/{self._period_ms}/{self._burst}", key


class FixedWindowLogic(LimiterLogic[ClientT]):
    _kind, _script = "fixed", OnceScript(_ARGUMENTS + _FIXED_WINDOW)


class SlidingWindowLogic(LimiterLogic[ClientT]):
    _kind, _script = "sliding", OnceScript(_ARGUMENTS + _SLIDING_WINDOW)


class TokenBucketLogic(LimiterLogic[ClientT]):
    _kind, _script = "bucket", OnceScript(_ARGUMENTS + _TOKEN_BUCKET)

    def __init__(
        self, client: ClientT, name: str, limit: int, period: Duration, *, burst: int | None = None
    ) -> None:
        super().__init__(client, name, limit, period)
        self._burst = whole("burst", limit if burst is None else burst, 2**53 // self._period_ms)


class _Limiter(LimiterLogic[Client]):
    _caller_type = BlockingCaller

    def hit(self, subject: Id = "", cost: int = 1) -> Decision:
        """Count `cost` against the allowance of `subject`, if that much is left."""
        return finish(self._hit(subject, cost))

    def reset(self, subject: Id = "") -> None:
        """Give `subject` its whole allowance back."""
        finish(self._reset(subject))


class FixedWindow(FixedWindowLogic[Client], _Limiter):
    """Allows `limit` in a window of `period` seconds that opens with its first hit."""


class SlidingWindow(SlidingWindowLogic[Client], _Limiter):
    """Allows `limit` in any `period` seconds, by remembering each allowed hit."""


class TokenBucket(TokenBucketLogic[Client], _Limiter):
    """Gains `limit` tokens in `period` seconds, evenly, and holds `burst` (`limit`) at most."""
