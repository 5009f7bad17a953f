"""The settings of Redis and Valkey that no feature of russet declares."""

from typing import Any, NamedTuple

from russet.declare.setting_types import Boolean, Choice, Integer, SettingType, Size, Text, Words
from russet.declare.settings import Setting, Support


class _Row(NamedTuple):
    names: str
    """The name, then its aliases."""
    type: SettingType[Any]
    default: str
    traits: str = ""
    """`immutable`, `secret`, and `hidden` for those that Redis 8 does not list."""


class _ByteOrderLocale(Text):
    def parse(self, text: str) -> str:
        if text.partition(".")[0] not in ("", "C", "POSIX"):
            raise ValueError("russet orders text by its bytes, as the locale C does")
        return text


_SWITCH, _COUNT, _SIZE, _TEXT = Boolean(), Integer(0, 2**31 - 1), Size(), Text()
_PORT, _PERCENT = Integer(0, 65535), Integer(0, 100)

_IGNORED = (
    # Allocator, threads and process.
    _Row("activedefrag", _SWITCH, "no"),
    _Row("active-defrag-cycle-max", Integer(1, 99), "25"),
    _Row("active-defrag-cycle-min", Integer(1, 99), "1"),
    _Row("active-defrag-cycle-us", _COUNT, "500", "hidden"),
    _Row("active-defrag-ignore-bytes", Size(1), "100mb"),
    _Row("active-defrag-max-scan-fields", Integer(1), "1000"),
    _Row("active-defrag-threshold-lower", Integer(0, 1000), "10"),
    _Row("active-defrag-threshold-upper", Integer(0, 1000), "100"),
    _Row("active-expire-effort", Integer(1, 10), "1"),
    _Row("activerehashing", _SWITCH, "yes"),
    _Row("always-show-logo", _SWITCH, "no", "immutable"),
    _Row("aof-rewrite-cpulist aof_rewrite_cpulist", _TEXT, "", "immutable"),
    _Row("bgsave-cpulist bgsave_cpulist", _TEXT, "", "immutable"),
    _Row("bio-cpulist bio_cpulist", _TEXT, "", "immutable"),
    _Row("server-cpulist server_cpulist", _TEXT, "", "immutable"),
    _Row("crash-log-enabled", _SWITCH, "yes"),
    _Row("crash-memcheck-enabled", _SWITCH, "yes"),
    _Row("debug-context", _TEXT, "", "hidden"),
    _Row("enable-debug-assert", _SWITCH, "no", "immutable hidden"),
    _Row("use-exit-on-panic", _SWITCH, "no", "hidden"),
    _Row("watchdog-period", _COUNT, "0", "hidden"),
    _Row("disable-thp", _SWITCH, "yes", "immutable"),
    _Row("dynamic-hz", _SWITCH, "yes"),
    _Row("hide-user-data-from-log", _SWITCH, "no"),
    _Row("ignore-warnings", _TEXT, ""),
    _Row("io-threads", Integer(1, 128), "1", "immutable"),
    _Row("io-threads-do-reads", _TEXT, "no", "immutable hidden"),
    _Row("io-threads-always-active", _SWITCH, "no", "hidden"),
    _Row("min-io-threads-avoid-copy-reply", _COUNT, "7", "hidden"),
    _Row("min-string-size-avoid-copy-reply", _COUNT, "16384", "hidden"),
    _Row("min-string-size-avoid-copy-reply-threaded", _COUNT, "65536", "hidden"),
    _Row("events-per-io-thread", _COUNT, "2", "hidden"),
    _Row("jemalloc-bg-thread", _SWITCH, "yes"),
    _Row("lazyfree-lazy-eviction", _SWITCH, "no"),
    _Row("lazyfree-lazy-expire", _SWITCH, "no"),
    _Row("lazyfree-lazy-server-del", _SWITCH, "no"),
    _Row("lazyfree-lazy-user-del", _SWITCH, "no"),
    _Row("lazyfree-lazy-user-flush", _SWITCH, "no"),
    _Row("locale-collate", _ByteOrderLocale(), ""),
    _Row("lookahead", Integer(1, 2**31 - 1), "16"),
    _Row("prefetch-batch-max-size", Integer(0, 128), "16", "hidden"),
    _Row("max-new-connections-per-cycle", Integer(1, 2**31 - 1), "10"),
    _Row("max-new-tls-connections-per-cycle", Integer(1, 2**31 - 1), "1"),
    _Row("proc-title-template", _TEXT, "{title} {listen-addr} {server-mode}"),
    _Row("set-proc-title", _SWITCH, "yes", "immutable"),
    _Row("tls-session-cache-size", _COUNT, "20480"),
    _Row("tls-session-cache-timeout", _COUNT, "300"),
    # Retired by Redis, and still found in old files.
    _Row("list-max-ziplist-entries", _TEXT, "512", "hidden"),
    _Row("list-max-ziplist-value", _TEXT, "64", "hidden"),
    _Row("lua-replicate-commands", _TEXT, "yes", "hidden"),
    # Types and commands that russet does not have.
    _Row("vset-force-single-threaded-execution", _SWITCH, "no"),
    _Row("commandlog-large-reply-max-len", Integer(), "128", "hidden"),
    _Row("commandlog-large-request-max-len", Integer(), "128", "hidden"),
    _Row("commandlog-reply-larger-than", Integer(-1), "1048576", "hidden"),
    _Row("commandlog-request-larger-than", Integer(-1), "1048576", "hidden"),
    _Row("extended-redis-compatibility", _SWITCH, "no", "hidden"),
    _Row("rdma-bind", Words(), "", "hidden"),
    _Row("rdma-completion-vector", Integer(-1), "-1", "immutable hidden"),
    _Row("rdma-rx-size", _SIZE, "1mb", "immutable hidden"),
    # Files.
    _Row("loading-process-events-interval-bytes", Size(1024), "512kb", "hidden"),
    _Row("rdb-del-sync-files", _SWITCH, "no"),
    # Replication.
    _Row("dual-channel-replication-enabled", _SWITCH, "no", "hidden"),
    _Row("repl-disable-tcp-nodelay", _SWITCH, "no"),
    _Row("repl-diskless-sync-delay", _COUNT, "5"),
    _Row("repl-diskless-sync-max-replicas", _COUNT, "0"),
    _Row("repl-rdb-channel", _SWITCH, "yes", "hidden"),
    _Row("replica-ignore-disk-write-errors", _SWITCH, "no"),
    _Row("replica-lazy-flush slave-lazy-flush", _SWITCH, "no"),
    # Cluster.
    _Row("cluster-compatibility-sample-ratio", _PERCENT, "0"),
    _Row("cluster-manual-failover-timeout", Integer(1), "5000", "hidden"),
    _Row("cluster-message-gossip-perc", _PERCENT, "10", "hidden"),
    _Row("cluster-ping-interval", Integer(), "0", "hidden"),
    _Row("cluster-slot-migration-log-max-len", Integer(), "1000", "hidden"),
    _Row("slot-migration-max-failover-repl-bytes", Integer(-1), "0", "hidden"),
)

