"""Collections that outgrow the default limits of their compact encodings."""

from tests.differential.grammar import Shape, shapes


def name(rng):
    number = rng.randrange(250)
    return rng.choice([number, number, f"n{number}", f"{number % 10}".ljust(70, "l")])


def many(*parts):
    return lambda rng: [part(rng) for _ in range(rng.choice([9, 60, 200])) for part in parts]


SHAPES = shapes(
    Shape("(RPUSH | LPUSH | SADD | SREM | ZREM | HDEL) <key> <names>", weight=3, damage=0),
    Shape("SADD <key> <numbers>", damage=0),
    Shape("HSET <key> <pairs>", damage=0),
    Shape("ZADD <key> <scored>", damage=0),
    Shape("(RPUSH <key> | HSET <key> m | APPEND <key>) <long>", damage=0),
    Shape("DEL <key>", weight=2),
    names=many(name),
    numbers=many(lambda rng: rng.randrange(-350, 350)),
    pairs=many(name, name),
    scored=many(lambda rng: rng.randrange(-40, 40) / 4, name),
    long=lambda rng: rng.choice("xy") * rng.choice([65, 4096, 9000]),
)
