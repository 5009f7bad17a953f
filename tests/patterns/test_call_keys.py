"""A call to a cached function never gets the result of a different call."""

import enum
import functools
import inspect
import itertools
import json
import os
import re
import sqlite3
import subprocess
import sys
from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from uuid import UUID

import pytest

import russet
from russet.patterns import Cache, _first_seen


@pytest.fixture
def cache():
    with russet.Redis() as r:
        yield Cache(r, "a")


def key_elsewhere(function, *arguments):
    """The key as another process would make it, which has seen no other function."""
    with russet.Redis() as r:
        return Cache(r, "a").cached()(function).redis_key(*arguments)


def times(rate, amount):
    return rate * amount


def echo(value):
    return repr(value)


class Shop:
    def __init__(self, rate):
        self.rate, self.database = rate, sys.stdin

    def price(self, amount):
        return self.rate * amount

    def close(self):
        pass

    __call__ = price


class ClassDecorator:
    def __init__(self, function):
        self.function = function

    def __call__(self, *arguments):
        return self.function(*arguments)

    def __get__(self, instance, owner):
        return functools.partial(self, instance)


def without_wraps(function):
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


def scaled(rate):
    def decorator(function):
        return functools.wraps(function)(lambda *arguments: rate * function(*arguments))

    return decorator


def double(amount):
    return 2 * amount


def sevenfold(amount):
    return 7 * amount


def closure(rate):
    def convert(amount):
        return amount * rate

    return convert


def closure_over(thing, read):
    def convert(amount):
        return amount * read(thing)

    return convert


class Client:
    def __init__(self, address):
        self.address, self.descriptor = address, id(self)

    def close(self):
        pass


PLAIN = {2: double, 7: sevenfold}
MULTIPLIERS = {
    "closure": closure,
    "closure over a dict": lambda n: closure_over({"n": n, "db": sys.stdin}, lambda d: d["n"]),
    "closure over an object": lambda n: closure_over(
        SimpleNamespace(settings=SimpleNamespace(rate=n)), lambda app: app.settings.rate
    ),
    "closure over a pattern": lambda n: closure_over(
        re.compile("a" * n), lambda it: len(it.pattern)
    ),
    "closure over a zone": lambda n: closure_over(
        timezone(timedelta(hours=n)), lambda zone: zone.utcoffset(None).seconds // 3600
    ),
    "closure over a client": lambda n: closure_over(Client(str(n)), lambda it: int(it.address)),
    "closure over a function": lambda n: closure_over(1, PLAIN[n]),
    "lambda": lambda n: (lambda amount: 2 * amount) if n == 2 else (lambda amount: 7 * amount),
    "default": lambda n: lambda amount, rate=n: amount * rate,
    "bound method": lambda n: Shop(n).price,
    "built-in method": lambda n: n.__mul__,
    "callable object": Shop,
    "partial": lambda n: functools.partial(times, n),
    "partial of a method": lambda n: functools.partial(Shop(n).price),
    "decorator without wraps": lambda n: without_wraps(PLAIN[n]),
    "decorator without wraps on a closure": lambda n: without_wraps(closure(n)),
    "class as a decorator": lambda n: ClassDecorator(PLAIN[n]),
    "lru_cache on a closure": lambda n: functools.lru_cache(closure(n)),
}


@pytest.mark.parametrize("make", MULTIPLIERS.values(), ids=MULTIPLIERS)
def test_functions_of_one_name_keep_their_own_results(cache, make):
    first, second = cache.cached()(make(2)), cache.cached()(make(7))
    assert [first(50), second(50), first(50)] == [100, 350, 100]
    assert first.redis_key(50) == key_elsewhere(make(2), 50)
    assert second.redis_key(50) == key_elsewhere(make(7), 50)


def test_closure_made_again_finds_its_results(cache):
    cache.cached()(closure(2))(50)
    assert cache._caller.client.exists(cache.cached()(closure(2)).redis_key(50))


def over_a_connection(rate):
    database = sqlite3.connect(":memory:")
    database.execute(f"PRAGMA user_version = {rate}")
    return closure_over(database, lambda db: db.execute("PRAGMA user_version").fetchone()[0])


def assigned_later(rate):
    def convert(amount):
        return amount * later

    yield convert
    later = rate


def in_two_branches(rate):
    if rate == 2:

        def convert(amount):
            return 2 * amount
    else:

        def convert(amount):
            return 7 * amount

    return convert


def method_of_a_new_class(n):
    class Local:
        rate = n

        def price(self, amount):
            return self.rate * amount

    return Local.price


