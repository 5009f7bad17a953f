"""INFO's figures as Prometheus metrics, under the names that redis_exporter gives them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from prometheus_client.core import Metric

from russet.engine.engine import Engine
from russet.engine.info import REPORTERS, section_fields

# A metric is `redis_` and the field's name, with the suffix of its row or under a name of its own.
_SUFFIXED = {
    "": """
        aof_enabled aof_last_bgrewrite_status aof_last_write_status aof_rewrite_in_progress
        aof_rewrite_scheduled blocked_clients clients_in_timeout_table connected_clients
        connected_slaves lazyfree_pending_objects master_repl_offset mem_clients_normal
        mem_clients_slaves mem_fragmentation_bytes mem_fragmentation_ratio number_of_cached_scripts
        number_of_functions number_of_libraries process_id pubsub_channels pubsub_clients
        pubsub_patterns pubsubshard_channels rdb_bgsave_in_progress rdb_changes_since_last_save
        rdb_last_bgsave_status second_repl_offset sentinel_masters sentinel_running_scripts
        sentinel_scripts_queue_length sentinel_tilt slave_priority total_error_replies
        tracking_clients tracking_total_items tracking_total_keys uptime_in_seconds
    """,
    "_bytes": """
        aof_base_size aof_current_size client_recent_max_input_buffer
        client_recent_max_output_buffer mem_replication_backlog total_system_memory
    """,
    "_total": """
        acl_access_denied_auth acl_access_denied_channel acl_access_denied_cmd acl_access_denied_key
        client_output_buffer_limit_disconnections client_query_buffer_limit_disconnections
        evicted_clients evicted_keys evicted_scripts expired_keys expired_subkeys keyspace_hits
        keyspace_misses rdb_saves rejected_connections
    """,
}
_RENAMED = {
    "aof_last_rewrite_time_sec": "aof_last_rewrite_duration_sec",
    "cluster_stats_messages_received": "cluster_messages_received_total",
    "cluster_stats_messages_sent": "cluster_messages_sent_total",
    "loading": "loading_dump_file",
    "maxclients": "max_clients config_maxclients",
    "maxmemory": "memory_max_bytes config_maxmemory",
    "mem_fragmentation_ratio": "mem_fragmentation_ratio memory_fragmentation_ratio",
    "rdb_last_bgsave_time_sec": "rdb_last_bgsave_duration_sec",
    "rdb_last_save_time": "rdb_last_save_timestamp_seconds",
    "repl_backlog_active": "repl_backlog_is_active",
    "repl_backlog_histlen": "repl_backlog_history_bytes",
    "repl_backlog_size": "replication_backlog_bytes",
    "sync_full": "replica_resyncs_full",
    "sync_partial_err": "replica_partial_resync_denied",
    "sync_partial_ok": "replica_partial_resync_accepted",
    "total_commands_processed": "commands_processed_total",
    "total_connections_received": "connections_received_total",
    "total_net_input_bytes": "net_input_bytes_total",
    "total_net_output_bytes": "net_output_bytes_total",
    "total_net_repl_input_bytes": "net_repl_input_bytes_total",
    "total_net_repl_output_bytes": "net_repl_output_bytes_total",
    "used_cpu_sys": "cpu_sys_seconds_total",
    "used_cpu_user": "cpu_user_seconds_total",
    "used_memory": "memory_used_bytes",
    **{
        f"used_memory_{kind}": f"memory_used_{kind}_bytes"
        for kind in ("dataset", "functions", "lua", "overhead", "peak", "rss", "scripts")
    },
}
_NAMES = {
    name: name + suffix for suffix, names in _SUFFIXED.items() for name in names.split()
} | _RENAMED
_ABOUT_THE_INSTANCE = (
    *("role", "redis_version", "russet_version", "redis_mode", "os", "maxmemory_policy"),
    *("tcp_port", "run_id", "process_id", "master_replid"),
)
_ABOUT_THE_MASTER = {
    "master_link_status": "master_link_up",
    "master_last_io_seconds_ago": "master_last_io_seconds_ago",
    "master_sync_in_progress": "master_sync_in_progress",
    "slave_repl_offset": "slave_repl_offset",
}
_STATES = {"ok": 1, "up": 1, "err": 0, "fail": 0, "down": 0}
_ERROR_CODE = re.compile(r"[A-Z_]{1,32}")
"""A script can start an error with anything, a value included."""


@dataclass(frozen=True, slots=True)
class _Sample:
    name: str
    value: Any
    labels: Mapping[str, object] = field(default_factory=dict)


class Metrics:
    """A collector of one moment's figures. Making it needs the engine; reading it does not."""

    def __init__(self, engine: Engine) -> None:
        self._fields: dict[str, Any] = {}
        for section in REPORTERS:
            if section != "sentinel" or engine.mode == "sentinel":
                self._fields |= section_fields(engine, section)

    def collect(self) -> list[Metric]:
        families: dict[str, Metric] = {}
        for sample in self._samples():
            name = f"redis_{sample.name}"
            if name not in families:
                kind = "counter" if name.endswith("_total") else "gauge"
                summary = sample.name.replace("_", " ")
                families[name] = Metric(name.removesuffix("_total"), summary, kind)
            labels = {label: _as_label(value) for label, value in sample.labels.items()}
            families[name].add_sample(name, labels, float(_STATES.get(sample.value, sample.value)))
        return list(families.values())

    def _samples(self) -> Iterator[_Sample]:
        fields = self._fields
        yield _Sample("up", 1)
        yield _Sample("instance_info", 1, {n: fields.get(n, "") for n in _ABOUT_THE_INSTANCE})
        started = fields["server_time_usec"] // 10**6 - fields["uptime_in_seconds"]
        yield _Sample("start_time_seconds", started)
        master = {name: fields.get(name) for name in ("master_host", "master_port")}
        for name, value in fields.items():
            if isinstance(value, Mapping):
                yield from _labelled(name, value)
            elif name in _ABOUT_THE_MASTER:
                yield _Sample(_ABOUT_THE_MASTER[name], value, master)
            elif name in _NAMES or name.startswith("cluster_"):
                names = _NAMES.get(name, name.replace("-", "_")).split()
                yield from (_Sample(each, value) for each in names)


