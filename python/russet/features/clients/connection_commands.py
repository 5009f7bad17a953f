"""Commands on the connection itself."""

from collections import deque
from typing import Annotated

from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.redis_modules import describe_modules
from russet.declare.replies import OK, CommandError, Reply, Value, text, wrong_arity
from russet.features.acl.access import Access
from russet.features.acl.user import DEFAULT_NAME
from russet.features.clients.commands import checked_label
from russet.kernel.engine import Connection
from russet.kernel.info import REDIS_VERSION

command = Family("connection", "@connection")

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
    if call.is_subscriber and call.protocol == 2:
        return b"pong", message or b""
    return _PONG if message is None else message


@command("loading stale fast")
def echo(call: Connection, message: bytes) -> bytes:
    """Answer with the message."""
    return message


@command(f"{_ALWAYS} never_queued", syntax="")
def quit_(call: Connection, *ignored: bytes) -> Reply:
    """Close the connection."""
    call.close()
    return OK


@command(f"{_ALWAYS} never_queued")
def reset(call: Connection) -> Reply:
    """Return the connection to the state of a new one."""
    call.reset()
    return Reply.status("RESET")


@command(_ALWAYS, syntax="[username] password")
def auth(call: Connection, first: bytes, second: bytes | None = None) -> Reply:
    """Sign in as a user, or with a password alone as the default one."""
    access = call.engine.part(Access)
    if second is None and not access.default_needs_password:
        raise CommandError(
            "ERR AUTH <password> called without any password configured for the default user. "
            "Are you sure your configuration is correct?"
        )
    name, password = (DEFAULT_NAME, first) if second is None else (first, second)
    if name == b"internal connection":
        access.sign_in_node(call, password)
    else:
        access.authenticate(call, name, password, by=b"AUTH")
    return OK


@command(_ALWAYS, syntax="[protover [AUTH username password] [SETNAME clientname]]")
def hello(call: Connection, protover: _Protocol | None = None, *words: bytes) -> Value:
    """Choose the protocol, and describe the server."""
    name, credentials = call.name, None
    options = deque(words)
    while options:
        match options.popleft():
            case word if word.lower() == b"auth" and len(options) > 1:
                credentials = options.popleft(), options.popleft()
            case word if word.lower() == b"setname" and options:
                name = checked_label(options.popleft())
            case word:
                raise CommandError(f"ERR Syntax error in HELLO option '{text(word)}'")
    if credentials:
        call.engine.part(Access).authenticate(call, *credentials, by=b"HELLO")
    if not call.authenticated:
        raise CommandError(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the "
            "HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and "
            "select the RESP protocol version at the same time"
        )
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
        "modules": [] if engine.mode == "sentinel" else describe_modules(engine.catalog),
    }
