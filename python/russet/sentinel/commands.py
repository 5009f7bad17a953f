"""The commands that ask a Sentinel something, whether a client sends them or another Sentinel."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from russet._core import monotonic
from russet.declare.arguments import integer
from russet.declare.contributions import ONLY_METRICS, Fields, reports
from russet.declare.declaration import Family
from russet.declare.flags import Flag
from russet.declare.replies import NULL_ARRAY, CommandError, Reply, Value, text
from russet.kernel.engine import Connection, Engine, Request
from russet.kernel.hooks import Gate, Stage
from russet.sentinel.addresses import Address
from russet.sentinel.failover import CRASH_POINTS
from russet.sentinel.group import Group
from russet.sentinel.messages import HELLO_CHANNEL
from russet.sentinel.scripts import Job
from russet.sentinel.shell import Shell
from russet.sentinel.views import describe, info_age

TRAITS = "admin only_sentinel"

subcommand = Family("sentinel").container("sentinel", "Ask or instruct a Sentinel.", TRAITS)


@contextmanager
def named_group(call: Connection, name: bytes) -> Iterator[Group]:
    with call.engine.part(Shell).input() as sentinel:
        if (group := sentinel.groups.get(text(name))) is None:
            raise CommandError("ERR No such master with that name")
        yield group


@subcommand(TRAITS)
def sentinel_myid(call: Connection) -> str:
    """Give this Sentinel's ID."""
    return call.engine.part(Shell).sentinel.id


@subcommand(TRAITS)
def sentinel_masters(call: Connection) -> Value:
    """Describe every monitored master."""
    with call.engine.part(Shell).input() as sentinel:
        return [describe(group.master) for group in sentinel.groups.values()]


@subcommand(TRAITS)
def sentinel_master(call: Connection, name: bytes) -> Value:
    """Describe a master."""
    with named_group(call, name) as group:
        return describe(group.master)


@subcommand(TRAITS, name="slaves")
@subcommand(TRAITS)
def sentinel_replicas(call: Connection, name: bytes) -> Value:
    """Describe a master's replicas, except those with `replica-announced no`."""
    with named_group(call, name) as group:
        return [describe(replica) for replica in group.replicas if replica.following.is_announced]


@subcommand(TRAITS)
def sentinel_sentinels(call: Connection, name: bytes) -> Value:
    """Describe the other Sentinels that watch a master."""
    with named_group(call, name) as group:
        return [describe(peer) for peer in group.peers.values()]


@subcommand(TRAITS)
def sentinel_get_master_addr_by_name(call: Connection, name: bytes) -> Value:
    """Give the host and the port that take writes."""
    group = call.engine.part(Shell).sentinel.groups.get(text(name))
    return [str(part) for part in group.acting_master.announced] if group else NULL_ARRAY


@subcommand(TRAITS)
def sentinel_is_master_down_by_addr(
    call: Connection, ip: bytes, port: int, epoch: Annotated[int, integer(0)], runid: bytes
) -> Value:
    """Say whether a master seems down and, unless `runid` is `*`, vote for a leader."""
    shell, master, candidate = call.engine.part(Shell), Address(text(ip), port), text(runid)
    with shell.input() as sentinel:
        sentinel.consider(master, epoch, candidate)
    return sentinel.opinion(master, candidate)


@subcommand(TRAITS)
def sentinel_ckquorum(call: Connection, name: bytes) -> Reply:
    """Check that enough Sentinels are up to fail a master over."""
    with named_group(call, name) as group:
        is_reachable, verdict = _check_quorum(group)
    if not is_reachable:
        raise CommandError(verdict)
    return Reply.status(verdict)


def _check_quorum(group: Group) -> tuple[bool, str]:
    usable = _usable_sentinels(group)
    goals = {
        "the specified quorum for this master": group.options.quorum,
        "the majority and authorize a failover": group.majority,
    }
    if missed := [goal for goal, needed in goals.items() if usable < needed]:
        reasons = ". ".join(f"Not enough available Sentinels to reach {goal}" for goal in missed)
        return False, f"NOQUORUM {usable} usable Sentinels. {reasons}"
    return True, f"OK {usable} usable Sentinels. Quorum and failover authorization can be reached"


