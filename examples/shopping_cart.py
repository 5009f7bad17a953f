"""A shopping cart in a hash, which is forgotten after a month without a change.

Prints:
    {'apple': 3, 'tea': 1}
    {'apple': 3}
    Ordered {'apple': 3}; the cart now holds {}
"""

import russet

r = russet.Redis(decode_responses=True)

# One script, so that nobody sees a quantity of zero, or adds to it just before it is removed.
change_quantity = r.register_script("""
    if redis.call('HINCRBY', KEYS[1], ARGV[1], ARGV[2]) <= 0 then
        redis.call('HDEL', KEYS[1], ARGV[1])
    end
    redis.call('EXPIRE', KEYS[1], 30 * 86400)
""")


def add(user: str, item: str, quantity: int) -> None:
    change_quantity(keys=[f"cart:{user}"], args=[item, quantity])


def as_quantities(fields: dict[str, str]) -> dict[str, int]:
    return {item: int(quantity) for item, quantity in sorted(fields.items())}


def contents(user: str) -> dict[str, int]:
    return as_quantities(r.hgetall(f"cart:{user}"))


def check_out(user: str) -> dict[str, int]:
    """Read and empty the cart in one step, so that a double click orders once."""
    with r.pipeline() as transaction:
        fields, _ = transaction.hgetall(f"cart:{user}").delete(f"cart:{user}").execute()
    return as_quantities(fields)


add("ann", "apple", 2)
add("ann", "tea", 1)
add("ann", "apple", 1)
print(contents("ann"))
add("ann", "tea", -1)
print(contents("ann"))
print(f"Ordered {check_out('ann')}; the cart now holds {contents('ann')}")
