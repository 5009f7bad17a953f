"""Commands on the connection itself."""

from typing import Annotated

from russet.commands.client import checked_label
from russet.engine.arguments import integer
from russet.engine.connection import Connection
from russet.engine.declaration import Family
from russet.engine.replies import OK, CommandError, Reply, Value, text, wrong_arity

command = Family("connection", "@connection")

REDIS_VERSION = "8.0.0"
"""Clients choose their features by it."""

_Protocol = Annotated[
    int,
    integer(
        2,
        3,
        error="ERR Protocol version is not an integer or out of range",
        out_of_range="NOPROTO unsupported protocol version",
    ),
]
_PONG = Reply.status("PONG")
_ALWAYS = "noscript loading stale fast no_auth allow_busy sentinel"


@command(
    "fast sentinel",
    tips="request_policy:all_shards response_policy:all_succeeded",
    surplus=str(wrong_arity("ping")),
)
def ping(call: Connection, message: bytes | None = None) -> Value:
    """Answer PONG, or the message."""
    if call.subscriptions and call.protocol == 2:
        return b"pong", message or b""
    return _PONG if message is None else message


@command("loading stale fast")
def echo(call: Connection, message: bytes) -> bytes:
    """Answer with the message."""
    return message


@command(_ALWAYS, syntax="")
def quit_(call: Connection, *ignored: bytes) -> Reply:
    """Close the connection."""
    call.close()
    return OK


@command(_ALWAYS)
def reset(call: Connection) -> Reply:
    """Return the connection to the state of a new one."""
    call.reset()
    return Reply.status("RESET")


@command(_ALWAYS, syntax="[protover [AUTH username password] [SETNAME clientname]]")
def hello(call: Connection, protover: _Protocol | None = None, *words: bytes) -> Value:
    """Choose the protocol, and describe the server."""
    name = call.name
    options = list(words)
    while options:
        match options.pop(0):
            case word if word.lower() == b"setname" and options:
                name = checked_label(options.pop(0))
            case word:
                raise CommandError(f"ERR Syntax error in HELLO option '{text(word)}'")
    call.name = name
    call.protocol = protover or call.protocol
    engine = call.engine
    return {
        "server": "redis",
        "version": REDIS_VERSION,
        "proto": call.protocol,
        "id": call.id,
        "mode": engine.mode,
        **({} if engine.mode == "sentinel" else {"role": engine.role}),
        "modules": [],
    }