_DEFAULT_ONLY = (
    _Row("availability-zone", _TEXT, "", "hidden"),
    _Row("gopher-enabled", _SWITCH, "no", "hidden"),
    _Row("hash-seed", _TEXT, "", "immutable hidden"),
    _Row("import-mode", _SWITCH, "no", "hidden"),
    _Row("log-format", _TEXT, "legacy", "hidden"),
    _Row("log-timestamp-format", _TEXT, "legacy", "hidden"),
    _Row("mptcp", _SWITCH, "no", "immutable hidden"),
    _Row("rdma-port", _PORT, "0", "hidden"),
    _Row("tls-auto-reload-interval", _COUNT, "0", "hidden"),
    _Row("commandlog-execution-slower-than", Integer(-1), "10000", "hidden"),
    _Row("commandlog-slow-execution-max-len", Integer(), "128", "hidden"),
    # Files.
    _Row("rdb-version-check", Choice("strict", "relaxed"), "strict", "hidden"),
    # Replication.
    _Row("repl-mptcp", _SWITCH, "no", "immutable hidden"),
    # Cluster.
    _Row("cluster-announce-client-ipv4", _TEXT, "", "hidden"),
    _Row("cluster-announce-client-ipv6", _TEXT, "", "hidden"),
    _Row("cluster-announce-client-port", _PORT, "0", "hidden"),
    _Row("cluster-announce-client-tls-port", _PORT, "0", "hidden"),
    _Row("cluster-config-save-behavior", _TEXT, "sync", "hidden"),
    _Row("cluster-databases", Integer(1), "1", "immutable hidden"),
)


def _declare(row: _Row, support: Support, summary: str) -> Setting[Any]:
    name, *aliases = row.names.split()
    return Setting(
        name,
        row.type,
        row.type.parse(row.default),
        summary,
        aliases=tuple(aliases),
        immutable="immutable" in row.traits,
        secret="secret" in row.traits,
        hidden="hidden" in row.traits,
        support=support,
    )


STAND_INS = (
    *(_declare(row, Support.IGNORED, "Accepted, and has no effect.") for row in _IGNORED),
    *(
        _declare(row, Support.DEFAULT_ONLY, "Accepted with its default value only.")
        for row in _DEFAULT_ONLY
    ),
)
