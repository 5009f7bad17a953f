"""A server's figures as Prometheus metrics, with redis_exporter's names, types and labels."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.utils import floatToGoString

from russet.assembly.standard import standard_catalog
from russet.declare.contributions import ONLY_METRICS, Fields
from russet.declare.settings import Settings
from russet.features.clients.limits import OUTPUT_LIMITS
from russet.features.info.commands import LATENCY_TRACKING, offered_sections
from russet.features.latency.commands import calls_within_microseconds
from russet.features.latency.spikes import LatencyMonitor
from russet.features.monitoring.slowlog import SlowLog
from russet.kernel.engine import Engine
from russet.kernel.info import section_fields
from russet.server.metric_names import COUNTERS, GAUGES

_ABOUT_THE_INSTANCE = (
    *("role", "redis_version", "redis_build_id", "russet_version", "redis_mode", "os"),
    *("maxmemory_policy", "tcp_port", "run_id", "process_id", "master_replid"),
)
_ABOUT_THE_MASTER = {
    "master_link_status": "master_link_up",
    "master_last_io_seconds_ago": "master_last_io_seconds_ago",
    "master_sync_in_progress": "master_sync_in_progress",
    "slave_repl_offset": "slave_repl_offset",
}
_ABOUT_A_WATCHED_MASTER = {
    **{name: name for name in ("slaves", "sentinels", "ok_slaves", "ok_sentinels")},
    "config-epoch": "config_epoch",
    "down-after-milliseconds": "setting_down_after_milliseconds",
    "failover-timeout": "setting_failover_timeout",
    "parallel-syncs": "setting_parallel_syncs",
    "quorum": "setting_ckquorum",
}
_SHOWN_SETTINGS = ("io-threads", "maxclients", "maxmemory", "repl-backlog-size")
_STATES = {"ok": 1, "up": 1, "err": 0, "fail": 0, "down": 0}
_ERROR_CODE = re.compile(r"[A-Z_]{1,32}")
"""A script can start an error with anything, a value included."""
_ADDED_TO_COUNTERS = re.compile(rb"# HELP (\w+)_total (.*)\n# TYPE \w+ counter")
"""The library ends every counter's name with `_total`, and some of the exporter's end otherwise."""


@dataclass(frozen=True, slots=True)
class _Sample:
    family: str
    value: Any
    labels: Fields = field(default_factory=dict)
    type: str = "gauge"
    suffix: str = ""


class Metrics:
    """One moment's figures. Making it needs the engine; reading it does not."""

    def __init__(self, engine: Engine) -> None:
        self._fields: dict[str, Any] = {}
        for section in (*offered_sections(engine), ONLY_METRICS):
            self._fields |= section_fields(engine, section)
        self._database_count = len(engine.databases)
        self._of_a_server: list[_Sample] = []
        self._commands, self._command_stats = engine.catalog.by_number, {}
        if not engine.settings.sentinel:
            self._of_a_server += (*_of_settings(engine.settings), *_of_slowness(engine))
            if engine.settings[LATENCY_TRACKING]:
                self._command_stats = engine.command_stats()

    def exposition(self) -> bytes:
        return _ADDED_TO_COUNTERS.sub(rb"# HELP \1 \2\n# TYPE \1 counter", generate_latest(self))

    def collect(self) -> list[Metric]:
        families: dict[str, Metric] = {}
        for sample in self._samples():
            name = f"redis_{sample.family}"
            if name not in families:
                families[name] = Metric(name, sample.family.replace("_", " "), sample.type)
            labels = {label: _as_label(value) for label, value in sample.labels.items()}
            value = float(_STATES.get(sample.value, sample.value))
            families[name].add_sample(name + sample.suffix, labels, value)
        return list(families.values())

    def _samples(self) -> Iterator[_Sample]:
        yield from _of_the_instance(self._fields)
        yield from _of_fields(self._fields)
        yield from _of_databases(self._fields, self._database_count)
        yield from self._of_a_server
        for number, (_, nanoseconds, _, _, times) in self._command_stats.items():
            yield from _histogram(self._commands[number].name, nanoseconds, times)


def _of_the_instance(fields: Mapping[str, Any]) -> Iterator[_Sample]:
    yield _Sample("up", 1)
    yield _Sample("instance_info", 1, {name: fields.get(name, "") for name in _ABOUT_THE_INSTANCE})
    started = fields["server_time_usec"] // 10**6 - fields["uptime_in_seconds"]
    yield _Sample("start_time_seconds", started)
    if "master_host" in fields:
        master = {name: fields[name] for name in ("master_host", "master_port")}
        yield _Sample("slave_info", 1, master | {"read_only": int(fields["slave_read_only"])})
        for name, family in _ABOUT_THE_MASTER.items():
            yield _Sample(family, fields[name], master)


