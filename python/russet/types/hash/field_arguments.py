"""The arguments of the hash commands that take a `FIELDS` block, among options in any order.

A log or a master's stream may come from Valkey, which takes any deadline, XX together with GT or
LT, and any word for `FIELDS` in HGETDEL and HPERSIST. A client gets Redis's errors for those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar, TypeVarTuple

from russet.declare.arguments import INT_MAX, integer, to_int
from russet.declare.replies import WRONG_TYPE, CommandError, text, wrong_arity
from russet.kernel.engine import Connection

Words: TypeAlias = tuple[bytes, ...]
Parsed = TypeVar("Parsed")
Inputs = TypeVarTuple("Inputs")

FIELDS = "FIELDS numfields field [field ...]"
TIME_FORMS = {
    b"ex": (1000, True),
    b"px": (1, True),
    b"exat": (1000, False),
    b"pxat": (1, False),
}
"""The milliseconds in a unit of each way to give a deadline, and whether it counts from now."""

_LATEST_DEADLINE = 2**46 - 1
_CONDITIONS = (b"nx", b"xx", b"gt", b"lt")
_REPEATED = "ERR FIELDS keyword specified multiple times"
_MISSING = "ERR missing FIELDS argument"

_to_count = integer(1, error="ERR Number of fields must be a positive integer")
_to_expire_count = integer(1, 2**31 - 1, error="ERR Parameter `numFields` should be greater than 0")
_to_access_count = integer(1, 2**31 - 1, error="ERR invalid number of fields")


def type_error_first(
    call: Connection, key: bytes, read: Callable[[*Inputs], Parsed], *inputs: *Inputs
) -> Parsed:
    """Read arguments whose faults are reported only if `key` may be used as a hash."""
    try:
        return read(*inputs)
    except CommandError:
        check_is_hash(call, key)
        raise


def check_is_hash(call: Connection, key: bytes) -> None:
    if call.db.type_of(key, counted=False) not in (None, "hash"):
        raise CommandError(WRONG_TYPE) from None


def read_fields(call: Connection, words: Words) -> Words:
    """Read a block with nothing around it."""
    if words[0].lower() != b"fields" and not call.replaying:
        raise CommandError("ERR Mandatory argument FIELDS is missing or not at the right position")
    if _to_count(words[1]) != len(words) - 2:
        raise CommandError("ERR The `numfields` parameter must match the number of arguments")
    return words[2:]


def read_expire(call: Connection, name: str, form: bytes, words: Words) -> tuple[Words, int, bytes]:
    """Read those of the HEXPIRE family, and give the fields, the deadline and any conditions."""
    deadline, at = _read_deadline(call, name, form, words[0]), 1
    if words[1] == b"FIELDS" and words[2] == b"%d" % (len(words) - 3):
        return words[3:], deadline, b""
    fields: Words = ()
    conditions: set[bytes] = set()
    while at < len(words):
        word = words[at].lower()
        if word in _CONDITIONS:
            conditions.add(word)
            at += 1
        elif word != b"fields":
            raise _unknown(words[at])
        elif fields:
            raise CommandError(_REPEATED)
        elif at + 2 >= len(words):
            raise CommandError("ERR FIELDS requires at least numfields and one field argument")
        else:
            fields = _take(words, at + 2, _to_expire_count(words[at + 1]))
            at += 2 + len(fields)
    if not fields:
        raise CommandError(_MISSING)
    if len(conditions) > 1 and not call.replaying:
        raise CommandError("ERR Multiple condition flags specified")
    return fields, deadline, b"".join(conditions)


@dataclass(slots=True)
class Access:
    """The arguments of HGETEX or HSETEX."""

    block: Words = ()
    deadline: int | None = None
    untimed: bool = False
    """Whether HGETEX has PERSIST, or HSETEX has KEEPTTL."""
    existing: bool | None = None
    """True for FXX, and false for FNX."""


def read_access(call: Connection, name: str, words: Words) -> Access:
    sets = name == "hsetex"
    untimed = b"keepttl" if sets else b"persist"
    access, at = Access(), 0
    while at < len(words):
        word = words[at].lower()
        at += 1
        if word == b"fields":
            if access.block:
                raise CommandError(_REPEATED)
            if at == len(words):
                raise wrong_arity(name)
            access.block = _take(words, at + 1, _to_access_count(words[at]) * (2 if sets else 1))
            at += 1 + len(access.block)
        elif word in TIME_FORMS or word == untimed:
            if access.untimed or access.deadline is not None:
                choices = f"EX, PX, EXAT, PXAT or {text(untimed.upper())}"
                raise CommandError(f"ERR Only one of {choices} arguments can be specified")
            if word == untimed:
                access.untimed = True
            elif at == len(words):
                raise CommandError("ERR missing expire time")
            else:
                access.deadline = _read_deadline(call, name, word, words[at])
                at += 1
        elif sets and word in (b"fnx", b"fxx"):
            if access.existing is not None:
                raise CommandError("ERR Only one of FXX or FNX arguments can be specified")
            access.existing = word == b"fxx"
        else:
            raise _unknown(words[at - 1])
    if not access.block:
        raise CommandError(_MISSING)
    return access


def _read_deadline(call: Connection, name: str, form: bytes, word: bytes) -> int:
    unit, relative = TIME_FORMS[form]
    amount = to_int(word)
    if amount < 0:
        raise CommandError("ERR invalid expire time, must be >= 0")
    deadline = amount * unit + (call.engine.keyspace.now if relative else 0)
    if deadline > _LATEST_DEADLINE and not (call.replaying and deadline <= INT_MAX):
        raise CommandError(f"ERR invalid expire time in '{name}' command")
    return deadline


def _take(words: Words, start: int, count: int) -> Words:
    if start + count > len(words):
        raise CommandError("ERR wrong number of arguments")
    return words[start : start + count]


def _unknown(word: bytes) -> CommandError:
    return CommandError(f"ERR unknown argument: {text(word)}")
