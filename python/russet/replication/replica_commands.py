"""The commands that a replica and its master send each other."""

import re
from collections.abc import Sequence

from russet._core import parse_int
from russet.declare.arguments import integer, to_int
from russet.declare.declaration import Family
from russet.declare.replies import NO_REPLY, OK, SYNTAX, CommandError, Reply, text
from russet.features.acl.permissions import USER
from russet.kernel.engine import Connection
from russet.replication.failover import Failover
from russet.replication.feed import Feed
from russet.replication.replica import Greeting
from russet.replication.role import Replication
from russet.replication.settings import is_host
from russet.replication.waits import ReplicaWaits

command = Family("server")

_SYNC = "admin noscript no_async_loading no_multi"
_to_switch = integer(0, 1)


@command(_SYNC)
def sync(call: Connection) -> Reply:
    """Receive a snapshot, and then every write."""
    return _attach(call, None)


@command(_SYNC, syntax="replicationid offset [FAILOVER]")
def psync(call: Connection, replicationid: bytes, offset: bytes, *words: bytes) -> Reply:
    """Receive every write from an offset on or, if that is too far back, a snapshot first."""
    stream_id, engine = text(replicationid.lower()), call.engine
    wanted = stream_id, to_int(offset)
    if words and words[0].lower() == b"failover" and not call.peer:
        if engine.mode == "cluster":
            raise CommandError("ERR PSYNC FAILOVER is not allowed in cluster mode.")
        if engine.role == "master":
            raise CommandError("ERR PSYNC FAILOVER can't be sent to a master.")
        if stream_id != engine.part(Feed).history.id:
            raise CommandError("ERR PSYNC FAILOVER replid must match my replid.")
        engine.part(Replication).promote()
    return _attach(call, wanted)


def _attach(call: Connection, wanted: tuple[str, int] | None) -> Reply:
    if call.peer:
        return NO_REPLY
    engine = call.engine
    if engine.part(Failover).is_running:
        raise CommandError("NOMASTERLINK Can't SYNC while failing over")
    # A store's own backup is of what it holds, however old that is.
    is_own_backup = USER.of(call) is None and engine.part(Feed).wants_snapshot_alone(call)
    if (link := engine.part(Replication).link) and not (link.is_up or is_own_backup):
        raise CommandError("NOMASTERLINK Can't SYNC while not connected with my master")
    greeting = engine.part(Feed).greetings.get(call)
    if greeting and greeting.wants_stream and not greeting.wants_keys:
        raise CommandError("ERR Filtered replicas require rdb-only")
    engine.part(ReplicaWaits)  # WAITAOF and SHUTDOWN count replicas from now on.
    engine.part(Feed).attach(call, wanted)
    return NO_REPLY


@command("admin noscript loading stale allow_busy", syntax="[option value ...]")
def replconf(call: Connection, *words: bytes) -> Reply:
    """Describe a replica to its master, or ask for or give an acknowledgement."""
    if len(words) % 2:
        raise CommandError(SYNTAX)
    feed = call.engine.part(Feed)
    for at in range(0, len(words), 2):
        match words[at].lower():
            case b"ack":
                _acknowledge(call, words[at + 1 :])
                return NO_REPLY
            case b"getack":
                if link := call.engine.part(Replication).link:
                    link.acknowledgements.is_asked = True
                return NO_REPLY
        _describe(feed.greetings.setdefault(call, Greeting()), words[at], words[at + 1])
    return OK


def _acknowledge(call: Connection, words: Sequence[bytes]) -> None:
    has_durable = len(words) > 2 and words[1].lower() == b"fack"
    offset, durable = parse_int(words[0]), parse_int(words[2]) if has_durable else -1
    if offset is not None and durable is not None:
        call.engine.part(Feed).acknowledge(call, offset, durable)


def _describe(greeting: Greeting, option: bytes, value: bytes) -> None:
    match option.lower():
        case b"listening-port":
            greeting.port = to_int(value)
        case b"ip-address":
            if not is_host(text(value)):
                raise CommandError("ERR REPLCONF ip-address is not a host name or an address")
            greeting.host = text(value)
        case b"capa":
            greeting.capabilities |= {value.lower()} & {b"eof", b"psync2", b"newer-types"}
        case b"version":
            found = re.fullmatch(rb"([0-9]{1,3})\.[0-9]+\.[0-9]+", value)
            if not found:
                raise CommandError(f"ERR Unrecognized version format: {text(value[:128])}")
            greeting.names_version, greeting.is_valkey = True, int(found[1]) >= 9
        case b"rdb-only":
            greeting.wants_stream = not _to_switch(value)
        case b"rdb-filter-only":
            if unknown := [word for word in value.split() if word.lower() != b"functions"]:
                name = text(unknown[0][:128])
                raise CommandError(f"ERR Unsupported rdb-filter-only option: {name}")
            greeting.wants_keys, greeting.wants_functions = False, bool(value.split())
        case _:
            raise CommandError(f"ERR Unrecognized REPLCONF option: {text(option[:128])}")