def _of_fields(fields: Mapping[str, Any]) -> Iterator[_Sample]:
    for name, value in fields.items():
        subject = name.partition("_")[2]
        if name in COUNTERS:
            yield _Sample(COUNTERS[name], value, type="counter")
        elif name in GAUGES or name.startswith("cluster_"):
            yield _Sample(GAUGES.get(name, name.replace("-", "_")), value)
        elif name == "latest_fork_usec":
            yield _Sample("latest_fork_seconds", value / 1e6)
        elif name.startswith("cmdstat_"):
            percentiles = fields.get(f"latency_percentiles_usec_{subject}", {})
            yield from _of_a_command({"cmd": subject}, value, percentiles)
        elif name.startswith("errorstat_") and _ERROR_CODE.fullmatch(subject):
            yield _Sample("errors_total", value["count"], {"err": subject}, "counter")
        elif re.fullmatch(r"slave\d+", name):
            labels = {f"slave_{part}": value[part] for part in ("ip", "port", "state")}
            yield _Sample("connected_slave_offset_bytes", value["offset"], labels)
            yield _Sample("connected_slave_lag_seconds", value["lag"], labels)
        elif re.fullmatch(r"master\d+", name):
            yield from _of_a_watched_master(value)
    if "mem_fragmentation_ratio" in fields:
        # The name on the exporter's own dashboard.
        yield _Sample("memory_fragmentation_ratio", fields["mem_fragmentation_ratio"])


def _of_a_command(
    labels: dict[str, object], stats: Mapping[str, int], percentiles: Fields
) -> Iterator[_Sample]:
    yield _Sample("commands_total", stats["calls"], labels, "counter")
    yield _Sample("commands_duration_seconds_total", stats["usec"] / 1e6, labels, "counter")
    yield _Sample("commands_failed_calls_total", stats["failed_calls"], labels, "counter")
    yield _Sample("commands_rejected_calls_total", stats["rejected_calls"], labels, "counter")
    if percentiles:
        family = "latency_percentiles_usec"
        for percentile, microseconds in percentiles.items():
            quantile = _as_go_writes(float(percentile.removeprefix("p")))
            yield _Sample(family, microseconds, labels | {"quantile": quantile}, "summary")
        yield _Sample(family, stats["usec"], labels, "summary", "_sum")
        yield _Sample(family, stats["calls"], labels, "summary", "_count")


def _of_a_watched_master(master: Mapping[str, Any]) -> Iterator[_Sample]:
    labels = {"master_name": master["name"], "master_address": master["address"]}
    status = labels | {"master_status": master["status"]}
    yield _Sample("sentinel_master_status", master["status"] == "ok", status)
    has_quorum, verdict = master["ckquorum"]
    checked = {"master_name": master["name"], "message": verdict}
    yield _Sample("sentinel_master_ckquorum_status", has_quorum, checked)
    for name, family in _ABOUT_A_WATCHED_MASTER.items():
        yield _Sample(f"sentinel_master_{family}", master[name], labels)
    silence = int(master["last-ok-ping-reply"]) / 1000
    yield _Sample("sentinel_master_last_ok_ping_reply_seconds", silence, labels)


def _of_databases(fields: Mapping[str, Any], count: int) -> Iterator[_Sample]:
    for index in range(count):
        labels, db = {"db": f"db{index}"}, fields.get(f"db{index}", {})
        yield _Sample("db_keys", db.get("keys", 0), labels)
        yield _Sample("db_keys_expiring", db.get("expires", 0), labels)
        if db:
            yield _Sample("db_avg_ttl_seconds", db["avg_ttl"] / 1000, labels)
            # The exporter names a line's fourth figure after what KeyDB puts there.
            yield _Sample("db_keys_cached", db["subexpiry"], labels)


def _of_settings(settings: Settings) -> Iterator[_Sample]:
    for name in _SHOWN_SETTINGS:
        yield _Sample(
            f"config_{name.replace('-', '_')}", settings[standard_catalog().setting(name)]
        )
    family = "config_client_output_buffer_limit"
    for kind, (hard_bytes, soft_bytes, seconds) in settings[OUTPUT_LIMITS].items():
        hard, soft = ({"class": kind, "limit": limit} for limit in ("hard", "soft"))
        yield _Sample(f"{family}_bytes", hard_bytes, hard)
        yield _Sample(f"{family}_bytes", soft_bytes, soft)
        yield _Sample(f"{family}_overcome_seconds", seconds, soft)


def _of_slowness(engine: Engine) -> Iterator[_Sample]:
    """What SLOWLOG and LATENCY tell."""
    entries = engine.part(SlowLog).entries
    yield _Sample("slowlog_length", len(entries))
    yield _Sample("slowlog_last_id", entries[0].id if entries else 0)
    microseconds = entries[0].microseconds if entries else 0
    yield _Sample("last_slow_execution_duration_seconds", microseconds / 1e6)
    for event, past in engine.part(LatencyMonitor).events.items():
        labels, spike = {"event_name": event}, past.spikes[-1]
        yield _Sample("latency_spike_last", spike.second, labels)
        yield _Sample("latency_spike_duration_seconds", spike.milliseconds / 1000, labels)


def _histogram(command: str, nanoseconds: int, times: list[tuple[int, int]]) -> Iterator[_Sample]:
    family, labels = "commands_latencies_usec", {"cmd": command}
    if within := calls_within_microseconds(times):
        calls = max(within.values())
        for bound, count in (*within.items(), (math.inf, calls)):
            bucket = labels | {"le": _as_go_writes(bound)}
            yield _Sample(family, count, bucket, "histogram", "_bucket")
        yield _Sample(family, nanoseconds // 1000, labels, "histogram", "_sum")
        yield _Sample(family, calls, labels, "histogram", "_count")


def _as_go_writes(number: float) -> str:
    """Queries match a label by its text."""
    return str(floatToGoString(number)).removesuffix(".0")  # type: ignore[no-untyped-call]


def _as_label(value: object) -> str:
    """The format is UTF-8, which an address that a peer announces need not be."""
    return str(value).encode(errors="replace").decode()
