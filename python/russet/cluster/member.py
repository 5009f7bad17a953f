"""An engine as a node of a cluster: it feeds the state machine, and does what that asks."""

import logging
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from random import Random
from typing import Protocol

from russet._core import monotonic
from russet.cluster import settings
from russet.cluster.migrator import Migrator
from russet.cluster.node_access import CALLER, sign_in_node
from russet.cluster.protocol import actions, nodes_file
from russet.cluster.protocol.machine import Machine, lone_topology
from russet.cluster.protocol.node import BusLink
from russet.cluster.protocol.slots import to_bitmap
from russet.cluster.protocol.topology import Topology
from russet.cluster.routing import Router
from russet.cluster.shard_data import ShardData
from russet.cluster.stray_keys import StrayKeys
from russet.configuration.reading import located
from russet.declare.contributions import Fields, Phase, on_start
from russet.declare.flags import Flag
from russet.declare.replies import CommandError
from russet.declare.settings import ConfigError
from russet.features.acl.access import Access
from russet.features.blocking.pause import Pauses
from russet.features.pubsub.channels import PubSub
from russet.kernel.atomic_file import replace_file
from russet.kernel.engine import Connection, Engine, Part, Shutdown
from russet.kernel.hooks import Gate, Stage
from russet.kernel.keyspace_settings import DATABASES
from russet.persistence.errors import explained
from russet.persistence.locks import WriterLock
from russet.persistence.migration import Migrations

log = logging.getLogger("russet")


class Transport(Protocol):
    def perform(self, action: actions.BusAction) -> None: ...

    def unsent(self, link: BusLink) -> int: ...