def with_an_attribute(rate):
    def convert(amount):
        return amount * convert.rate

    convert.rate = rate
    return convert


TWINS = {
    "attributes of functions": with_an_attribute,
    "connections": over_a_connection,
    "lists to be filled": lambda n: closure_over([], sum),
    "objects that may change": lambda n: Shop(1).price,
    "variables not yet assigned": lambda n: next(assigned_later(n)),
    "definitions": in_two_branches,
    "classes": method_of_a_new_class,
    "decorators with wraps": lambda n: scaled(n)(double),
    "partials": lambda n: functools.partial(times, object()),
}


@pytest.mark.parametrize("make", TWINS.values(), ids=TWINS)
def test_function_that_cannot_be_told_from_an_earlier_one_is_refused(cache, make):
    first, second = make(2), make(7)
    cache.cached()(first)
    with pytest.raises(TypeError, match=r"cannot tell this .* pass key="):
        cache.cached()(second)
    with pytest.raises(TypeError, match="cannot tell"):
        Cache(cache._caller.client, "a", ttl=5).cached()(second)
    cache.cached()(first)
    cache.cached(key=lambda amount: f"second:{amount}")(second)
    Cache(cache._caller.client, "b").cached()(second)


def test_twin_is_refused_after_the_first_is_gone(cache):
    assert cache.cached()(over_a_connection(2))(50) == 100
    with pytest.raises(TypeError, match="cannot tell"):
        cache.cached()(over_a_connection(7))


class Colour(enum.Enum):
    RED = 1


class Size(enum.IntEnum):
    ONE = 1


class Word(enum.StrEnum):
    ONE = "1"


class Access(enum.Flag):
    READ, WRITE = 1, 2


@dataclass(frozen=True, slots=True)
class Point:
    x: int


Pair = namedtuple("Pair", "left right")
ARGUMENTS = [
    *(1, 1.0, True, "1", b"1", None, "null", Decimal(1), Decimal("1.0"), Fraction(1), 1j),
    *(Colour.RED, Size.ONE, Word.ONE, Colour, Access(0), Access.READ, Access(3)),
    *({1: 2}, {"1": 2}, {True: 2}, {"true": 2}, {None: 2}, {1: 2, "1": 2}, {(1, 2): 2}),
    *([1, 2], (1, 2), Pair(1, 2), {1, 2}, frozenset([1, 2]), range(1, 3), [(1, 2)], [[1, 2]]),
    *(OrderedDict(a=1, b=2), OrderedDict(b=2, a=1), {"a": 1, "b": 2}, {"x", "y", "z"}),
    *(UUID(int=1), str(UUID(int=1)), PurePosixPath("1"), Point(1), Point(2), {"x": 1}),
    *(date(2026, 1, 1), "2026-01-01", datetime(2026, 1, 1), time(0), timedelta(1)),
    datetime(2026, 1, 1, tzinfo=UTC),
    datetime(2026, 1, 1, 1, tzinfo=timezone(timedelta(hours=1))),
    *("\U0001f600", "\ud83d\ude00"),
]


def test_arguments_that_look_alike_are_told_apart(cache):
    loads = []

    @cache.cached()
    def position(value):
        loads.append(value)
        return len(loads) - 1

    for _ in range(2):
        assert [position(value) for value in ARGUMENTS] == list(range(len(ARGUMENTS)))


def all_keys():
    return [
        *(key_elsewhere(echo, value) for value in ARGUMENTS),
        *(key_elsewhere(make(2), 50) for make in MULTIPLIERS.values()),
    ]


def test_keys_are_the_same_in_every_process():
    program = f"import json, {__name__} as keys; print(json.dumps(keys.all_keys()))"

    def keys_with(seed):
        return subprocess.check_output(
            [sys.executable, "-c", program],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": seed},
            timeout=60,
        )

    assert keys_with("1") == keys_with("2")


JSON = [
    None,
    True,
    -7,
    10**30,
    1e22,
    float("inf"),
    'é"\n\U0001f600',
    [],
    {"b": [{}], "B": 0, "é": 1},
]


def test_plain_function_has_its_name_and_json_as_key(cache):
    @cache.cached()
    @scaled(1)
    def plain(first, second=2, *rest, **named): ...

    for a, b in itertools.pairwise(JSON):
        text = json.dumps([a, b, [a], {"z": b, "y": a}], sort_keys=True, separators=(",", ":"))
        expected = cache.redis_key(f"{__name__}.{plain.__qualname__}{text}")
        assert plain.redis_key(a, b, a, z=b, y=a) == expected


