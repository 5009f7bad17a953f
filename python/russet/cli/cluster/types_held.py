"""Whether a node can hold the keys that are to move to it.

Redis takes a slot that arrives atomically even if it could not restore some of the keys, and the
source then removes its own.
"""

from collections.abc import Iterator

from russet._core import key_slot
from russet.cli.cluster.console import ClusterError
from russet.cli.cluster.node import Node
from russet.cli.cluster.planning import Move
from russet.cli.cluster.survey import Survey

_OPTIONAL_TYPES = {
    "array": "ARSET",
    "vectorset": "VADD",
    "ReJSON-RL": "JSON.SET",
    "TSDB-TYPE": "TS.ADD",
    "MBbloom--": "BF.ADD",
    "MBbloomCF": "CF.ADD",
    "CMSk-TYPE": "CMS.INCRBY",
    "TopK-TYPE": "TOPK.ADD",
    "TDIS-TYPE": "TDIGEST.ADD",
}
"""Those that only some servers have, each with a command that shows it."""
_SCANNED_AT_ONCE = 10_000


def require_types(survey: Survey, move: Move) -> None:
    source, target, slots = survey.node(move.source), survey.node(move.target), set(move.slots)
    for name, command in _OPTIONAL_TYPES.items():
        if _has(source, command) and not _has(target, command):
            for key in _keys_of_type(source, name):
                if (slot := key_slot(key)) in slots:
                    raise ClusterError(
                        f"slot {slot} has a key of the type {name}, which {move.target} cannot "
                        f"hold, since it has no {command}: load the module there, or upgrade it"
                    )


def _has(node: Node, command: str) -> bool:
    # As bytes, the name keeps redis-py from reading the reply as that of a bare COMMAND.
    return any(node(b"COMMAND", "INFO", command))


def _keys_of_type(node: Node, name: str) -> Iterator[bytes]:
    for db in node.key_counts():
        cursor = None
        while cursor != 0:
            cursor, keys = node("SCAN", cursor or 0, "TYPE", name, "COUNT", _SCANNED_AT_ONCE, db=db)
            yield from keys
