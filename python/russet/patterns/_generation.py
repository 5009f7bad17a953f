"""What lets a cache be emptied in constant time, though its entries lie in every slot.

A generation is a random word in one key. An entry records the generation in which its load began,
and counts only while that is the current one. A generation that is evicted or expires is followed
by a new one, so nothing that was cleared comes back.

One that no `clear` began starts with `+`. Entries that name no generation count in such a one.
"""

import secrets

from russet.patterns._arguments import key_for
from russet.patterns._link import Link, Script

# The key outlives the entries by half a day at least, and so is seldom written.
_CURRENT = Script("""
local key, entry_life = KEYS[1], tonumber(ARGV[2])
local word = redis.call('GET', key)
if not word or string.sub(ARGV[1], 1, 1) ~= '+' then
    word = ARGV[1]
    redis.call('SET', key, word, 'KEEPTTL')
end
if redis.call('PTTL', key) < entry_life + 43200000 then
    redis.call('PEXPIRE', key, entry_life + 86400000)
end
return word
""")


class Generation:
    def __init__(self, link: Link, name: str, entry_life_ms: int) -> None:
        self._link, self._keys = link, [key_for("generation", name)]
        self._entry_life_ms = entry_life_ms

    async def current(self) -> bytes:
        word: bytes = await self._link.run(
            _CURRENT, self._keys, "+" + secrets.token_hex(8), self._entry_life_ms
        )
        return word

    async def advance(self) -> None:
        await self._link.run(_CURRENT, self._keys, secrets.token_hex(8), self._entry_life_ms)