class Member(Part):
    """An engine has this part only in cluster mode."""

    transport: Transport
    """Set before the first tick, and so before there is any link."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.bus_port = settings.bus_port(engine.settings)
        if (path := located(engine.settings, settings.CONFIG_FILE)) is None:
            raise ConfigError("cluster-config-file cannot be empty")
        self._path = path
        self._lock = WriterLock(path.resolve(), "another dir or cluster-config-file")
        self._save_error: OSError | None = None
        random, config = Random(), settings.protocol_config(engine.settings, self.bus_port)
        try:
            topology = _read(path, engine.settings[settings.TLS]) or lone_topology(random)
        except BaseException:
            self._lock.release()
            raise
        self.strays = StrayKeys(engine, topology)
        self.data = ShardData(engine, topology.myself.shard, self.strays)
        self.machine = Machine(topology, config, self.data, random, _now())
        self.topology, self.context = topology, self.machine.context
        self.router = Router(engine, self.context)
        self.context.secret = os.urandom(20).hex()
        self._migrator = Migrator(engine, self.machine, self.acting, self.strays)
        self.importer, self.exporter = self._migrator.importer, self._migrator.exporter
        self._actions = deque[actions.Action]()
        self.overflowed_links = 0
        self._before_a_write = Gate(Stage.PROTECTED, Flag.WRITE, lambda _: self._save_now())

    @contextmanager
    def acting(self) -> Iterator[Machine]:
        """Give the machine some input, and then do what it asks. The engine must be held."""
        self.machine.set_time(_now(), time.time_ns() // 1_000_000)
        try:
            yield self.machine
        finally:
            # An action may lead to more input, whose actions must not overtake the rest.
            self._actions += self.machine.take_actions()
            while self._actions:
                self._perform(self._actions.popleft())

    @contextmanager
    def answering(self) -> Iterator[Machine]:
        """As `acting`, while the data is being loaded or a script is in the middle of it.

        Whatever would touch the data waits for the next `acting`.
        """
        self.machine.set_time(_now(), time.time_ns() // 1_000_000)
        self.context.is_occupied = True
        try:
            yield self.machine
        finally:
            for action in self.machine.take_actions():
                if isinstance(action, actions.Deliver):
                    if not self.data.is_loading:
                        self._perform(action)
                elif isinstance(action, actions.BusAction | actions.Save):
                    self._perform(action)
                else:
                    self._actions.append(action)
            self.context.is_occupied = False
            if self._actions and not self.data.is_loading:
                self.engine.timers.post(self._save_now)

    def stepping(self) -> AbstractContextManager[Machine]:
        """As `acting`, for a caller that does not hold the engine."""
        return self.engine.working_within(self.acting())

    @contextmanager
    def changing(self) -> Iterator[Machine]:
        """As `acting`, for a command, which fails if its change is not on the disk."""
        with self.acting() as machine:
            yield machine
            self.topology.touch()
            machine.save_next()
        if error := self._save_error:
            raise CommandError(f"ERR error saving the cluster node config: {error.strerror}")

    def save_soon(self) -> None:
        """After a change of which a pipeline may hold thousands.

        Routing follows at once. The file is written once for them all, when the turn is over or
        before the next write to the data, whichever is first.
        """
        self.topology.touch()
        self._reroute()
        if self._before_a_write not in self.engine.gates.attached:
            self.engine.gates.set(self._before_a_write, True)
            self.engine.timers.post(self._save_now)

    def tick(self) -> None:
        if self._save_error:
            self.machine.save_next()

    def reset_connection(self, connection: Connection) -> None:
        self.router.set_asking(connection, False)

    def release_connection(self, connection: Connection) -> None:
        self.exporter.release(connection)
        self.importer.release(connection)

    def describe(self, connection: Connection) -> Fields:
        if self.importer.is_runner(connection):
            return {"flags": "oI"}
        if CALLER.of(connection):
            return {"flags": "gI" if connection.peer else "I"}
        return {}

    def reset_stats(self) -> None:
        self.context.sent.clear()
        self.machine.received.clear()
        self.overflowed_links = 0

    def prepare_shutdown(self, shutdown: Shutdown) -> None:
        self.machine.slot_migrations.cancel("server shutdown")
        self.machine.save_next()
        self._save_now()

    def close(self) -> None:
        self._lock.release()

    def join_engine(self) -> None:
        """Before the data is loaded."""
        engine = self.engine
        engine.mode, engine.settings[DATABASES] = "cluster", 1
        del engine.databases[1:]
        engine.part(Migrations).restore_command = b"RESTORE-ASKING"
        engine.part(PubSub).on_publish.append(self._pass_on)
        engine.part(Access).sign_in_node = partial(sign_in_node, self.context)
        engine.settings.watch(self._follow_settings, *settings.OF_PROTOCOL)
        self._save_now()  # A replica that knows it is one keeps its place in its master's stream.
        log.info("This is the cluster's node %s", self.topology.myself.id)

    def take_up_data(self) -> None:
        """After the data is loaded. Keys of other masters' slots are what a migration has left."""
        topology, (db, *others) = self.topology, self.engine.keyspace.databases()
        if any(len(other) for other in others):
            raise ConfigError("a cluster has only database 0, but the data has keys in others")
        strays = 0 if topology.myself.is_replica else self.strays.occupied_slots() & ~topology.kept
        if removed := db.trim(to_bitmap(strays & topology.assigned), None):
            log.warning("Removed %d keys of slots that belong to other masters", removed)
        with self.acting():
            if unowned := strays & ~topology.assigned:
                log.warning("Taking %d slots that have keys but no owner", unowned.bit_count())
                topology.assign(unowned, topology.myself)
        self.strays.refresh()
        if self._save_error:
            raise ConfigError(f"cannot write {self._path}: {self._save_error.strerror}")

    def _save_now(self) -> None:
        self.engine.gates.set(self._before_a_write, False)
        with self.acting():
            pass

    def _follow_settings(self) -> None:
        with self.acting() as machine:
            machine.configure(settings.protocol_config(self.engine.settings, self.bus_port))

    def _pass_on(self, call: Connection, channel: bytes, message: bytes, is_sharded: bool) -> None:
        if not call.replaying:
            # An overdue script must not act on what the bus has said since it began.
            step = self.answering if self._actions and self.engine.is_nested else self.acting
            with step() as machine:
                machine.publish(channel, message, is_sharded=is_sharded)

    def _perform(self, action: actions.Action) -> None:
        engine = self.engine
        match action:
            case actions.Send() if self._save_error:
                pass  # A vote that a restart could forget must not leave. So it falls silent.
            case actions.Send() | actions.Dial() | actions.HangUp():
                self.transport.perform(action)
            case actions.Deliver(channel, message, is_sharded):
                pubsub = engine.part(PubSub)
                (pubsub.publish_to_shard if is_sharded else pubsub.publish)(channel, message)
            case actions.Save():
                self._save()
            case actions.Reroute():
                self._reroute()
            case actions.Follow(master, shard):
                self.data.follow(master, shard)
            case actions.PauseWrites(True):
                engine.part(Pauses).pause("failover_in_progress", None)
            case actions.PauseWrites():
                engine.part(Pauses).resume("failover_in_progress")
            case actions.DropKeys(slots):
                self.strays.drop(slots)
            case _:
                self._migrator.perform(action)

    def _reroute(self) -> None:
        self.strays.refresh()
        self.router.refresh()

    def _save(self) -> None:
        content = nodes_file.render(self.context, self.engine.settings[settings.TLS])
        try:
            replace_file(self._lock.data, content.encode())
        except OSError as error:
            if not self._save_error:
                log.error("Cannot write %s, so no packet is sent: %s", self._path, error.strerror)
            self._save_error = error
        else:
            self._save_error = None


def member_of(call: Connection) -> Member:
    if member := call.engine.existing(Member):
        return member
    raise CommandError("ERR This instance has cluster support disabled")


def _now() -> int:
    return int(monotonic() * 1000) + 1


def _read(path: Path, bus_uses_tls: bool) -> Topology | None:
    with explained("read", path):
        text = path.read_text("utf-8-sig", errors="replace") if path.exists() else ""
    try:
        return nodes_file.parse(text, bus_uses_tls, _now()) if text.strip() else None
    except ValueError as error:
        raise ConfigError(f"{path}, {error}") from None


@on_start(Phase.CONFIGURE, when="cluster-enabled")
def _join(engine: Engine) -> None:
    if engine.settings[settings.ENABLED]:
        if engine.settings.sentinel:
            log.warning("A Sentinel holds no data, so cluster-enabled has no effect")
            return
        if engine.role == "replica":
            raise ConfigError("replicaof is not allowed in cluster mode: use CLUSTER REPLICATE")
        with engine.working():
            engine.part(Member).join_engine()


@on_start(Phase.LOAD, when="cluster-enabled")
def _take_up_data(engine: Engine) -> None:
    if member := engine.existing(Member):
        with engine.working():
            member.take_up_data()
