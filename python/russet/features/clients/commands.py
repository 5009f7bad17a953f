"""CLIENT: naming, listing, pausing and ending connections."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Literal, TypeAlias

from russet.declare.arguments import INT_MAX, integer, one_of, to_int
from russet.declare.declaration import Family
from russet.declare.replies import OK, SYNTAX, CommandError, Reply, Value, text, unknown_subcommand
from russet.features.acl.access import Access
from russet.features.acl.permissions import USER
from russet.features.blocking.pause import Pauses, Postponed
from russet.features.blocking.waits import WAIT
from russet.kernel.client_list import age_seconds, describe
from russet.kernel.engine import Connection

subcommand = Family("connection", "@connection").container(
    "client", "Inspect and manage connections.", "sentinel"
)

_Filter: TypeAlias = Callable[[Connection], bool]

_OWN = "noscript loading stale sentinel"
_ADMIN = f"admin {_OWN}"
_EVERYWHERE = "request_policy:all_nodes response_policy:all_succeeded"
_FOR_EVER = 2**64 - 1

_to_listed_id = integer(error="ERR Invalid client ID")
_to_killed_id = integer(1, error="ERR client-id should be greater than 0")
_to_age = integer(
    1,
    error="ERR maxage is not an integer or out of range",
    out_of_range="ERR maxage should be greater than 0",
)
_to_yes_or_no = one_of("yes", "no")
_to_pause_mode = one_of("write", "all", error="ERR CLIENT PAUSE mode must be WRITE or ALL")
_to_milliseconds = integer(
    0,
    error="ERR timeout is not an integer or out of range",
    out_of_range="ERR timeout is negative",
)
_Reason = Annotated[
    Literal["timeout", "error"],
    one_of("timeout", "error", error="ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR"),
]


def checked_label(word: bytes, what: str = "Client names") -> bytes:
    """A word that is safe among the fields of CLIENT LIST."""
    if not re.fullmatch(rb"[!-~]*", word):
        raise CommandError(f"ERR {what} cannot contain spaces, newlines or special characters.")
    return word


@subcommand(_OWN)
def client_id(call: Connection) -> int:
    """Give the connection's number, which no other has had."""
    return call.id


@subcommand(_OWN, tips=_EVERYWHERE)
def client_setname(call: Connection, connection_name: bytes) -> Reply:
    """Name the connection."""
    call.name = checked_label(connection_name)
    return OK


@subcommand(_OWN)
def client_getname(call: Connection) -> bytes | None:
    """Give the connection's name."""
    return call.name or None


@subcommand(_OWN, tips=_EVERYWHERE, syntax="<LIB-NAME libname | LIB-VER libver>")
def client_setinfo(call: Connection, attribute: bytes, value: bytes) -> Reply:
    """Record the name or the version of the client's library."""
    match attribute.lower():
        case b"lib-name":
            call.library_name = checked_label(value, text(attribute))
        case b"lib-ver":
            call.library_version = checked_label(value, text(attribute))
        case _:
            raise CommandError(f"ERR Unrecognized option '{text(attribute)}'")
    return OK


@subcommand(_OWN, tips="nondeterministic_output")
def client_info(call: Connection) -> Reply:
    """Describe the connection."""
    return Reply.verbatim(f"{describe(call)}\n")


@subcommand(
    _ADMIN,
    tips="nondeterministic_output",
    syntax="[TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [ID client-id [client-id ...]]",
)
def client_list(call: Connection, *words: bytes) -> Reply:
    """Describe the connections, one on each line."""
    connections = call.engine.connections
    if not words:
        chosen = list(connections.values())
    elif len(words) == 2 and words[0].lower() == b"type":
        chosen = list(filter(_of_kind(words[1]), connections.values()))
    elif len(words) > 1 and words[0].lower() == b"id":
        chosen = [connections[id_] for id_ in map(_to_listed_id, words[1:]) if id_ in connections]
    else:
        raise CommandError(SYNTAX)
    return Reply.verbatim("".join(f"{describe(connection)}\n" for connection in chosen))


