"""Commands on the deadlines of hash fields.

Most answer for each field: -2 if there is no such field, -1 if it has no deadline, 0 if a
condition refused the change, 1 if it was changed, and 2 if the deadline was due and removed it.
"""

from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import CommandError, Reply
from russet.kernel.engine import Connection
from russet.types.hash import native
from russet.types.hash.field_arguments import (
    FIELDS,
    TIME_FORMS,
    check_is_hash,
    read_access,
    read_expire,
    read_fields,
    type_error_first,
)

command = Family("hash", "@hash")

_TIMES = "EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds"


def _declare_setter(name: str, form: bytes, argument: str, summary: str) -> None:
    def set_deadlines(call: Connection, key: bytes, *words: bytes) -> list[int]:
        try:  # `type_error_first`, inlined because the call slows this command.
            fields, deadline, condition = read_expire(call, name, form, words)
        except CommandError:
            check_is_hash(call, key)
            raise
        return native.expire(call.db, key, fields, deadline, condition)

    set_deadlines.__doc__ = summary
    syntax = f"key {argument} [NX | XX | GT | LT] {FIELDS}"
    command("write fast", key("RW update"), name=name, arity=-6, syntax=syntax)(set_deadlines)


def _declare_getter(name: str, form: bytes, summary: str) -> None:
    unit, relative = TIME_FORMS[form]

    def get_deadlines(call: Connection, key: bytes, *words: bytes) -> list[int]:
        fields = type_error_first(call, key, read_fields, call, words)
        origin = call.engine.keyspace.now if relative else 0
        return native.deadlines(call.db, key, fields, origin, unit)

    get_deadlines.__doc__ = summary
    syntax, tips = f"key {FIELDS}", "nondeterministic_output" if relative else ""
    declare = command(
        "readonly fast", key("RO access"), name=name, arity=-5, syntax=syntax, tips=tips
    )
    declare(get_deadlines)


_declare_setter("hexpire", b"ex", "seconds", "Make fields expire after some seconds.")
_declare_setter("hpexpire", b"px", "milliseconds", "Make fields expire after some milliseconds.")
_declare_setter("hexpireat", b"exat", "unix-seconds", "Make fields expire at a Unix second.")
_declare_setter(
    "hpexpireat", b"pxat", "unix-milliseconds", "Make fields expire at a Unix millisecond."
)
_declare_getter("httl", b"ex", "Give the seconds that fields have left.")
_declare_getter("hpttl", b"px", "Give the milliseconds that fields have left.")
_declare_getter("hexpiretime", b"exat", "Give the Unix seconds at which fields expire.")
_declare_getter("hpexpiretime", b"pxat", "Give the Unix milliseconds at which fields expire.")


@command("write fast", key("RW update"), arity=-5, syntax=f"key {FIELDS}")
def hpersist(call: Connection, key: bytes, *words: bytes) -> list[int]:
    """Remove the deadlines of fields."""
    return native.persist(call.db, key, type_error_first(call, key, read_fields, call, words))


@command(
    "write fast", key("RW access update"), arity=-5, syntax=f"key [{_TIMES} | PERSIST] {FIELDS}"
)
def hgetex(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Give the values of fields, and change their deadlines."""
    access = type_error_first(call, key, read_access, call, "hgetex", words)
    return native.get_and_expire(call.db, key, access.block, access.deadline, access.untimed)


@command(
    "write denyoom fast",
    key("RW update"),
    arity=-6,
    syntax=f"key [FNX | FXX] [{_TIMES} | KEEPTTL] FIELDS numfields field value [field value ...]",
)
def hsetex(call: Connection, key: bytes, *words: bytes) -> bool:
    """Set fields with a deadline: with FNX only if none exists, and with FXX only if all do."""
    access = read_access(call, "hsetex", words)
    return native.set_and_expire(
        call.db, key, access.block, access.deadline, access.untimed, access.existing
    )
