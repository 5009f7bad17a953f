"""The commands with which an operator sets and reads a server's role."""

from russet.declare.arguments import integer
from russet.declare.contributions import debug_subcommand
from russet.declare.declaration import Family
from russet.declare.replies import OK, CommandError, Reply, Value, text
from russet.features.network.confinement import refuse_if_confined
from russet.kernel.engine import Connection
from russet.replication.failover import Failover
from russet.replication.feed import Feed
from russet.replication.role import Replication
from russet.replication.settings import is_host

command = Family("server")

_to_port = integer(0, 65535, error="ERR Invalid master port")
_REPLICAOF = "admin noscript stale no_async_loading"


@command(_REPLICAOF, syntax="host port | NO ONE")
@command(_REPLICAOF, syntax="host port | NO ONE", name="slaveof")
def replicaof(call: Connection, host: bytes, port: bytes) -> Reply:
    """Follow a master or, with NO ONE, become one."""
    engine = call.engine
    if engine.mode == "cluster":
        raise CommandError("ERR REPLICAOF not allowed in cluster mode.")
    if engine.part(Failover).is_running:
        raise CommandError("ERR REPLICAOF not allowed while failing over.")
    replication = engine.part(Replication)
    if (host.lower(), port.lower()) == (b"no", b"one"):
        replication.promote()
        return OK
    address = text(host), _to_port(port)
    if not is_host(address[0]):
        raise CommandError("ERR Invalid master host")
    if replication.master == address:
        return Reply.status("OK Already connected to specified master")
    refuse_if_confined(engine, *address)
    replication.follow(*address)
    return OK


@command("noscript loading stale fast sentinel @admin @dangerous")
def role(call: Connection) -> Value:
    """Give the role and the offset, with the replicas or the master."""
    replication = call.engine.part(Replication)
    if link := replication.link:
        return "slave", *link.address, link.state, replication.offset if link.is_up else -1
    replicas = [
        [str(word) for word in (*replica.address, max(replica.offset, 0))]
        for replica in call.engine.part(Feed).replicas.values()
        if replica.is_online
    ]
    return "master", replication.offset, replicas


@debug_subcommand
def debug_change_repl_id(call: Connection) -> Reply:
    """Take a new replication ID and forget the former, so that the next sync is a full one."""
    call.engine.part(Feed).history.rename()
    return OK
