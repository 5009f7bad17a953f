"""The settings of replication that are simply read. Those that act are beside what they act on."""

from typing import NamedTuple

from russet.declare.setting_types import Boolean, Choice, Integer, Size, Text, Words
from russet.declare.settings import Setting

COUNT = Integer(0, 2**31 - 1)
_SECONDS = Integer(1, 2**31 - 1)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def is_host(word: str) -> bool:
    """Whether it can stand as one in INFO and in redis.conf."""
    return 0 < len(word) < 256 and word.isprintable() and not {" ", ","} & set(word)


class MasterWords(Words):
    """A host and a port, or nothing."""

    needs_a_word = True

    def parse(self, text: str) -> tuple[str, ...]:
        words = super().parse(text)
        if [word.lower() for word in words] in ([], ["no", "one"]):
            return ()
        if len(words) != 2 or not is_host(words[0]):
            raise ValueError("give the master as a host and a port, with a space between them")
        Integer(0, 65535).parse(words[1])
        return words


REPLICAOF = Setting(
    "replicaof",
    MasterWords(),
    (),
    "The host and port of the master to follow.",
    aliases=("slaveof",),
    immutable=True,
    to_lines=lambda words: [words] if words else [],
)
MASTERAUTH = Setting(
    "masterauth", Text(), "", "The master's password.", aliases=("primaryauth",), secret=True
)
MASTERUSER = Setting(
    "masteruser", Text(), "", "The user to be on the master.", aliases=("primaryuser",), secret=True
)
TLS_REPLICATION = Setting("tls-replication", Boolean(), False, "Connect to the master with TLS.")
TIMEOUT = Setting(
    "repl-timeout", _SECONDS, 60, "Seconds of silence after which either end drops a link."
)
PING_PERIOD = Setting(
    "repl-ping-replica-period",
    _SECONDS,
    10,
    "Seconds between a master's pings to its replicas.",
    aliases=("repl-ping-slave-period",),
)
BACKLOG_SIZE = Setting(
    "repl-backlog-size", Size(1), 1 << 20, "How much of the stream is kept for partial resyncs."
)
BACKLOG_TTL = Setting(
    "repl-backlog-ttl",
    Integer(),
    3600,
    "Seconds that a master keeps its backlog with no replica; 0 is for ever.",
)
DISKLESS_SYNC = Setting(
    "repl-diskless-sync", Boolean(), True, "Send a snapshot as it is made, and not from a file."
)
DISKLESS_LOAD = Setting(
    "repl-diskless-load",
    Choice("disabled", "on-empty-db", "swapdb", "flushdb"),
    "disabled",
    "Whether a master's snapshot is received into memory, and not into a file.",
)
READ_ONLY = Setting(
    "replica-read-only",
    Boolean(),
    True,
    "A replica refuses its clients' writes.",
    aliases=("slave-read-only",),
)
SERVE_STALE_DATA = Setting(
    "replica-serve-stale-data",
    Boolean(),
    True,
    "A replica answers while its link is down.",
    aliases=("slave-serve-stale-data",),
)
IGNORE_MAXMEMORY = Setting(
    "replica-ignore-maxmemory",
    Boolean(),
    True,
    "A replica leaves eviction to its master.",
    aliases=("slave-ignore-maxmemory",),
)
PRIORITY = Setting(
    "replica-priority",
    COUNT,
    100,
    "Sentinel promotes the replica with the lowest, and never one with 0.",
    aliases=("slave-priority",),
)
ANNOUNCED = Setting("replica-announced", Boolean(), True, "Sentinel tells clients of this replica.")
ANNOUNCE_IP = Setting(
    "replica-announce-ip",
    Text(),
    "",
    "The address that the master lists this replica under.",
    aliases=("slave-announce-ip",),
)
ANNOUNCE_PORT = Setting(
    "replica-announce-port",
    Integer(0, 65535),
    0,
    "The port that the master lists this replica under.",
    aliases=("slave-announce-port",),
)
