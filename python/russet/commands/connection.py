"""Commands on the connection itself."""

from russet.engine.connection import Connection
from russet.engine.declaration import Family
from russet.engine.replies import OK, Reply, Value, wrong_arity

command = Family("connection", "@connection")

_PONG = Reply.status("PONG")
_ALWAYS = "noscript loading stale fast no_auth allow_busy sentinel"


@command(
    "fast sentinel",
    tips="request_policy:all_shards response_policy:all_succeeded",
    surplus=str(wrong_arity("ping")),
)
def ping(call: Connection, message: bytes | None = None) -> Value:
    """Answer PONG, or the message."""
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


@command(_ALWAYS)
def hello(call: Connection, protover: int | None = None) -> Value:
    """Choose the protocol, and describe the server."""
    call.protocol = protover or call.protocol
    return {"server": "redis", "version": "8.0.0", "proto": call.protocol, "id": call.id}
