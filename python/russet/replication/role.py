"""Whether an engine is a master or a replica, and all that follows from that."""

import logging
from collections.abc import Callable

from russet.declare.contributions import Phase, on_start
from russet.declare.flags import Flag
from russet.declare.replies import CommandError
from russet.declare.settings import ConfigError
from russet.features.blocking.pause import Postponed
from russet.features.blocking.waits import all_waits
from russet.kernel.engine import Connection, Engine, Part, Request
from russet.kernel.hooks import Gate, Stage
from russet.persistence.data import Persistence
from russet.replication import settings as setting
from russet.replication.feed import Feed
from russet.replication.link import MasterLink
from russet.replication.own_keys import OwnKeys
from russet.replication.position import LoggedPosition, Position
from russet.replication.settings import Address
from russet.replication.threads import Threads
from russet.replication.tls import client_context

log = logging.getLogger("russet")

_DEMOTED = (
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"
)


class Replication(Part):
    """Callers hold the engine. A `follow` before the data is loaded may spare a full sync."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.link: MasterLink | None = None
        """There while the engine is a replica."""
        self.on_change: list[Callable[[], object]] = []
        """Called when the role changes, and when the link comes up or goes down."""
        # Parts close in reverse: this one first, then the threads, and the log last.
        self._persistence = engine.part(Persistence)
        engine.part(Threads)
        self._feed = engine.part(Feed)
        self._logged = LoggedPosition(engine)
        self._persistence.saver.aux_fields = self._aux_fields
        self._persistence.on_annotation.append(self._logged.read_annotation)
        self._persistence.on_loaded.append(self._recall_position)
        policies = (setting.READ_ONLY, setting.SERVE_STALE_DATA, setting.IGNORE_MAXMEMORY)
        engine.settings.watch(self._apply, *policies)

    @property
    def master(self) -> Address | None:
        return self.link.address if self.link else None

    @property
    def offset(self) -> int:
        """How much of the stream a master has made, or a replica has run."""
        return self._feed.offset

    def follow(self, host: str, port: int) -> MasterLink:
        """Become a replica of a master. Until a sync with it has succeeded, the data stays."""
        address, former = Address(host, port), self.link
        if former and former.address == address:
            return former
        log.info("Following the master %s", address)
        link = self._replace_link(address)
        if not former:
            self._unblock_clients()
        return link

    def promote(self) -> None:
        """Become a master, from which the former master and its other replicas can resume."""
        if not self.link:
            return
        link, self.link = self.link, None
        link.stop()
        history = self._feed.history
        if history.backlog:
            self._feed.recorder.flush()
            history.branch()
            self._feed.recorder.start()
        self._feed.drop_replicas()
        self.engine.part(OwnKeys).clear()
        self._apply()
        log.info("This is a master now, with the replication ID %s", history.id)

    def forget_history(self) -> None:
        """The data has been changed outside the stream, so the next sync must be a full one."""
        self._feed.forget_history()
        if self.link:
            self.link.disconnect()

    def rest(self) -> None:
        if former := self.link:
            self._replace_link(former.address).on_handover = former.on_handover
        self._feed.drop_replicas()
        self.engine.part(Threads).join()

    def descriptors(self) -> list[int]:
        return [self.link.channel.socket.fileno()] if self.link and self.link.channel else []

    def release_connection(self, connection: Connection) -> None:
        if self.link and connection is self.link.connection:
            self.link.disconnect()

    def close(self) -> None:
        if self.link:
            self.link.stop()
        if self._persistence.is_open and (position := self._position()):
            self._logged.write(position)

    def _replace_link(self, address: Address) -> MasterLink:
        former, link = self.link, MasterLink(self.engine, address, self._apply)
        self.link = link
        if former:
            former.stop()
            link.changed_at = former.changed_at
        self._apply()
        # Not before the data is loaded, nor before a transaction's writes are in the stream.
        self.engine.timers.post(lambda: self._start(link))
        return link

    def _start(self, link: MasterLink) -> None:
        if link is self.link:
            self._feed.recorder.stop()
            link.start()

    def _apply(self) -> None:
        engine, settings, link = self.engine, self.engine.settings, self.link
        is_replica = link is not None
        is_stale = link is not None and not link.is_up
        engine.role = "replica" if is_replica else "master"
        engine.expiry_holds.set("replica", is_replica)
        engine.eviction_holds.set("replica", is_replica and settings[setting.IGNORE_MAXMEMORY])
        engine.gates.set(_READ_ONLY_GATE, is_replica and settings[setting.READ_ONLY])
        engine.gates.set(_STALE_GATE, is_stale and not settings[setting.SERVE_STALE_DATA])
        if is_replica or engine.existing(OwnKeys):
            engine.part(OwnKeys).watch_writes(is_replica and not settings[setting.READ_ONLY])
        self._persistence.keeps_expired = is_replica
        words = tuple(map(str, self.master or ()))
        if engine.mode != "cluster" and words != settings[setting.REPLICAOF]:
            settings.record(setting.REPLICAOF, words)
        for notice in self.on_change:
            notice()

    def _unblock_clients(self) -> None:
        for wait in all_waits(self.engine):
            if not isinstance(wait, Postponed):
                wait.fail(_DEMOTED)
                wait.connection.close()

    def _position(self) -> Position | None:
        if not self._feed.history.backlog:
            return None
        self._feed.recorder.flush()
        self.engine.keyspace.forget_selection()  # A master does not know what it last selected.
        return Position.of(self._feed.history)

    def _aux_fields(self) -> dict[str, object]:
        # Within a transaction, the data is ahead of the offset.
        position = None if self.engine.is_nested else self._position()
        return position.as_aux() if position else {}

    def _recall_position(self) -> None:
        loaded, engine = self._persistence.loaded, self.engine
        position = Position.from_aux(loaded.aux) if loaded else self._logged.found()
        if self.link and position and position.db < len(engine.databases):
            self._feed.history.restart(*position, engine.settings[setting.BACKLOG_SIZE])


def _refuse_write(request: Request) -> None:
    link = request.connection.engine.part(Replication).link
    if link and link.on_handover:
        return  # The FAILOVER may yet fail, and its pause holds the write until that is known.
    raise CommandError("READONLY You can't write against a read only replica.")


def _refuse_stale(request: Request) -> None:
    if not request.flags & Flag.STALE:
        raise CommandError(
            "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."
        )


_READ_ONLY_GATE = Gate(Stage.READ_ONLY, Flag.WRITE, _refuse_write)
_STALE_GATE = Gate(Stage.STALE, Flag.ANY, _refuse_stale)


@on_start(Phase.CONFIGURE, when="replicaof")
def _follow_as_configured(engine: Engine) -> None:
    settings = engine.settings
    if not (words := settings[setting.REPLICAOF]):
        return
    if settings.sentinel:
        log.warning("A Sentinel holds no data, so replicaof has no effect")
        return
    if engine.mode == "cluster":
        raise ConfigError("replicaof is not allowed with cluster-enabled")
    if settings[setting.TLS_REPLICATION]:
        client_context(settings)
    with engine.lock:
        engine.part(Replication).follow(words[0], int(words[1]))
