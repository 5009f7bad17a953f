"""A flash sale that never oversells, and sells one to a customer.

Prints:
    Sold 10 to 10 customers; 0 left
"""

from concurrent.futures import ThreadPoolExecutor

import russet

r = russet.Redis(decode_responses=True)

# The check, the sale and the order are one step. A slower system fulfils orders from the stream.
try_to_buy = r.register_script("""
    local stock, buyers, orders, customer = KEYS[1], KEYS[2], KEYS[3], ARGV[1]
    if redis.call('SISMEMBER', buyers, customer) == 1 then return 'already bought' end
    if tonumber(redis.call('GET', stock) or 0) <= 0 then return 'sold out' end
    redis.call('DECR', stock)
    redis.call('SADD', buyers, customer)
    redis.call('XADD', orders, '*', 'customer', customer)
    return 'bought'
""")


def buy(customer: int) -> str:
    return try_to_buy(keys=["{sale}:stock", "{sale}:buyers", "{sale}:orders"], args=[customer])


r.set("{sale}:stock", 10)
with ThreadPoolExecutor(16) as pool:
    outcomes = list(pool.map(buy, (click // 3 for click in range(300))))  # Three clicks each.

customers = {order["customer"] for _, order in r.xrange("{sale}:orders")}
print(
    f"Sold {outcomes.count('bought')} to {len(customers)} customers;", r.get("{sale}:stock"), "left"
)
