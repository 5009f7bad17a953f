"""The fields of INFO that belong to no one feature: the process, its clients and its load."""

import os
import resource
import struct
import sys
from collections import deque

from russet._core import __version__, monotonic
from russet.declare.contributions import Fields, reports
from russet.features.network.settings import MAX_CLIENTS, PORT, TLS_PORT
from russet.kernel.engine import Engine, Part
from russet.kernel.info import REDIS_VERSION, human_size
from russet.kernel.keyspace_settings import HZ
from russet.platform.memory import resident_memory, system_memory
from russet.platform.sockets import MULTIPLEXING_API

_COUNTERS = (
    *("total_connections_received", "rejected_connections"),
    *("client_query_buffer_limit_disconnections", "client_output_buffer_limit_disconnections"),
)
_RATED = ("total_commands_processed", "total_net_input_bytes", "total_net_output_bytes")
_SAMPLES = 16


class Load(Part):
    """Figures that need watching over time. They are sampled at each tick of a server."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._samples: deque[tuple[float, dict[str, int]]] = deque(maxlen=_SAMPLES)
        self._peak_memory = 0

    def tick(self) -> None:
        self._samples.append((monotonic(), self.engine.totals() | self.engine.counters))
        self.peak_memory()

    def reset_stats(self) -> None:
        self._samples.clear()
        self._peak_memory = 0

    def peak_memory(self) -> int:
        self._peak_memory = max(self._peak_memory, self.engine.keyspace.used_memory)
        return self._peak_memory

    def per_second(self, total: str) -> float:
        if len(self._samples) < 2:
            return 0.0
        (start, first), (end, last) = self._samples[0], self._samples[-1]
        return (last.get(total, 0) - first.get(total, 0)) / (end - start)


@reports("server", basic=True)
def _server(engine: Engine) -> Fields:
    settings, system, uptime = engine.settings, os.uname(), int(monotonic() - engine.started)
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
    }


@reports("clients", basic=True)
def _clients(engine: Engine) -> Fields:
    clients = engine.connections.values()
    return {
        "connected_clients": sum(c.kind != "replica" for c in clients),
        "maxclients": engine.settings[MAX_CLIENTS],
        "client_recent_max_input_buffer": max((c.input_size for c in clients), default=0),
        "client_recent_max_output_buffer": max((c.output_size for c in clients), default=0),
    }


@reports("memory", basic=True)
def _memory(engine: Engine) -> Fields:
    used, resident = engine.keyspace.used_memory, resident_memory()
    sizes = {
        "used_memory": used,
        "used_memory_rss": resident,
        "used_memory_peak": engine.part(Load).peak_memory(),
        "total_system_memory": system_memory(),
        "maxmemory": 0,
    }
    fields: dict[str, object] = {}
    for name, size in sizes.items():
        fields |= {name: size, f"{name}_human": human_size(size)}
    return fields | {
        "maxmemory_policy": "noeviction",
        "used_memory_peak_perc": f"{used / max(sizes['used_memory_peak'], 1):.2%}",
        "used_memory_dataset": used,
        "mem_fragmentation_ratio": resident / max(used, 1),
        "mem_fragmentation_bytes": resident - used,
        "mem_not_counted_for_evict": 0,
        "mem_clients_normal": sum(
            c.input_size + c.output_size for c in engine.connections.values() if c.kind != "replica"
        ),
        "mem_allocator": "mimalloc",
    }


@reports("persistence", basic=True)
def _persistence(engine: Engine) -> Fields:
    return {"loading": False, "async_loading": False}


@reports("stats", basic=True)
def _stats(engine: Engine) -> Fields:
    commands, received, sent = map(engine.part(Load).per_second, _RATED)
    return {
        **dict.fromkeys(_COUNTERS, 0),
        **dict(sorted(engine.totals().items())),
        "instantaneous_ops_per_sec": round(commands),
        "instantaneous_input_kbps": received / 1024,
        "instantaneous_output_kbps": sent / 1024,
        **dict(sorted(engine.keyspace.stats().items())),
        "latest_fork_usec": 0,
        "total_forks": 0,
        **engine.counters,
    }


@reports("cpu", basic=True)
def _cpu(engine: Engine) -> Fields:
    fields = {}
    for suffix, whose in (("", resource.RUSAGE_SELF), ("_children", resource.RUSAGE_CHILDREN)):
        usage = resource.getrusage(whose)
        fields[f"used_cpu_sys{suffix}"] = f"{usage.ru_stime:.6f}"
        fields[f"used_cpu_user{suffix}"] = f"{usage.ru_utime:.6f}"
    return fields


@reports("cluster")
def _cluster(engine: Engine) -> Fields:
    return {"cluster_enabled": engine.mode == "cluster"}
