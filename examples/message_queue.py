"""A message queue on a stream, which loses nothing when a worker dies; and a delayed job.

Prints:
    ann took order 1 and crashed
    bob shipped order 2
    bob shipped order 3
    bob shipped order 1
    Unacknowledged: 0
    Cancelling unpaid order 5
"""

import russet
from russet.patterns import DelayQueue

r = russet.Redis(decode_responses=True, protocol=2)

r.xgroup_create("orders", "shipping", mkstream=True)
for number in 1, 2, 3:
    r.xadd("orders", {"number": number})


def receive(worker: str, count: int) -> list[tuple[str, dict[str, str]]]:
    streams = r.xreadgroup("shipping", worker, {"orders": ">"}, count=count, block=1000)
    return [message for _, messages in streams for message in messages]


def ship(worker: str, messages: list[tuple[str, dict[str, str]]]) -> None:
    for message_id, order in messages:
        print(f"{worker} shipped order {order['number']}")
        r.xack("orders", "shipping", message_id)  # Only after the work is done.


[(_, order)] = receive("ann", count=1)
print(f"ann took order {order['number']} and crashed")

ship("bob", receive("bob", count=10))
# A real worker claims what has been idle for longer than any order takes, such as 60,000 ms.
_, abandoned, *_ = r.xautoclaim("orders", "shipping", "bob", min_idle_time=0)
ship("bob", abandoned)
print("Unacknowledged:", r.xpending("orders", "shipping")["pending"])

unpaid = DelayQueue(r, "unpaid")
unpaid.put({"number": 4}, delay=0.05, id="order:4")
unpaid.put({"number": 5}, delay=0.05, id="order:5")
unpaid.cancel("order:4")  # It was paid in time.
job = unpaid.take()
print("Cancelling unpaid order", job.payload["number"])
unpaid.ack(job)
