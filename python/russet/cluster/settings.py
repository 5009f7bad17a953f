"""The settings of a cluster's node."""

import math
import re
from dataclasses import dataclass

from russet.cluster.protocol.context import Config
from russet.cluster.protocol.nodes_file import BUS_PORT_OFFSET
from russet.cluster.protocol.packets import HOST, NODE_NAME, Place
from russet.declare.setting_types import Boolean, Choice, Integer, Size, Text
from russet.declare.settings import ConfigError, Setting, Settings
from russet.features.clients.limits import OUTPUT_LIMITS
from russet.features.network.settings import PORT, TLS_PORT
from russet.replication.settings import PING_PERIOD, TIMEOUT

_PORT, _COUNT = Integer(0, 65535), Integer(0, 2**31 - 1)
_NOT_A_HOSTNAME = "Hostnames may only contain alphanumeric characters, hyphens or dots"


@dataclass(frozen=True)
class _Name(Text):
    what: str
    limit: int
    form: re.Pattern[str]
    complaint: str

    def parse(self, text: str) -> str:
        if len(text) >= self.limit:
            raise ValueError(f"{self.what} must be less than {self.limit} characters")
        if not self.form.fullmatch(text):
            raise ValueError(self.complaint)
        return text


ENABLED = Setting(
    "cluster-enabled", Boolean(), False, "Be a node of a cluster.", immutable=True, server_only=True
)
CONFIG_FILE = Setting(
    "cluster-config-file",
    Text(),
    "nodes.conf",
    "Where the node keeps its view of the cluster.",
    immutable=True,
)
BUS_PORT = Setting(
    "cluster-port", _PORT, 0, "The port of the bus; 0 for the clients' plus 10,000.", immutable=True
)
TLS = Setting("tls-cluster", Boolean(), False, "Use TLS on the bus and for MIGRATE.")
NODE_TIMEOUT = Setting(
    "cluster-node-timeout", Integer(), 15000, "Milliseconds of silence that make a node suspect."
)
SEND_BUFFER_LIMIT = Setting(
    "cluster-link-sendbuf-limit", Size(), 0, "Unsent bytes that close a bus link; 0 for no limit."
)
BAN_SECONDS = Setting(
    "cluster-blacklist-ttl", Integer(), 60, "Seconds that a forgotten node stays out.", hidden=True
)

REQUIRE_FULL_COVERAGE = Setting(
    "cluster-require-full-coverage", Boolean(), True, "Serve no slot unless all are served."
)
ALLOW_READS_WHEN_DOWN = Setting(
    "cluster-allow-reads-when-down", Boolean(), False, "Answer reads while the cluster is down."
)
ALLOW_SHARD_CHANNELS_WHEN_DOWN = Setting(
    "cluster-allow-pubsubshard-when-down",
    Boolean(),
    True,
    "Serve shard channels while the cluster is down.",
)

NO_FAILOVER = Setting(
    "cluster-replica-no-failover",
    Boolean(),
    False,
    "As a replica, take over only when told to.",
    aliases=("cluster-slave-no-failover",),
)
VALIDITY_FACTOR = Setting(
    "cluster-replica-validity-factor",
    _COUNT,
    10,
    "Node time-outs without its master after which a replica is too stale; 0 for never.",
    aliases=("cluster-slave-validity-factor",),
)
ALLOW_REPLICA_MIGRATION = Setting(
    "cluster-allow-replica-migration",
    Boolean(),
    True,
    "Let a spare replica, or a master that has lost its slots, follow another master.",
)
MIGRATION_BARRIER = Setting(
    "cluster-migration-barrier", _COUNT, 1, "The replicas that must stay when one moves away."
)

ANNOUNCE_IP = Setting(
    "cluster-announce-ip",
    _Name("Hostnames for cluster-announce-ip", 46, HOST, _NOT_A_HOSTNAME),
    "",
    "The address that others should use for this node.",
)
ANNOUNCE_PORT = Setting("cluster-announce-port", _PORT, 0, "The port that clients should use.")
ANNOUNCE_TLS_PORT = Setting(
    "cluster-announce-tls-port", _PORT, 0, "The port that TLS clients should use."
)
ANNOUNCE_BUS_PORT = Setting(
    "cluster-announce-bus-port", _PORT, 0, "The port that other nodes should use."
)
ANNOUNCE_HOSTNAME = Setting(
    "cluster-announce-hostname",
    _Name("Hostnames", 256, re.compile(r"[0-9A-Za-z.-]*"), _NOT_A_HOSTNAME),
    "",
    "The hostname that clients are told.",
)
ANNOUNCE_NAME = Setting(
    "cluster-announce-human-nodename",
    _Name("Node names", 256, NODE_NAME, "Announced human node name contained invalid character"),
    "",
    "A name for this node in logs.",
)
ENDPOINT_TYPE = Setting(
    "cluster-preferred-endpoint-type",
    Choice("ip", "hostname", "unknown-endpoint"),
    "ip",
    "How redirections and CLUSTER SLOTS name a node.",
)

