"""What a command is like, as far as policy cares."""

from enum import IntFlag, auto

from russet._core import FLAG_BITS


class Flag(IntFlag):
    """Rust defines the bits of the flags that its loop reads. The others take the bits above."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return FLAG_BITS.get(name) or 2 * max(*FLAG_BITS.values(), *last_values)

    ANY = auto()
    """Every command has it, so that a mask can select them all."""
    DENYOOM = auto()
    BLOCKING = auto()
    COMPOUND = auto()
    """It runs other commands, so its flags depend on the request: EXEC, EVAL and FCALL."""
    KEYED = auto()
    """It has key specifications."""
    WRITE = auto()
    READONLY = auto()
    ADMIN = auto()
    PUBSUB = auto()
    NOSCRIPT = auto()
    LOADING = auto()
    STALE = auto()
    SKIP_MONITOR = auto()
    SKIP_SLOWLOG = auto()
    ASKING = auto()
    FAST = auto()
    NO_AUTH = auto()
    MAY_REPLICATE = auto()
    SENTINEL = auto()
    ONLY_SENTINEL = auto()
    NO_MANDATORY_KEYS = auto()
    PROTECTED = auto()
    NO_ASYNC_LOADING = auto()
    NO_MULTI = auto()
    MOVABLEKEYS = auto()
    ALLOW_BUSY = auto()
    TOUCHES_ARBITRARY_KEYS = auto()
    NEVER_QUEUED = auto()
    """It runs at once inside MULTI too."""
    MODULE = auto()
    """Redis has it from a module. It is never `@slow`, and `@fast` only if it says so."""


ACL_CATEGORIES = (
    *("keyspace", "read", "write", "set", "sortedset", "list", "hash", "string", "array"),
    *("bitmap", "hyperloglog", "geo", "stream", "pubsub", "admin", "fast", "slow", "blocking"),
    *("dangerous", "connection", "transaction", "scripting", "json"),
    *("bloom", "cuckoo", "cms", "topk", "tdigest"),
    "timeseries",
)


def implied_categories(flags: Flag, named: set[str]) -> tuple[str, ...]:
    """The ACL categories that a declaration names, with those that follow from its flags."""
    if unknown := named.difference(ACL_CATEGORIES):
        raise ValueError(f"unknown ACL categories: {sorted(unknown)}")
    follows = {
        "write": Flag.WRITE in flags,
        "read": Flag.READONLY in flags and "scripting" not in named,
        "admin": Flag.ADMIN in flags,
        "dangerous": Flag.ADMIN in flags,
        "pubsub": Flag.PUBSUB in flags,
        "fast": Flag.FAST in flags and Flag.MODULE not in flags,
        "slow": not flags & (Flag.FAST | Flag.MODULE),
        "blocking": Flag.BLOCKING in flags,
    }
    return tuple(name for name in ACL_CATEGORIES if name in named or follows.get(name))
