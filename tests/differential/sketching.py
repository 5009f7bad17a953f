"""What the families of RedisBloom's types share.

Their keys are their own, and not `<key>`, since Redis cannot COPY them and russet can.
"""

from tests.differential.comparing import exactly, on_items
from tests.differential.grammar import Shape, shapes

ITEMS = [*range(60), "m", "w" * 20, "seven!!", "eight!!!", b"\xff\r\n"]
RESTORE = """local payload = redis.call('DUMP', KEYS[1]) or ''
return redis.pcall('RESTORE', KEYS[2], 0, payload, 'REPLACE')"""
CHUNKS = """local chunks, cursor = {}, 0
repeat
    chunks[#chunks + 1] = redis.call(ARGV[1] .. '.SCANDUMP', KEYS[1], cursor)
    cursor = chunks[#chunks][1]
until cursor == 0
for at = 1, KEYS[2] and #chunks - 1 or 0 do
    local reply = redis.pcall(ARGV[1] .. '.LOADCHUNK', KEYS[2], unpack(chunks[at]))
    if reply.err then return reply end
end
return chunks"""
"""Dumps a filter, and loads it under the second key if there is one."""


def _without_sizes(items):
    pairs = zip(items[::2], items[1::2], strict=True)
    sizes = ("Size", "Memory usage")
    return sorted(((name, value) for name, value in pairs if name.value not in sizes), key=repr)


figures = on_items(_without_sizes)
"""A view of an INFO reply. Lua gives a map's pairs in any order."""


def some_items(rng):
    return [rng.choice(ITEMS) for _ in range(rng.choice([1, 2, 5, 30]))]


def sketch_shapes(prefix, *own, restore=RESTORE, **vocabulary):
    """A family's shapes, and commands on any key. `<name>` is a key, which is seldom another's."""
    names = [f"{prefix}1", f"{prefix}1", f"{prefix}2", f"{prefix}3"] * 3 + ["shared"]
    return shapes(
        *own,
        "(DEL | DEL | TYPE | PERSIST | WATCH | WATCH | GET) <name>",
        "(SET shared 1 | RENAME <name> <name> | EXPIREAT <name> 4000000000 | DEL shared)",
        Shape("EVAL <restore> 2 <name> <name>", exactly, damage=0),
        **{"name": names, "item": ITEMS, "items": some_items, "restore": [restore], **vocabulary},
    )
