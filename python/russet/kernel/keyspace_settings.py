"""The settings that shape the keyspace and its values."""

from russet.declare.setting_types import Integer, Size
from russet.declare.settings import Setting


class _Frequency(Integer):
    def parse(self, text: str) -> int:
        return min(max(super().parse(text), 1), 500)


DATABASES = Setting(
    "databases", Integer(1, 65536), 16, "How many databases there are.", immutable=True
)
HZ = Setting(
    "hz", _Frequency(0, 2**31 - 1), 10, "How often a second background work runs, from 1 to 500."
)


def _limit(name: str, kind: Integer, default: int, summary: str) -> Setting[int]:
    has_old_name = "listpack" in name and not name.startswith("set-")
    return Setting(
        name,
        kind,
        default,
        summary,
        apply=lambda engine, value: engine.keyspace.set_limit(name, value),
        aliases=(name.replace("listpack", "ziplist"),) if has_old_name else (),
    )


LIMITS = (
    _limit("hash-max-listpack-entries", Integer(), 512, "The most fields of a compact hash."),
    _limit("hash-max-listpack-value", Size(), 64, "The longest field or value of a compact hash."),
    _limit(
        "set-max-intset-entries", Integer(), 512, "The most members of a compact set of integers."
    ),
    _limit("set-max-listpack-entries", Integer(), 128, "The most members of a compact set."),
    _limit("set-max-listpack-value", Integer(), 64, "The longest member of a compact set."),
    _limit(
        "zset-max-listpack-entries", Integer(), 128, "The most members of a compact sorted set."
    ),
    _limit("zset-max-listpack-value", Size(), 64, "The longest member of a compact sorted set."),
    _limit(
        "list-max-listpack-size",
        Integer(-(2**31), 2**31 - 1),
        -2,
        "The most items in a node of a list; -1 to -5 mean 4 KB to 64 KB.",
    ),
    _limit(
        "list-compress-depth",
        Integer(0, 2**31 - 1),
        0,
        "How many nodes at each end of a list stay uncompressed; 0 compresses none.",
    ),
    _limit("stream-node-max-bytes", Size(), 4096, "The most bytes in a node of a stream."),
    _limit("stream-node-max-entries", Integer(), 100, "The most entries in a node of a stream."),
    _limit(
        "stream-idmp-duration",
        Integer(1, 86400),
        100,
        "For how many seconds a new stream remembers an idempotent request.",
    ),
    _limit(
        "stream-idmp-maxsize",
        Integer(1, 10000),
        100,
        "How many of each producer's idempotent requests a new stream remembers.",
    ),
    _limit("hll-sparse-max-bytes", Size(), 3000, "The size at which a HyperLogLog turns dense."),
)
PROTO_MAX_BULK_LEN = _limit("proto-max-bulk-len", Size(2**20), 2**29, "The longest string.")
