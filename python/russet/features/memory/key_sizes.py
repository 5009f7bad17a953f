"""INFO keysizes: how many keys of each type there are in each range of sizes."""

from russet.declare.contributions import Fields, reports
from russet.declare.setting_types import Boolean
from russet.declare.settings import Setting
from russet.kernel.engine import Engine, Part

_COLLECTIONS = {"list": "lists", "set": "sets", "zset": "zsets", "hash": "hashes"}
"""Those that Redis reports, in its order."""
_UNITS = ("", "K", "M", "G", "T", "P", "E")


class MemoryCensus(Part):
    """Has the keyspace count bytes by size and by slot, for as long as any setting needs that."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._needs: dict[str, bool] = {}

    def need(self, setting: str, is_needed: bool) -> None:
        self._needs[setting] = is_needed
        self.engine.keyspace.count_memory(any(self._needs.values()))


KEY_MEMORY_HISTOGRAMS = Setting(
    "key-memory-histograms",
    Boolean(),
    False,
    "Have INFO keysizes count collections by their bytes of memory, too.",
    apply=lambda engine, is_on: engine.part(MemoryCensus).need("key-memory-histograms", is_on),
)


@reports("keysizes")
def _histograms(engine: Engine) -> Fields:
    fields = {}
    for db in filter(len, engine.databases):
        lengths, sizes = dict(db.length_histograms()), dict(db.memory_histograms())
        rows = [
            ("strings", "sizes", lengths.get("string")),
            *((plural, "items", lengths.get(kind)) for kind, plural in _COLLECTIONS.items()),
            *((plural, "sizes", sizes.get(kind)) for kind, plural in _COLLECTIONS.items()),
        ]
        for plural, unit, bins in rows:
            if bins:
                counts = {_label(least): count for least, count in bins}
                fields[f"db{db.index}_distrib_{plural}_{unit}"] = counts
    return fields


def _label(size: int) -> str:
    power = max(size.bit_length() - 1, 0) // 10
    return f"{size >> 10 * power}{_UNITS[power]}"