def _usable_sentinels(group: Group) -> int:
    return 1 + sum(not peer.is_down for peer in group.peers.values())


@subcommand(TRAITS, arity=-3)
def sentinel_info_cache(call: Connection, *names: bytes) -> Value:
    """Give the latest INFO of some masters and their replicas, each with its age."""
    reply: list[Value] = []
    with call.engine.part(Shell).input() as sentinel:
        for name in dict.fromkeys(map(text, names)):
            if group := sentinel.groups.get(name):
                nodes = (group.master, *group.replicas)
                reply += [name, [(info_age(node), node.info) for node in nodes]]
    return reply


@subcommand(TRAITS)
def sentinel_pending_scripts(call: Connection) -> Value:
    """Describe the scripts that are running, or waiting to."""
    return [_describe_job(job) for job in call.engine.part(Shell).scripts.jobs]


def _describe_job(job: Job) -> Value:
    elapsed = int((monotonic() - job.starts_at) * 1000)
    return {
        "argv": job.words,
        "flags": "running" if job.pid else "scheduled",
        "pid": str(job.pid),
        **({"run-time": str(elapsed)} if job.pid else {"run-delay": str(max(-elapsed, 0))}),
        "retry-num": str(job.tries),
    }


def _answer_as_sentinel(request: Request) -> Value:
    """Two commands of a server mean something else to a Sentinel."""
    shell = request.connection.engine.part(Shell)
    if request.command.name == "role":
        return ["sentinel", list(shell.sentinel.groups)]
    if request.command.name != "publish":
        return None
    if text(request.argv[1]) != HELLO_CHANNEL:
        raise CommandError("ERR Only HELLO messages are accepted by Sentinel instances.")
    with shell.input() as sentinel:
        sentinel.hear(text(request.argv[2]))
    return 1


GATE = Gate(Stage.STAND_IN, Flag.FAST, _answer_as_sentinel)


@reports("sentinel", when="sentinel")
def _fields(engine: Engine) -> Fields:
    shell = engine.part(Shell)
    sentinel, jobs = shell.sentinel, shell.scripts.jobs
    tilted_for = -1 if sentinel.tilted_at is None else (sentinel.now - sentinel.tilted_at) // 1000
    crash_flags = sum(1 << CRASH_POINTS.index(point) for point in sentinel.crash_points)
    return {
        "sentinel_masters": len(sentinel.groups),
        "sentinel_tilt": sentinel.is_tilted,
        "sentinel_tilt_since_seconds": tilted_for,
        "sentinel_total_tilt": sentinel.tilts,
        "sentinel_running_scripts": sum(job.pid != 0 for job in jobs),
        "sentinel_scripts_queue_length": len(jobs),
        "sentinel_simulate_failure_flags": crash_flags,
        **{f"master{at}": _summary(group) for at, group in enumerate(sentinel.groups.values())},
    }


@reports(ONLY_METRICS, when="sentinel")
def _masters_in_full(engine: Engine) -> Fields:
    shell = engine.existing(Shell)
    return {
        f"master{at}": {
            **describe(group.master),
            **_summary(group),
            "ckquorum": _check_quorum(group),
            "ok_sentinels": _usable_sentinels(group),
            "ok_slaves": sum(not replica.is_down for replica in group.replicas),
        }
        for at, group in enumerate(shell.sentinel.groups.values() if shell else ())
    }


def _summary(group: Group) -> Fields:
    is_agreed, (host, port) = group.election.odown_since is not None, group.master.announced
    return {
        "name": group.name,
        "status": "odown" if is_agreed else "sdown" if group.master.is_down else "ok",
        "address": f"{host}:{port}",
        "slaves": len(group.replicas),
        "sentinels": len(group.peers) + 1,
    }
