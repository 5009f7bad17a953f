"""A Bloom filter in a plain string, so that it needs no BF.* command.

The string opens with 32 bytes of text: its shape (15), a random mark of its creation (16) and `+`
once it has been filled. The bits follow. Until it is filled it rules nothing out, so a filter that
is new, evicted or flushed never hides a row.
"""

import hashlib
import itertools
import math
import secrets
from collections.abc import Iterable, Sequence

from russet.patterns._arguments import Id, id_text, key_for, whole
from russet.patterns._caller import Call, Caller, Script, Word, log

_HEADER_BITS = 32 * 8
_BATCH = 500

_ADD = Script("""
local header = redis.call('GETRANGE', KEYS[1], 0, 31)
if header == '' then
    header = ARGV[1] .. ARGV[2] .. '-'
    redis.call('SET', KEYS[1], header)
elseif string.sub(header, 1, 15) ~= ARGV[1] then
    return false
end
for i = 3, #ARGV do redis.call('SETBIT', KEYS[1], ARGV[i], 1) end
return string.sub(header, 16, 31)
""")

_SEAL = Script("""
if redis.call('GETRANGE', KEYS[1], 15, 30) ~= ARGV[1] then return 0 end
return redis.call('SETRANGE', KEYS[1], 31, '+')
""")

_RULES_OUT = Script("""
local header = redis.call('GETRANGE', KEYS[1], 0, 31)
if string.sub(header, 1, 15) ~= ARGV[1] or string.sub(header, 32) ~= '+' then return 0 end
for i = 2, #ARGV do
    if redis.call('GETBIT', KEYS[1], ARGV[i]) == 0 then return 1 end
end
return 0
""")


class Bloom:
    def __init__(self, caller: Caller, name: str, capacity: int, error_rate: float) -> None:
        if not 1e-9 <= error_rate < 1:
            raise ValueError(f"bloom_error_rate must be from 1e-9 to below 1, not {error_rate!r}")
        bits_each = -math.log(error_rate) / math.log(2) ** 2
        most = int((2**32 - _HEADER_BITS) / bits_each)
        self._bits = math.ceil(whole("bloom_capacity", capacity, most) * bits_each)
        self._hashes = max(1, round(-math.log2(error_rate)))
        self._shape = f"{self._bits:012}x{self._hashes:02}"
        self._caller, self._keys = caller, [key_for("bloom", name)]

    async def add(self, items: Iterable[Id]) -> bytes:
        """Gives the mark of the filter that took the items."""
        offsets = [offset for item in items for offset in self._offsets(item)]
        mark: bytes | None = await self._caller.run(
            _ADD, self._keys, self._shape, secrets.token_hex(8), *offsets
        )
        if not mark:
            raise ValueError(
                f"the Bloom filter has another capacity or error rate: delete {self._keys[0]}"
            )
        return mark

    async def fill(self, items: Iterable[Id]) -> None:
        mark, rest = await self.add(()), iter(items)
        while batch := list(itertools.islice(rest, _BATCH)):
            await self.add(batch)
        if not await self._caller.run(_SEAL, self._keys, mark):
            log.warning("%s was removed while it was filled, and stays unused", self._keys[0])

    async def remove(self) -> bool:
        """Gives whether there was a filter."""
        return bool(await self._caller.command("DEL", *self._keys))

    async def ruled_out(self, items: Sequence[Id]) -> list[Id]:
        answers = await self._caller.run_all([self._rules_out(item) for item in items])
        return list(itertools.compress(items, answers))

    def _rules_out(self, item: Id) -> Call:
        arguments: tuple[Word, ...] = self._shape, *self._offsets(item)
        return _RULES_OUT, self._keys, *arguments

    def _offsets(self, item: Id) -> list[int]:
        digest = hashlib.shake_128(id_text(item).encode()).digest(8 * self._hashes)
        words = (int.from_bytes(digest[at : at + 8]) for at in range(0, len(digest), 8))
        return [_HEADER_BITS + word % self._bits for word in words]
