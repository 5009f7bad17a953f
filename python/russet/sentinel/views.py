"""Instances as SENTINEL MASTER, REPLICAS and SENTINELS describe them. Every value is text."""

from collections.abc import Iterator

from russet.sentinel.group import Group
from russet.sentinel.instances import Instance, Node, Peer
from russet.sentinel.messages import NOBODY
from russet.sentinel.options import SCRIPT_OPTIONS

Fields = Iterator[tuple[str, object]]


def describe(instance: Instance) -> dict[str, str]:
    return {name: str(value) for name, value in _fields(instance)}


def _fields(instance: Instance) -> Fields:
    now, group, link = instance.sentinel.now, instance.group, instance.link
    is_master = instance is group.master
    yield "name", instance.name
    yield from zip(("ip", "port"), instance.announced, strict=True)
    yield "runid", instance.run_id
    yield "flags", ",".join(flag for flag, is_set in _flags(instance) if is_set)
    yield "link-pending-commands", sum(batch.size for batch in link.pending)
    yield "link-refcount", link.users
    if is_master and group.failover:
        yield "failover-state", group.failover.state
    yield "last-ping-sent", link.silence
    yield "last-ok-ping-reply", now - link.well_at
    yield "last-ping-reply", now - link.answered_at
    if instance.down_since is not None:
        yield "s-down-time", now - instance.down_since
    if is_master and group.election.odown_since is not None:
        yield "o-down-time", now - group.election.odown_since
    yield "down-after-milliseconds", group.down_after
    if isinstance(instance, Node):
        yield "info-refresh", info_age(instance)
        yield "role-reported", instance.role
        yield "role-reported-time", now - instance.role_since
        yield from _master_fields(group) if is_master else _replica_fields(instance)
    elif isinstance(instance, Peer):
        yield "last-hello-message", now - instance.heard_at
        yield "voted-leader", "?" if instance.vote.leader == NOBODY else instance.vote.leader
        yield "voted-leader-epoch", instance.vote.epoch


def info_age(node: Node) -> int:
    return 0 if node.info is None else node.sentinel.now - node.reported_at


def _flags(instance: Instance) -> Fields:
    group, failover = instance.group, instance.group.failover
    is_master = instance is group.master
    yield "s_down", instance.is_down
    yield "o_down", is_master and group.election.odown_since is not None
    yield instance.kind, True
    yield "disconnected", not instance.is_connected
    if isinstance(instance, Peer):
        yield "master_down", instance.sees_master_down
    elif isinstance(instance, Node):
        if failover:
            yield "failover_in_progress", is_master
            yield "promoted", instance is failover.chosen
            yield f"reconf_{failover.progress.get(instance)}", instance in failover.progress
            yield "force_failover", is_master and failover.is_forced
        yield "script_kill_sent", instance.is_script_killed
        yield "master_reboot", instance.rebooted_at is not None


def _master_fields(group: Group) -> Fields:
    options = group.options
    yield "config-epoch", group.config_epoch
    yield "num-slaves", len(group.replicas)
    yield "num-other-sentinels", len(group.peers)
    for name in ("quorum", "failover-timeout", "parallel-syncs", *SCRIPT_OPTIONS):
        if value := options.get(name):
            yield name, value


def _replica_fields(replica: Node) -> Fields:
    following = replica.following
    yield "master-link-down-time", following.unlinked_for
    yield "master-link-status", "ok" if following.is_linked else "err"
    yield from zip(("master-host", "master-port"), following.master or ("?", 0), strict=True)
    yield "slave-priority", following.priority
    yield "slave-repl-offset", following.offset
    yield "replica-announced", int(following.is_announced)
