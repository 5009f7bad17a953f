"""A lock as servers see it: a key that names its holder, and expires."""

import secrets
from dataclasses import dataclass
from typing import Protocol

from russet.patterns._arguments import key_for
from russet.patterns._caller import Caller, OnceScript, Script

# A token is the greater of the last one plus 1 and the server's time in microseconds. So tokens
# go on rising when the counter is lost, and that of a lock unused for a day can be dropped.
_TOKENS = """
local lock, tokens, wake = KEYS[1], KEYS[2], KEYS[3]
local function last_token() return tonumber(redis.call('GET', tokens)) or 0 end
local function save_token(token)
    redis.call('SET', tokens, token)
    redis.call('PEXPIREAT', tokens, math.floor(token / 1000) + 86400000)
end
local holder = redis.call('GET', lock)
"""

# redis-py sends a command again when its reply is lost, so a claim may meet itself.
_TAKE = Script(
    _TOKENS
    + """
if holder and holder ~= ARGV[1] then return {0, redis.call('PTTL', lock)} end
local time = redis.call('TIME')
local token = math.max(last_token() + 1, time[1] * 1000000 + time[2])
save_token(token)
redis.call('SET', lock, ARGV[1], 'PX', ARGV[2])
redis.call('DEL', wake)
return {token, 0}
"""
)

# Sent again, a renewal that took a free lock must still say that the claim had not stood.
_RENEW = OnceScript(
    _TOKENS
    + """
local token = tonumber(ARGV[3])
if not holder and token > 0 then
    redis.call('SET', lock, ARGV[1], 'PX', ARGV[2])
    remember('')
elseif holder ~= ARGV[1] then
    return 0
end
if redis.call('PTTL', lock) < tonumber(ARGV[2]) then redis.call('PEXPIRE', lock, ARGV[2]) end
if token > last_token() then save_token(token) end
return recall() and 0 or 1
"""
)

_DROP = OnceScript("""
if recall() then return 1 end
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('DEL', KEYS[1])
wake_one(KEYS[3])
remember('')
return 1
""")


@dataclass(frozen=True)
class Answer:
    token: int = 0  # 0 is a refusal.
    free_in: float = 0.0

    def __bool__(self) -> bool:
        return self.token > 0


class Claim(Protocol):
    """One attempt to hold a lock. A method that cannot learn its answer raises."""

    async def take(self, lease_ms: int) -> Answer: ...

    async def wait(self, seconds: float) -> None:
        """After a refusal, block until the lock may be free."""

    async def renew(self, lease_ms: int) -> bool:
        """Whether the claim still stood. A longer lease is never shortened."""

    async def drop(self) -> bool:
        """Whether the claim still stood."""


class ServerClaim:
    def __init__(self, caller: Caller, name: str) -> None:
        self.caller, self._id = caller, secrets.token_hex(16)
        key = key_for("lock", name)
        self._wake = f"{key}:wake"
        self._keys = (key, f"{key}:token", self._wake)

    async def take(self, lease_ms: int) -> Answer:
        token, free_in_ms = await self.caller.run(_TAKE, self._keys, self._id, lease_ms)
        return Answer(token, (free_in_ms if free_in_ms >= 0 else lease_ms) / 1000)

    async def wait(self, seconds: float) -> None:
        await self.caller.await_wake(self._wake, seconds)

    async def renew(self, lease_ms: int, agreed_token: int = 0) -> bool:
        """With a token that a majority agreed, also record it, and take the lock if it is free."""
        return bool(
            await self.caller.run_once(_RENEW, self._keys, self._id, lease_ms, agreed_token)
        )

    async def drop(self) -> bool:
        return bool(await self.caller.run_once(_DROP, self._keys, self._id))