def _labelled(name: str, parts: Mapping[str, Any]) -> Iterator[_Sample]:
    """The samples of a field that stands for one command, database or peer among many."""
    subject = name.partition("_")[2]
    if name.startswith("cmdstat_"):
        labels = {"cmd": subject}
        yield _Sample("commands_total", parts["calls"], labels)
        yield _Sample("commands_duration_seconds_total", parts["usec"] / 1e6, labels)
        yield _Sample("commands_failed_calls_total", parts["failed_calls"], labels)
        yield _Sample("commands_rejected_calls_total", parts["rejected_calls"], labels)
    elif name.startswith("latency_percentiles_usec_"):
        for percentile, microseconds in parts.items():
            quantile = f"{float(percentile.removeprefix('p')) / 100:g}"
            labels = {"cmd": name.removeprefix("latency_percentiles_usec_"), "quantile": quantile}
            yield _Sample("latency_percentiles_usec", microseconds, labels)
    elif name.startswith("errorstat_") and _ERROR_CODE.fullmatch(subject):
        yield _Sample("errors_total", parts["count"], {"err": subject})
    elif re.fullmatch(r"db\d+", name):
        yield _Sample("db_keys", parts["keys"], {"db": name})
        yield _Sample("db_keys_expiring", parts["expires"], {"db": name})
        yield _Sample("db_avg_ttl_seconds", parts["avg_ttl"] / 1000, {"db": name})
    elif re.fullmatch(r"slave\d+", name):
        labels = {f"slave_{part}": parts[part] for part in ("ip", "port", "state")}
        yield _Sample("connected_slave_offset_bytes", parts["offset"], labels)
        yield _Sample("connected_slave_lag_seconds", parts["lag"], labels)
    elif re.fullmatch(r"master\d+", name):
        labels = {"master_name": parts["name"], "master_address": parts["address"]}
        status = labels | {"master_status": parts["status"]}
        yield _Sample("sentinel_master_status", parts["status"] == "ok", status)
        yield _Sample("sentinel_master_slaves", parts["slaves"], labels)
        yield _Sample("sentinel_master_sentinels", parts["sentinels"], labels)


def _as_label(value: object) -> str:
    """The format is UTF-8, which an address that a peer announces need not be."""
    return str(value).encode(errors="replace").decode()
