"""The fields of INFO that belong to no one feature: the process, its clients and its load."""

import os
import resource
import struct
import sys
from collections.abc import Callable

from russet._core import __version__, monotonic
from russet.declare.contributions import Fields, reports
from russet.features.info.load import Load
from russet.features.network.settings import MAX_CLIENTS, PORT, TLS_PORT
from russet.kernel.engine import Engine, Part
from russet.kernel.info import REDIS_VERSION, human_size
from russet.kernel.keyspace_settings import HZ
from russet.platform.memory import resident_memory, system_memory
from russet.platform.processes import thread_usage
from russet.platform.sockets import MULTIPLEXING_API

_COUNTERS = (
    *("total_connections_received", "rejected_connections", "dump_payload_sanitizations"),
    *("client_query_buffer_limit_disconnections", "client_output_buffer_limit_disconnections"),
)
_RATED = (
    *("total_commands_processed", "total_net_input_bytes", "total_net_output_bytes"),
    *("eventloop_cycles", "eventloop_duration_sum"),
)
_USES_IN_A_CLUSTER = (
    *("slot_migration_output_buffer", "slot_migration_input_buffer"),
    *("slot_migration_input_buffer_peak", "links"),
)
_ACTIVE_SECONDS = 0.512
"""A client counts as active for so long after a request."""


class Surroundings(Part):
    """What only the engine's driver knows, such as where it listens."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.supervisor = "no"
        self.listeners: Callable[[], list[str]] = list


@reports("server", basic=True)
def _server(engine: Engine) -> Fields:
    settings, system, uptime = engine.settings, os.uname(), int(monotonic() - engine.started)
    surroundings = engine.part(Surroundings)
    return {
        "redis_version": REDIS_VERSION,
        "russet_version": __version__,
        "redis_git_sha1": "00000000",
        "redis_git_dirty": 0,
        "redis_mode": engine.mode,
        "os": f"{system.sysname} {system.release} {system.machine}",
        "arch_bits": struct.calcsize("P") * 8,
        "multiplexing_api": MULTIPLEXING_API,
        "python_version": sys.version.split()[0],
        "process_id": os.getpid(),
        "process_supervised": surroundings.supervisor,
        "run_id": engine.run_id,
        "tcp_port": settings[PORT] or settings[TLS_PORT],
        "server_time_usec": engine.microseconds(),
        "uptime_in_seconds": uptime,
        "uptime_in_days": uptime // 86400,
        "hz": round(1 / engine.tick_seconds),
        "configured_hz": settings[HZ],
        "lru_clock": engine.keyspace.now // 1000 % 2**24,
        "executable": sys.executable,
        "config_file": settings.file or "",
        "io_threads_active": 0,
        **{f"listener{number}": each for number, each in enumerate(surroundings.listeners())},
    }


@reports("clients", basic=True)
def _clients(engine: Engine) -> Fields:
    clients, (received, sent) = engine.connections.values(), engine.part(Load).recent_buffers()
    return {
        "connected_clients": sum(c.kind != "replica" for c in clients),
        "cluster_connections": 0,
        "maxclients": engine.settings[MAX_CLIENTS],
        "client_recent_max_input_buffer": max([received, *(c.input_size for c in clients)]),
        "client_recent_max_output_buffer": max([sent, *(c.output_size for c in clients)]),
        "active_clients": sum(
            c.last_command is not None and c.silent_seconds < _ACTIVE_SECONDS for c in clients
        ),
    }


@reports("memory", basic=True)
def _memory(engine: Engine) -> Fields:
    used, resident = engine.keyspace.used_memory, resident_memory()
    peak = engine.part(Load).peak_memory()
    sizes = {
        "used_memory": used,
        "used_memory_rss": resident,
        "used_memory_peak": peak.size,
        "total_system_memory": system_memory(),
        "maxmemory": 0,
    }
    fields: dict[str, object] = {}
    for name, size in sizes.items():
        fields |= {name: size, f"{name}_human": human_size(size)}
    return fields | {
        "maxmemory_policy": "noeviction",
        "used_memory_peak_time": peak.second,
        "used_memory_peak_perc": f"{used / max(peak.size, 1):.2%}",
        "used_memory_startup": engine.part(Load).empty_memory(),
        "used_memory_dataset": used,
        "mem_fragmentation_ratio": resident / max(used, 1),
        "mem_fragmentation_bytes": resident - used,
        "mem_not_counted_for_evict": 0,
        "mem_clients_normal": sum(
            c.input_size + c.output_size for c in engine.connections.values() if c.kind != "replica"
        ),
        # Redis counts here the values that replies refer to. In russet a reply is always a copy.
        "mem_clients_normal_shared": 0,
        "mem_clients_normal_unshared": 0,
        **{f"mem_cluster_{use}": 0 for use in _USES_IN_A_CLUSTER},
        "mem_allocator": "mimalloc",
    }


@reports("persistence", basic=True)
def _persistence(engine: Engine) -> Fields:
    return {"loading": False, "async_loading": False}


@reports("threads")
def _threads(engine: Engine) -> Fields:
    """One thread does all the I/O."""
    totals = engine.totals()
    reads, writes = totals["total_reads_processed"], totals["total_writes_processed"]
    return {"io_thread_0": {"clients": len(engine.connections), "reads": reads, "writes": writes}}


@reports("stats", basic=True)
def _stats(engine: Engine) -> Fields:
    totals = engine.part(Load).totals()
    commands, received, sent, cycles, busy = map(engine.part(Load).per_second, _RATED)
    requests, pipelines = totals["avg_pipeline_length_sum"], totals["avg_pipeline_length_cnt"]
    return {
        **dict.fromkeys(_COUNTERS, 0),
        **dict(sorted(totals.items())),
        "avg_pipeline_length": requests / max(pipelines, 1),
        "instantaneous_ops_per_sec": round(commands),
        "instantaneous_input_kbps": received / 1024,
        "instantaneous_output_kbps": sent / 1024,
        "instantaneous_eventloop_cycles_per_sec": round(cycles),
        "instantaneous_eventloop_duration_usec": round(busy / cycles) if cycles else 0,
        **dict(sorted(engine.keyspace.stats().items())),
        "expired_stale_perc": 100 * engine.keyspace.stale_share,
        "io_threaded_reads_processed": 0,
        "io_threaded_writes_processed": 0,
        "latest_fork_usec": 0,
        "total_forks": 0,
        **engine.counters,
    }


@reports("cpu", basic=True)
def _cpu(engine: Engine) -> Fields:
    usages = {
        "": resource.getrusage(resource.RUSAGE_SELF),
        "_children": resource.getrusage(resource.RUSAGE_CHILDREN),
        "_main_thread": thread_usage(),
    }
    return {
        f"used_cpu_{mode}{whose}": f"{seconds:.6f}"
        for whose, usage in usages.items()
        if usage
        for mode, seconds in (("sys", usage.ru_stime), ("user", usage.ru_utime))
    }


@reports("debug")
def _debug(engine: Engine) -> Fields:
    cron = int(engine.part(Load).tick_seconds * 1e6)
    return {**engine.turn_details(), "eventloop_duration_cron_sum": cron}


@reports("cluster")
def _cluster(engine: Engine) -> Fields:
    return {"cluster_enabled": engine.mode == "cluster"}
