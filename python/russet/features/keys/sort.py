"""SORT and SORT_RO."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from russet._core import key_slot
from russet.declare.arguments import to_int
from russet.declare.declaration import Family, FoundKeys
from russet.declare.keys import key, unknown_keys
from russet.declare.replies import SYNTAX, CommandError, Reply
from russet.features.acl.permissions import may_read_any_key
from russet.kernel.engine import Connection

command = Family("generic", "@set @sortedset @list @dangerous")

_SOURCE = key("RO access")
_PATTERNS = unknown_keys("RO access")
_TARGET = unknown_keys("OW update")
_OPERANDS = {b"limit": 2, b"by": 1, b"get": 1, b"store": 1}
_SYNTAX = "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC]"
_ONE_SLOT = re.compile(rb"[^*?\[\\{]*\{[^*?\[\\}]+\}|[^*?\[\\]*\Z")
"""A pattern whose hash tag comes before any wildcard, or that has no wildcard."""


@dataclass(slots=True)
class SortOptions:
    sorts: bool = True
    alpha: bool = False
    descending: bool = False
    by: bytes | None = None
    get: list[bytes] = field(default_factory=list)
    limit: tuple[int, int] = (0, -1)
    store: bytes | None = None


def _source_key(argv: Sequence[bytes]) -> FoundKeys:
    return [(1, _SOURCE.flags)]


def _source_and_target_keys(argv: Sequence[bytes]) -> FoundKeys:
    target: FoundKeys = []
    at = 2
    while at + 1 < len(argv):
        word = argv[at].lower()
        if word == b"store":
            target = [(at + 1, _TARGET.flags)]
        at += 1 + _OPERANDS.get(word, 0)
    return _source_key(argv) + target


@command(
    "write denyoom",
    _SOURCE,
    _PATTERNS,
    _TARGET,
    find_keys=_source_and_target_keys,
    syntax=f"{_SYNTAX} [ALPHA] [STORE destination]",
)
def sort(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Give or store the members of a list, set or sorted set in order."""
    return call.db.sort(key, _read_options(call, "sort", key, words))


@command("readonly", _SOURCE, _PATTERNS, find_keys=_source_key, syntax=f"{_SYNTAX} [ALPHA]")
def sort_ro(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Give the members of a list, set or sorted set in order."""
    return call.db.sort(key, _read_options(call, "sort_ro", key, words))


def _read_options(call: Connection, name: str, key: bytes, words: Sequence[bytes]) -> SortOptions:
    options, at = SortOptions(), 0
    while at < len(words):
        word = words[at].lower()
        end = at + 1 + _OPERANDS.get(word, 0)
        match word, *words[at + 1 : end]:
            case [b"asc" | b"desc"]:
                options.descending = word == b"desc"
            case [b"alpha"]:
                options.alpha = True
            case b"limit", offset, count:
                options.limit = to_int(offset), to_int(count)
            case b"store", target if name == "sort":
                options.store = target
            case b"by", pattern if b"*" in pattern:
                _check_pattern(call, name, key, "BY", pattern)
                options.by = pattern
            case b"by", _:
                options.sorts = False
            case b"get", pattern:
                _check_pattern(call, name, key, "GET", pattern)
                options.get.append(pattern)
            case _:
                raise CommandError(SYNTAX)
        at = end
    # A set has no order of its own, yet what is stored or seen by a script must not vary.
    must_repeat = options.store is not None or call.caller is not None
    if not options.sorts and must_repeat and call.db.is_unordered(key):
        options.sorts, options.alpha, options.by = True, True, None
    return options


def _check_pattern(call: Connection, name: str, key: bytes, option: str, pattern: bytes) -> None:
    """A pattern reads keys that the request does not name, so policy cannot have checked them."""
    if call.engine.mode == "cluster" and pattern != b"#":
        fixed = _ONE_SLOT.match(pattern)
        if not fixed or key_slot(fixed[0]) != key_slot(key):
            raise CommandError(
                f"ERR {option} option of SORT denied in Cluster mode when "
                "keys formed by the pattern may be in different slots."
            )
    if not may_read_any_key(call, name):
        raise CommandError(
            f"ERR {option} option of SORT denied due to insufficient ACL permissions."
        )
