"""Commands on geospatial indexes, which are sorted sets."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated

from russet.declare.declaration import Family, FoundKeys
from russet.declare.keys import KeySpec, key
from russet.declare.replies import Reply
from russet.kernel.engine import Connection
from russet.types.geo import native
from russet.types.geo.query import (
    RADIUS,
    RADIUS_RO,
    REPLAYED_SEARCH_STORE,
    SEARCH,
    SEARCH_STORE,
    Query,
    to_unit,
)

command = Family("geo", "@geo")

_READ = key("RO access")
_ADD_OPTIONS = frozenset((b"NX", b"XX", b"CH"))
_UNIT = "<M | KM | FT | MI>"
_CHOICE = "[ASC | DESC] [COUNT count [ANY]]"
_DETAILS = "[WITHCOORD] [WITHDIST] [WITHHASH]"
_AREA = (
    "<FROMMEMBER member | FROMLONLAT longitude latitude> "
    f"<BYRADIUS radius {_UNIT} | BYBOX width height {_UNIT}>"
)
_AROUND_POINT = f"key longitude latitude radius {_UNIT} {_CHOICE} {_DETAILS}"
_AROUND_MEMBER = f"key member radius {_UNIT} {_CHOICE} {_DETAILS}"
_STORE = "[STORE key | STOREDIST key]"


@command(
    "write denyoom",
    key("RW update"),
    arity=-5,
    syntax="key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
)
def geoadd(call: Connection, key: bytes, *words: bytes) -> int:
    """Add places, or move them."""
    at = 0
    while at < len(words) and words[at].upper() in _ADD_OPTIONS:
        at += 1
    return native.add(call.db, key, words[:at], words[at:])


@command("readonly", _READ)
def geopos(call: Connection, key: bytes, *members: bytes) -> Reply:
    """Give the longitude and latitude of each place."""
    return native.positions(call.db, key, members)


@command("readonly", _READ)
def geohash(call: Connection, key: bytes, *members: bytes) -> Reply:
    """Give the standard geohash of each place."""
    return native.hashes(call.db, key, members)


@command("readonly", _READ, syntax="key member1 member2 [M | KM | FT | MI]")
def geodist(
    call: Connection,
    key: bytes,
    member1: bytes,
    member2: bytes,
    unit: Annotated[float, to_unit] = 1.0,
) -> Reply:
    """Give the distance between two places."""
    return native.distance(call.db, key, member1, member2, unit)


@command("readonly", _READ, arity=-7, syntax=f"key {_AREA} {_CHOICE} {_DETAILS}")
def geosearch(call: Connection, key: bytes, *words: bytes) -> Reply | int:
    """List the places within a circle or a box."""
    with Query(call, key) as query:
        query.read_options(words, SEARCH)
    return query.run()


@command(
    "write denyoom",
    key("OW update"),
    key("RO access", 2),
    arity=-8,
    syntax=f"destination source {_AREA} {_CHOICE} [STOREDIST]",
)
def geosearchstore(
    call: Connection, destination: bytes, source: bytes, *words: bytes
) -> Reply | int:
    """Store the places within a circle or a box, and count them."""
    with Query(call, source) as query:
        query.destination = destination
        query.read_options(words, REPLAYED_SEARCH_STORE if call.replaying else SEARCH_STORE)
    return query.run("geosearchstore")


def _around_point(
    call: Connection, key: bytes, words: tuple[bytes, ...], grammar: Mapping[bytes, int]
) -> Reply | int:
    with Query(call, key) as query:
        query.point = native.parse_point(words[0], words[1])
        query.set_radius(words[2], words[3])
        query.read_options(words[4:], grammar)
    return query.run("georadiusstore")


def _around_member(
    call: Connection, key: bytes, words: tuple[bytes, ...], grammar: Mapping[bytes, int]
) -> Reply | int:
    with Query(call, key) as query:
        query.member = words[0]
        # The radius goes unread, and so unchecked, if there is no key.
        query.set_radius(*words[1:3] if key in call.db else (b"0", b"m"))
        query.read_options(words[3:], grammar)
    return query.run("georadiusstore")


def _store_specs(start: int) -> list[KeySpec]:
    return [key("OW update", start, after=word) for word in (b"STORE", b"STOREDIST")]


def _find_keys(start: int, argv: Sequence[bytes]) -> FoundKeys:
    """Every STORE key. A key specification finds only the first, yet the last is written."""
    found: FoundKeys = [(1, _READ.flags)]
    at = start
    while at < len(argv) - 1:
        if argv[at].upper() in (b"STORE", b"STOREDIST"):
            at += 1
            found.append((at, ("OW", "update")))
        at += 1
    return found


@command(
    "write denyoom",
    _READ,
    *_store_specs(6),
    arity=-6,
    syntax=f"{_AROUND_POINT} {_STORE}",
    find_keys=partial(_find_keys, 6),
)
def georadius(call: Connection, key: bytes, *words: bytes) -> Reply | int:
    """List or store the places within some distance of a point."""
    return _around_point(call, key, words, RADIUS)


@command("readonly", _READ, arity=-6, syntax=_AROUND_POINT)
def georadius_ro(call: Connection, key: bytes, *words: bytes) -> Reply | int:
    """List the places within some distance of a point."""
    return _around_point(call, key, words, RADIUS_RO)


@command(
    "write denyoom",
    _READ,
    *_store_specs(5),
    arity=-5,
    syntax=f"{_AROUND_MEMBER} {_STORE}",
    find_keys=partial(_find_keys, 5),
)
def georadiusbymember(call: Connection, key: bytes, *words: bytes) -> Reply | int:
    """List or store the places within some distance of another."""
    return _around_member(call, key, words, RADIUS)


@command("readonly", _READ, arity=-5, syntax=_AROUND_MEMBER)
def georadiusbymember_ro(call: Connection, key: bytes, *words: bytes) -> Reply | int:
    """List the places within some distance of another."""
    return _around_member(call, key, words, RADIUS_RO)