HANDOFF_LAG = Setting(
    "cluster-slot-migration-handoff-max-lag-bytes",
    Size(),
    1 << 20,
    "How far behind the destination of a migration may be when the source pauses its writes.",
)
WRITE_PAUSE_TIMEOUT = Setting(
    "cluster-slot-migration-write-pause-timeout",
    Integer(),
    10000,
    "Milliseconds for which the source waits, with writes paused, for the destination's claim.",
)
DRAIN_TIMEOUT = Setting(
    "cluster-slot-migration-sync-buffer-drain-timeout",
    Integer(),
    60000,
    "The least milliseconds that the destination of a migration gets to catch up.",
    hidden=True,
)
ARCHIVED_TASKS = Setting(
    "cluster-slot-migration-max-archived-tasks",
    Integer(1, 2**31 - 1),
    32,
    "How many ended migrations CLUSTER MIGRATION STATUS lists.",
    hidden=True,
)
IMPORT_BUFFER_LIMIT = Setting(
    "replica-full-sync-buffer-limit",
    Size(),
    0,
    "The most bytes of writes that an import of slots holds back; 0 for replicas' output limit.",
)

OF_PROTOCOL = (
    *(PORT, TLS_PORT, TLS, NODE_TIMEOUT, BAN_SECONDS, REQUIRE_FULL_COVERAGE, NO_FAILOVER),
    *(VALIDITY_FACTOR, PING_PERIOD, ALLOW_REPLICA_MIGRATION, MIGRATION_BARRIER, ANNOUNCE_IP),
    *(ANNOUNCE_PORT, ANNOUNCE_TLS_PORT, ANNOUNCE_BUS_PORT, ANNOUNCE_HOSTNAME, ANNOUNCE_NAME),
    *(HANDOFF_LAG, WRITE_PAUSE_TIMEOUT, DRAIN_TIMEOUT, ARCHIVED_TASKS, IMPORT_BUFFER_LIMIT),
    *(TIMEOUT, OUTPUT_LIMITS),
)
"""Those that `protocol_config` reads."""


def bus_port(settings: Settings) -> int:
    of_clients = TLS_PORT if settings[TLS] else PORT
    if not settings[of_clients]:
        raise ConfigError(f"a cluster's node needs a {of_clients.name} other than 0")
    if (port := settings[BUS_PORT] or settings[of_clients] + BUS_PORT_OFFSET) > 65535:
        raise ConfigError(
            f"the cluster bus would be on port {port}: "
            f"set cluster-port, or a {of_clients.name} up to {65535 - BUS_PORT_OFFSET}"
        )
    return port


def protocol_config(settings: Settings, listening_on: int) -> Config:
    plain = settings[ANNOUNCE_PORT] or settings[PORT]
    secure = settings[ANNOUNCE_TLS_PORT] or settings[TLS_PORT]
    ports = (secure, plain) if settings[TLS] else (plain, secure)
    timeout, factor = settings[NODE_TIMEOUT], settings[VALIDITY_FACTOR]
    oldest = settings[PING_PERIOD] * 1000 + timeout * factor
    return Config(
        place=Place(settings[ANNOUNCE_IP], *ports, settings[ANNOUNCE_BUS_PORT] or listening_on),
        node_timeout=timeout,
        hostname=settings[ANNOUNCE_HOSTNAME],
        name=settings[ANNOUNCE_NAME],
        requires_full_coverage=settings[REQUIRE_FULL_COVERAGE],
        never_fails_over=settings[NO_FAILOVER],
        oldest_promotable_data=oldest if factor else math.inf,
        allows_replica_migration=settings[ALLOW_REPLICA_MIGRATION],
        migration_barrier=settings[MIGRATION_BARRIER],
        ban_length=settings[BAN_SECONDS] * 1000,
        handoff_lag=settings[HANDOFF_LAG],
        write_pause_limit=settings[WRITE_PAUSE_TIMEOUT],
        drain_limit=settings[DRAIN_TIMEOUT],
        silence_limit=settings[TIMEOUT] * 1000,
        buffer_limit=settings[IMPORT_BUFFER_LIMIT] or settings[OUTPUT_LIMITS]["slave"].hard,
        archive_size=settings[ARCHIVED_TASKS],
    )
