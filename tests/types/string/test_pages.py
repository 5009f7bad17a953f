"""A string of several pages behaves as Redis's, wherever an operation meets a page's edge."""

import random

from tests.support.wire import OK

PAGE = 64 << 10


def test_operations_at_the_edges_of_pages_agree_with_redis(client, reference):
    rng = random.Random(1)

    def offset(unit=1):
        return max(rng.randrange(4) * PAGE * unit + rng.randint(-9 * unit, 9 * unit), 0)

    def run_of_bytes():
        return bytes([rng.choice([0, 255])]) * offset()

    def request(key):
        return rng.choice(
            [
                ["SET", key, run_of_bytes()],
                ["APPEND", key, rng.randbytes(rng.choice([5, PAGE + 5]))],
                ["SETRANGE", key, offset(), rng.randbytes(12)],
                ["GETRANGE", key, offset(), offset()],
                ["SETBIT", key, offset(8), rng.randrange(2)],
                ["GETBIT", key, offset(8)],
                ["BITCOUNT", key, offset(8), offset(8), "BIT"],
                ["BITPOS", key, rng.randrange(2), offset(8), offset(8), "BIT"],
                ["BITPOS", key, rng.randrange(2)],
                ["BITFIELD", key, "INCRBY", "i64", offset(8), 2**62 - 1, "GET", "u63", offset(8)],
                ["BITOP", rng.choice(["AND", "OR", "XOR", "DIFF", "ONE"]), key, "a", "b"],
                ["BITOP", "NOT", key, "a"],
                [
                    "SET",
                    key,
                    run_of_bytes(),
                    "IFEQ",
                    rng.choice([b"", reference("GET", key) or b""]),
                ],
                ["DIGEST", key],
                ["MGET", key],
            ]
        )

    for step in range(800):
        words = request(rng.choice("ab"))
        assert client(*words) == reference(*words), (step, words[:2])
    for key in "ab":
        digest = client.connection.db.digest_of(key.encode())
        assert reference("DEBUG", "DIGEST-VALUE", key) == [digest.hex()]
        assert reference("RESTORE", "restored", 0, client("DUMP", key), "REPLACE") == OK
        assert reference("GET", "restored") == client("GET", key)
