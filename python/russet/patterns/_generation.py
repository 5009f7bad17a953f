"""What lets a cache be emptied in constant time, though its entries lie in every slot.

A generation is a random word in one key. An entry records the generation in which its load began,
and counts only while that is the current one. A generation that is evicted or expires is followed
by a new one, so nothing that was cleared comes back.

One that no `clear` began starts with `+`. Entries that name no generation count in such a one.
"""

import secrets

from russet.patterns._arguments import key_for
from russet.patterns._caller import Call, Script

# A new word depends on the last, so a `clear` that is sent again restores no earlier one.
# The key outlives the entries by half a day at least, and so is seldom written.
_CURRENT = Script("""
local key, clears, entry_life = KEYS[1], ARGV[1] == 'clear', tonumber(ARGV[3])
local word = redis.call('GET', key)
if clears or not word then
    local digest = redis.sha1hex(ARGV[2] .. (word or now_ms()))
    word = (clears and '' or '+') .. string.sub(digest, 1, 16)
    redis.call('SET', key, word, 'KEEPTTL')
end
if redis.call('PTTL', key) < entry_life + 43200000 then
    redis.call('PEXPIRE', key, entry_life + 86400000)
end
return word
""")


def counts_in(current: bytes, born_in: bytes) -> bool:
    return born_in == current or (not born_in and current.startswith(b"+"))


class Generation:
    def __init__(self, name: str, entry_life_ms: int) -> None:
        self._keys, self._entry_life_ms = [key_for("generation", name)], entry_life_ms

    def current(self, entry_life_ms: int = 0) -> Call:
        return self._call("read", max(entry_life_ms, self._entry_life_ms))

    def advance(self) -> Call:
        return self._call("clear", self._entry_life_ms)

    def _call(self, action: str, entry_life_ms: int) -> Call:
        return _CURRENT, self._keys, action, secrets.token_hex(8), entry_life_ms
