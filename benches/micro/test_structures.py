"""Each Rust structure beside its plain Python counterpart, both driven from Python.

A case is two functions that do the same work. `pytest benches/micro` prints their timings.
"""

import bisect
import hashlib
import math
import random
from collections import deque

import pytest

import russet
from russet._core import Keyspace
from russet.types.bitmap import native as bitmaps
from russet.types.geo import native as geo
from russet.types.hash import native as hashes
from russet.types.hyperloglog import native as hyperloglogs
from russet.types.list import native as lists
from russet.types.set import native as sets
from russet.types.stream import native as streams
from russet.types.string import native as strings
from russet.types.zset import native as zsets

SIZE = 100_000
DRAW = random.Random(1)
MEMBERS = [b"member:%07d" % n for n in range(SIZE)]
SCORES = [DRAW.random() for _ in MEMBERS]
SOME = DRAW.sample(MEMBERS, 1000)


def key_table(db):
    plain = {}
    pairs = [word for member in MEMBERS for word in (member, b"value")]
    return (
        lambda: strings.set_many(db, pairs, False),
        lambda: plain.update(zip(pairs[::2], pairs[1::2], strict=True)),
    )


def hash_table(db):
    plain = dict.fromkeys(MEMBERS, b"value")
    hashes.set(db, b"key", [word for pair in plain.items() for word in pair])
    return lambda: hashes.get_many(db, b"key", SOME), lambda: [plain.get(field) for field in SOME]


def listpack(db):
    plain = dict.fromkeys(MEMBERS[:10], b"value")
    hashes.set(db, b"key", [word for pair in plain.items() for word in pair])
    return lambda: hashes.get(db, b"key", MEMBERS[5]), lambda: plain.get(MEMBERS[5])


def quicklist(db):
    plain = deque(MEMBERS)
    lists.push(db, b"key", MEMBERS, False, True)
    return lambda: lists.get(db, b"key", b"40000"), lambda: plain[40_000]


def intset(db):
    plain = {b"%d" % n for n in range(0, 1000, 2)}
    asked = [b"%d" % n for n in range(1000)]
    sets.add(db, b"key", plain)
    return lambda: sets.contains_each(db, b"key", asked), lambda: [n in plain for n in asked]


def set_intersection(db):
    first, second = set(MEMBERS[:60_000]), set(MEMBERS[40_000:])
    sets.add(db, b"first", first)
    sets.add(db, b"second", second)
    return lambda: sets.intersection_len(db, (b"first", b"second"), 0), lambda: len(first & second)


def skiplist(db):
    scores = dict(zip(MEMBERS, SCORES, strict=True))
    ordered = sorted(zip(SCORES, MEMBERS, strict=True))
    for score, member in ordered:
        zsets.increment(db, b"key", b"%r" % score, member)

    def in_rust():
        for member in SOME:
            zsets.increment(db, b"key", b"0.001", member)

    def in_python():
        for member in SOME:
            del ordered[bisect.bisect_left(ordered, (scores[member], member))]
            scores[member] += 0.001
            bisect.insort(ordered, (scores[member], member))

    return in_rust, in_python


def stream(db):
    plain = deque()
    return (
        lambda: streams.add(db, b"key", (b"*", b"field", b"value"), True, None),
        lambda: plain.append((len(plain), {b"field": b"value"})),
    )


def bitmap(db):
    bits = DRAW.randbytes(1 << 20)
    strings.set_many(db, (b"key", bits), False)
    return lambda: bitmaps.count(db, b"key", 0, -1, False), lambda: int.from_bytes(bits).bit_count()


def hyperloglog(db):
    registers = bytearray(1 << 14)

    def in_python():
        for member in SOME:
            rest, at = divmod(hash(member) % 2**64, len(registers))
            registers[at] = max(registers[at], (rest & -rest).bit_length())

    hyperloglogs.add(db, b"key", MEMBERS)
    return lambda: hyperloglogs.add(db, b"key", SOME), in_python


def geo_search(db):
    places = [(DRAW.uniform(5, 15), DRAW.uniform(45, 55), member) for member in MEMBERS[:10_000]]
    geo.add(
        db, b"key", (), [word for x, y, name in places for word in (b"%r" % x, b"%r" % y, name)]
    )
    query = (None, (10, 50)), (30, None, 1000), (None, None, False), (False, False, False)
    narrowing = math.cos(math.radians(50))
    return (
        lambda: geo.search(db, b"key", *query),
        lambda: [n for x, y, n in places if 111 * math.hypot((x - 10) * narrowing, y - 50) < 30],
    )


def bloom_filter(db):
    bloom, cells = russet.BloomFilter(SIZE, 0.01), bytearray(SIZE * 10 // 8)

    def in_python():
        for member in SOME:
            step, cell = divmod(int.from_bytes(hashlib.md5(member).digest()), 2**64)
            for _ in range(7):
                cell = (cell + step) % (8 * len(cells))
                cells[cell >> 3] |= 1 << (cell & 7)

    return lambda: bloom.update(SOME), in_python


CASES = {
    "Key table: set 100,000 (dict)": key_table,
    "Hash table: get 1,000 fields (dict)": hash_table,
    "listpack: get one field of ten (dict)": listpack,
    "quicklist: index 40,000 (deque)": quicklist,
    "intset: test 1,000 (set)": intset,
    "Set: intersect 60,000 (set)": set_intersection,
    "Skiplist: move 1,000 of 100,000 (dict and sorted list)": skiplist,
    "Stream: add one (deque)": stream,
    "Bitmap: count 1 MB (int)": bitmap,
    "HyperLogLog: add 1,000 (bytearray)": hyperloglog,
    "Geohash: search 10,000 (list)": geo_search,
    "Bloom filter: add 1,000 (bytearray)": bloom_filter,
}


@pytest.mark.parametrize("side", ["russet", "Python"])
@pytest.mark.parametrize("case", CASES)
def test_structure(benchmark, case, side):
    in_rust, in_python = CASES[case](Keyspace(1, 0).databases()[0])
    benchmark.group, benchmark.extra_info["contender"] = case, side
    benchmark(in_rust if side == "russet" else in_python)