def test_partial_and_default_may_hold_what_has_no_text(cache):
    loads, unset = itertools.count(), object()

    def query(database, row, *, session, columns=unset):
        return next(loads)

    cached = cache.cached()(functools.partial(query, sys.stdin, session=sys.stdout))
    assert [cached(1), cached(row=1), cached(2), cached(1, columns=["a"])] == [0, 0, 1, 2]
    cached.delete(1)
    assert cached(1) == 3
    with pytest.raises(TypeError, match="pass key="):
        cached(1, session=sys.stderr)


@pytest.mark.parametrize("key", [None, lambda self, amount: f"{self.rate}:{amount}"])
def test_method_is_cached_for_each_object_and_deleted_through_it(cache, key):
    loads = []

    class Till:
        def __init__(self, rate):
            self.rate = rate

        @cache.cached(key=key)
        def price(self, amount):
            """The price."""
            loads.append(self.rate)
            return self.rate * amount

    two, seven = Till(2), Till(7)
    assert [two.price(50), seven.price(50), Till(2).price(amount=50)] == [100, 350, 100]
    assert two.price.redis_key(50) == Till.price.redis_key(two, 50)
    two.price.delete(50)
    assert [two.price(50), seven.price(50), loads] == [100, 350, [2, 7, 2]]
    assert (str(inspect.signature(two.price)), two.price.__doc__) == ("(amount)", "The price.")


def test_class_and_static_methods(cache):
    loads = []

    class Base:
        rate = 2

        @cache.cached()
        @classmethod
        def price(cls, amount):
            loads.append(cls.rate)
            return cls.rate * amount

        @staticmethod
        @cache.cached()
        def tax(amount):
            loads.append("tax")
            return amount

    class Dear(Base):
        rate = 7

    for _ in range(2):
        assert [Base.price(50), Dear().price(50), Dear().tax(5)] == [100, 350, 5]
        Dear.price.delete(50)
        Base().tax.delete(5)
    assert loads == [2, 7, "tax", 7, "tax"]


def test_subclasses_of_one_name_keep_their_own_results(cache):
    class Base:
        loads = 0

        @cache.cached()
        def price(self, amount):
            Base.loads += 1
            return self.rate * amount

    def subclass(n):
        class Till(Base):
            rate = n

        return Till

    two, seven = subclass(2), subclass(7)
    assert [till().price(50) for till in (two, seven, two, seven)] == [100, 350, 100, 350]
    assert Base.loads == 2


def test_method_of_an_object_that_has_no_text_asks_for_a_key(cache):
    class Remote(Shop):
        @cache.cached()
        def price(self, amount): ...

    with pytest.raises(TypeError, match="pass key="):
        Remote(2).price(50)


def subclass_with_a_method(base, rate):
    class Local(base):
        def rate(self):
            return rate()

    return Local


@pytest.mark.parametrize(
    "subclass",
    [
        lambda base, n: type("T", (base,), {"rate": staticmethod(PLAIN[n]), "one": 1}),
        lambda base, n: type("T", (base,), {"rate": lambda self: self.rates[0], "rates": [n]}),
        lambda base, n: type("T", (base,), {"rate": lambda self, rate=n: rate}),
        lambda base, n: type("T", (type("B", (base,), {"rate": lambda self: n}),), {}),
        lambda base, n: subclass_with_a_method(base, lambda: n),
    ],
)
def test_classes_of_one_name_keep_their_own_results(cache, subclass):
    class Base:
        @cache.cached()
        def price(self):
            return self.rate(self.one) if hasattr(self, "one") else self.rate()

    assert [subclass(Base, n)().price() for n in (2, 7, 2)] == [2, 7, 2]


def test_named_tuples_count_by_their_fields(cache):
    key = cache.cached()(double).redis_key
    first, second, again = (namedtuple("Row", field)(7) for field in ("user", "order", "user"))
    assert key(first) == key(again) != key(second)


def test_variable_counts_as_it_is_at_the_first_call(cache):
    def make(value):
        rate = None
        price = cache.cached()(lambda: rate)
        rate = value
        return price

    assert [make(2)(), make(7)()] == [2, 7]


def test_twin_is_refused_however_many_closures_came_before(cache, monkeypatch):
    monkeypatch.setattr(_first_seen, "_MOST_TEXTS", 3)
    for number in range(3):
        cache.cached()(closure_over(number, int))
    cache.cached()(over_a_connection(2))
    with pytest.raises(TypeError, match="cannot tell"):
        cache.cached()(over_a_connection(7))
