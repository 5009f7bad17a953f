"""MEMORY: what keys, and the server as a whole, take."""

from collections.abc import Iterator
from typing import Annotated, Any

from russet._core import allocator_stats, purge_memory
from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import OK, SYNTAX, Reply, Value
from russet.kernel.engine import Connection
from russet.kernel.info import human_size, section_fields

subcommand = Family("server").container("memory", "Inspect the use of memory.")

_REPORT = "nondeterministic_output request_policy:all_shards response_policy:special"
_Samples = Annotated[int, integer(0, out_of_range=SYNTAX)]
_FROM_INFO = {
    "peak.allocated": "used_memory_peak",
    "total.allocated": "used_memory",
    "startup.allocated": "used_memory_startup",
    "replication.backlog": "mem_replication_backlog",
    "clients.slaves": "mem_clients_slaves",
    "clients.normal": "mem_clients_normal",
    "clients.normal.shared": "mem_clients_normal_shared",
    "clients.normal.unshared": "mem_clients_normal_unshared",
    "cluster.links": "mem_cluster_links",
    "aof.buffer": "mem_aof_buffer",
    "lua.caches": "used_memory_scripts_eval",
    "functions.caches": "used_memory_functions",
    "script.VMs": "used_memory_vm_total",
}
_NEGLIGIBLE = 64 << 20
"""The interpreter alone accounts for tens of megabytes."""


@subcommand("readonly", key("RO", 2), syntax="key [SAMPLES count]")
def memory_usage(call: Connection, key: bytes, *, samples: _Samples = 0) -> int | None:
    """Give the bytes that a key and its value take. Sizes are kept, so SAMPLES changes nothing."""
    return call.db.memory_usage(key)


@subcommand("", tips=_REPORT)
def memory_stats(call: Connection) -> Value:
    """Break down the use of memory."""
    info: dict[str, Any] = section_fields(call.engine, "memory")
    used, databases = info["used_memory"], [db for db in call.engine.databases if len(db)]
    keys = sum(map(len, databases))
    return {
        **{name: info.get(field, 0) for name, field in _FROM_INFO.items()},
        # Deadlines are a column of the main table.
        **{
            f"db.{db.index}": {
                "overhead.hashtable.main": db.overhead(),
                "overhead.hashtable.expires": 0,
            }
            for db in databases
        },
        "overhead.total": info["used_memory_overhead"],
        "keys.count": keys,
        "keys.bytes-per-key": used // keys if keys else 0,
        "dataset.bytes": info["used_memory_dataset"],
        "dataset.percentage": 100 * info["used_memory_dataset"] / used,
        "peak.percentage": 100 * used / info["used_memory_peak"],
        "fragmentation": info["mem_fragmentation_ratio"],
        "fragmentation.bytes": info["mem_fragmentation_bytes"],
    }


@subcommand("", tips=_REPORT)
def memory_doctor(call: Connection) -> Reply:
    """Describe what is unusual in the use of memory, with advice."""
    findings = list(_findings(section_fields(call.engine, "memory")))
    return Reply.verbatim(
        "\n".join(findings or ["Nothing is unusual in the use of memory."]) + "\n"
    )


def _findings(info: dict[str, Any]) -> Iterator[str]:
    used, limit = info["used_memory"], info["maxmemory"]
    much = max(used // 2, _NEGLIGIBLE)
    if limit and used > limit * 0.9 and info["maxmemory_policy"] == "noeviction":
        yield "The data is near maxmemory, where noeviction refuses writes. Raise it, or evict."
    if info["used_memory_peak"] - used > much:
        yield f"The data once took {human_size(info['used_memory_peak'])}. Plan for that peak."
    if info["mem_fragmentation_bytes"] > much:
        yield (
            f"The process holds {human_size(info['mem_fragmentation_bytes'])} beyond the data: "
            "buffers, a host program's objects, or partly used pages. Try MEMORY PURGE."
        )
    if info["mem_clients_normal"] > much:
        yield "Clients' buffers are large. See CLIENT LIST, and set client-output-buffer-limit."


@subcommand("", tips=_REPORT)
def memory_malloc_stats(call: Connection) -> Reply:
    """Give the allocator's own statistics."""
    return Reply.verbatim(allocator_stats())


@subcommand("", tips="request_policy:all_shards response_policy:all_succeeded")
def memory_purge(call: Connection) -> Reply:
    """Give free pages back to the system now."""
    purge_memory()
    return OK