@subcommand(
    _ADMIN,
    arity=-3,
    syntax="<ip:port | [ID client-id] [TYPE <NORMAL | MASTER | SLAVE | REPLICA | PUBSUB>] "
    "[USER username] [ADDR ip:port] [LADDR ip:port] [SKIPME <YES | NO>] [MAXAGE maxage]>",
)
def client_kill(call: Connection, *words: bytes) -> Value:
    """Close the connection at an address, or all those that pass some filters."""
    by_address = len(words) == 1
    filters = _kill_filters(call, (b"addr", words[0], b"skipme", b"no") if by_address else words)
    doomed = [c for c in call.engine.connections.values() if all(f(c) for f in filters)]
    for connection in doomed:
        connection.dismiss(by=call)
    if by_address and not doomed:
        raise CommandError("ERR No such client")
    return OK if by_address else len(doomed)


def _kill_filters(call: Connection, words: tuple[bytes, ...]) -> list[_Filter]:
    filters: dict[bytes, _Filter] = {b"skipme": lambda other: other is not call}
    for name, value in _pairs(words):
        filters[name] = _kill_filter(call, name, value)
    return list(filters.values())


def _pairs(words: tuple[bytes, ...]) -> Iterator[tuple[bytes, bytes]]:
    yield from zip(map(bytes.lower, words[::2]), words[1::2], strict=False)
    if len(words) % 2:
        raise CommandError(SYNTAX)


def _kill_filter(call: Connection, name: bytes, value: bytes) -> _Filter:
    match name:
        case b"id":
            id_ = _to_killed_id(value)
            return lambda other: other.id == id_
        case b"maxage":
            age = _to_age(value)
            return lambda other: age_seconds(other) >= age
        case b"type":
            return _of_kind(value)
        case b"user":
            if value not in call.engine.part(Access).users:
                raise CommandError(f"ERR No such user '{text(value)}'")
            return lambda other: (user := USER.of(other)) is not None and user.name == value
        case b"addr":
            return lambda other: other.address == text(value)
        case b"laddr":
            return lambda other: other.local_address == text(value)
        case b"skipme":
            spares_caller = _to_yes_or_no(value) == "yes"
            return lambda other: not (spares_caller and other is call)
    raise CommandError(SYNTAX)


def _of_kind(word: bytes) -> _Filter:
    kind = "replica" if word.lower() == b"slave" else text(word.lower())
    if kind not in ("normal", "pubsub", "replica", "master"):
        raise CommandError(f"ERR Unknown client type '{text(word)}'")
    return lambda other: other.kind == kind


@subcommand(_ADMIN, surplus=str(unknown_subcommand("client", b"unblock")))
def client_unblock(call: Connection, client_id: bytes, reason: _Reason = "timeout") -> bool:
    """End another connection's wait, as a time-out or with an error."""
    other = call.engine.connections.get(to_int(client_id))
    wait = WAIT.of(other) if other else None
    if wait is None or isinstance(wait, Postponed):
        return False
    if reason == "error":
        wait.fail("UNBLOCKED client unblocked via CLIENT UNBLOCK")
    else:
        wait.time_out()
    return True


@subcommand(_OWN)
def client_reply(call: Connection, mode: Literal["on", "off", "skip"]) -> Reply:
    """Drop the replies to every command from now on, or to the next, or to none."""
    # The count takes in this command's own reply.
    skipped = {"on": 0, "off": _FOR_EVER, "skip": max(call.replies_to_skip, 2)}
    call.replies_to_skip = skipped[mode]
    return OK


@subcommand(_ADMIN)
def client_no_evict(call: Connection, enabled: Literal["on", "off"]) -> Reply:
    """Spare the connection when clients' buffers together pass their limit."""
    call.no_evict = enabled == "on"
    return OK


@subcommand("noscript loading stale")
def client_no_touch(call: Connection, enabled: Literal["on", "off"]) -> Reply:
    """Keep the connection's commands from counting as uses of their keys."""
    call.no_touch = enabled == "on"
    return OK


@subcommand(
    _ADMIN, syntax="timeout [WRITE | ALL]", surplus=str(unknown_subcommand("client", b"pause"))
)
def client_pause(call: Connection, timeout: bytes, mode: bytes = b"all") -> Reply:
    """Hold back all commands, or those that write, for some milliseconds."""
    writes_only = _to_pause_mode(mode) == "write"
    milliseconds = _to_milliseconds(timeout)
    if milliseconds > INT_MAX - call.engine.keyspace.now:
        raise CommandError("ERR timeout is out of range")
    call.engine.part(Pauses).pause("client_pause", milliseconds / 1000, writes_only=writes_only)
    return OK


@subcommand(_ADMIN)
def client_unpause(call: Connection) -> Reply:
    """End what CLIENT PAUSE began."""
    call.engine.part(Pauses).resume("client_pause")
    return OK
