"""Drives the three cache failures against SQLite, and plots its load with and without guards.

It needs matplotlib. "Unguarded" is the usual GET, query and SET; "guarded" is `Cache`.
"""

import argparse
import contextlib
import json
import random
import secrets
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import redis
from matplotlib.figure import Figure

import russet
from russet.patterns import Cache

PRODUCTS = 100
CLIENTS = 20
REQUESTS_A_SECOND = 600
BUCKETS = 60

PRICE = "SELECT price FROM products WHERE id = ?"
SALES = "SELECT sum(quantity) FROM orders WHERE product = ?"  # Slow: it reads every order.


@dataclass
class Failure:
    title: str
    query: str
    key_of_request: Callable[[int], int]
    warm_keys: range
    guards: dict[str, Any] = field(default_factory=dict)


FAILURES = [
    Failure(
        "Penetration: keys that do not exist",
        PRICE,
        lambda _: random.randrange(PRODUCTS, 10**6),
        range(0),
        {"bloom_capacity": PRODUCTS},
    ),
    Failure("Breakdown: one hot key expires", SALES, lambda _: 0, range(1), {"stale_for": 60}),
    Failure(
        "Avalanche: many keys expire together",
        PRICE,
        lambda request: request % PRODUCTS,
        range(PRODUCTS),
        {"jitter": 0.5, "refresh_ahead": 0.1},
    ),
]


class Database:
    """Notes when each query begins."""

    def __init__(self, path: Path) -> None:
        self.path, self.query_times = path, []
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.execute("CREATE TABLE products (id INTEGER PRIMARY KEY, price)")
            db.execute("CREATE TABLE orders (product, quantity)")
            db.executemany("INSERT INTO products VALUES (?, 9.5)", zip(range(PRODUCTS)))
            db.execute(
                "INSERT INTO orders SELECT a.id, 1 FROM products a, products b, products c"
                " WHERE c.id < 40"
            )

    def value(self, query: str, key: int) -> float | None:
        self.query_times.append(time.monotonic())
        with contextlib.closing(sqlite3.connect(self.path)) as db:
            row = db.execute(query, [key]).fetchone()
        return row and row[0]


class UnguardedCache:
    def __init__(self, r: redis.Redis, name: str, ttl: float) -> None:
        self.r, self.name, self.ttl = r, name, ttl

    def get(self, key: int, loader: Callable[[], Any]) -> Any:
        if cached := self.r.get(f"{self.name}:{key}"):
            return json.loads(cached)
        if (value := loader()) is not None:
            self.r.set(f"{self.name}:{key}", json.dumps(value), px=round(self.ttl * 1000))
        return value


def drive(
    cache: Cache | UnguardedCache, database: Database, failure: Failure, seconds: float
) -> list[int]:
    """Warm the cache, send requests at a steady rate, and count the queries in each bucket."""

    def read(key: int) -> None:
        cache.get(key, lambda: database.value(failure.query, key))

    def client(number: int) -> None:
        for request in range(number, round(seconds * REQUESTS_A_SECOND), CLIENTS):
            time.sleep(max(0, start + request / REQUESTS_A_SECOND - time.monotonic()))
            read(failure.key_of_request(request))

    for key in failure.warm_keys:
        read(key)
    database.query_times.clear()
    start = time.monotonic()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
    queries = Counter(int((at - start) / seconds * BUCKETS) for at in database.query_times)
    return [queries[bucket] for bucket in range(max([BUCKETS - 1, *queries]) + 1)]


def compare(
    r: redis.Redis, database: Database, failure: Failure, seconds: float
) -> dict[str, list[int]]:
    name, ttl = f"cache-failures:{secrets.token_hex(4)}", seconds / 3.5
    guarded = Cache(r, name, ttl, **failure.guards)
    if "bloom_capacity" in failure.guards:
        guarded.fill_bloom(range(PRODUCTS))
    return {
        "unguarded": drive(UnguardedCache(r, name, ttl), database, failure, seconds),
        "guarded": drive(guarded, database, failure, seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", default="cache-failures.png", help="the picture to write")
    parser.add_argument("--seconds", type=float, default=6, help="the length of each of six runs")
    parser.add_argument("--cache", default=":memory:", help="a directory, or a server's URL")
    options = parser.parse_args()

    figure = Figure(figsize=(11, 3.2), layout="constrained")
    width = options.seconds / BUCKETS
    with tempfile.TemporaryDirectory() as directory, russet.connect(options.cache) as r:
        database = Database(Path(directory, "shop.sqlite"))
        for failure, axes in zip(FAILURES, figure.subplots(1, 3), strict=True):
            loads = compare(r, database, failure, options.seconds)
            for (label, load), colour in zip(loads.items(), ["#c4452d", "#1f6fb2"], strict=True):
                print(f"{failure.title:38} {label:9} {sum(load):6} queries, peak {max(load)}")
                edges = [bucket * width for bucket in range(len(load) + 1)]
                axes.stairs(load, edges, baseline=None, label=label, color=colour, linewidth=1.6)
            axes.set(title=failure.title, xlabel="seconds")
            axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel(f"database queries in {width * 1000:.0f} ms")
    figure.legend(handles=figure.axes[0].patches, loc="outside lower center", ncols=2)
    figure.savefig(options.output, dpi=110)


if __name__ == "__main__":
    main()
