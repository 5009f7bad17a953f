"""The settings of snapshots and the log. They do nothing until a data directory is opened."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from russet.declare.setting_types import Boolean, Choice, Integer, Several, Size, Text
from russet.declare.settings import Setting
from russet.kernel.engine import Engine, Part

IN_MEMORY = "this store is in memory only, and has no data directory"


class Followers(Part):
    """The callbacks that hear of a change to these settings. `ValueError` refuses the change."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.callbacks: list[Callable[[], object]] = []


def _announce(engine: Engine, _: object) -> None:
    if followers := engine.existing(Followers):
        for follow in followers.callbacks:
            follow()


def _turn_log(engine: Engine, is_on: bool) -> None:
    if is_on and engine.in_command and not engine.existing(Followers):
        raise ValueError(IN_MEMORY)
    _announce(engine, is_on)


class SaveRules(Several):
    """Pairs of seconds and changes."""

    empty_word = "0"

    def parse(self, text: str) -> tuple[tuple[int, int], ...]:
        words = [word.removeprefix("+") for word in text.split()]
        if len(words) % 2 or not all(word.isascii() and word.isdigit() for word in words):
            raise ValueError("Invalid save parameters")
        rules = tuple(zip(map(int, words[::2]), map(int, words[1::2]), strict=True))
        if any(seconds < 1 for seconds, _ in rules):
            raise ValueError("Invalid save parameters")
        return rules

    def render(self, value: tuple[tuple[int, int], ...]) -> str:
        return " ".join(f"{seconds} {changes}" for seconds, changes in value)


@dataclass(frozen=True)
class EntryName(Text):
    """The name of something directly within a directory."""

    setting: str
    kind: str = "filename"
    may_be_empty: bool = False

    def parse(self, text: str) -> str:
        if not (text or self.may_be_empty):
            raise ValueError(f"{self.setting} can't be empty")
        if text in (".", "..") or set(text) & set("/\\\0"):
            raise ValueError(f"{self.setting} can't be a path, just a {self.kind}")
        return text


class ExistingDirectory(Text):
    """Kept as an absolute path, because the process that holds a store may change directory."""

    def parse(self, text: str) -> str:
        try:
            os.scandir(text).close()
        except OSError as error:
            raise ValueError(error.strerror) from None
        return self.render(text)

    def render(self, value: str) -> str:
        return str(Path(value).resolve())


DIR = Setting(
    "dir",
    ExistingDirectory(),
    ".",
    "The directory of the data files.",
    protected=True,
    apply=_announce,
)
DBFILENAME = Setting(
    "dbfilename",
    EntryName("dbfilename", may_be_empty=True),
    "dump.rdb",
    "The name of the snapshot. If it is empty, none is loaded and saving fails.",
    protected=True,
    apply=_announce,
)
SAVE = Setting(
    "save",
    SaveRules(),
    ((3600, 1), (300, 100), (60, 10000)),
    "Pairs of seconds and changes: a snapshot is saved once both of a pair have passed.",
    apply=_announce,
    repeats=lambda earlier, later: earlier + later if later else (),
    to_lines=lambda rules: [tuple(map(str, rule)) for rule in rules] or [("",)],
)
STOP_WRITES_ON_BGSAVE_ERROR = Setting(
    "stop-writes-on-bgsave-error",
    Boolean(),
    True,
    "Whether writes are refused while the `save` rules cannot be kept.",
    apply=_announce,
)
RDBCOMPRESSION = Setting("rdbcompression", Boolean(), True, "Whether snapshots compress strings.")
RDBCHECKSUM = Setting(
    "rdbchecksum", Boolean(), True, "Whether RDB checksums are written and checked.", immutable=True
)
RDB_SAVE_INCREMENTAL_FSYNC = Setting(
    "rdb-save-incremental-fsync", Boolean(), True, "Whether a snapshot is synced every 4 MB."
)
RDB_KEY_SAVE_DELAY = Setting(
    "rdb-key-save-delay",
    Integer(-(2**31), 2**31 - 1),
    0,
    "For tests: the microseconds that saving each key takes.",
    hidden=True,
)
SANITIZE_DUMP_PAYLOAD = Setting(
    "sanitize-dump-payload",
    Choice("no", "yes", "clients"),
    "no",
    "Whatever this says, every payload and file is checked in full.",
)

APPENDONLY = Setting(
    "appendonly", Boolean(), False, "Whether every write is logged.", apply=_turn_log
)
APPENDFSYNC = Setting(
    "appendfsync",
    Choice("everysec", "always", "no"),
    "everysec",
    "When the log is synced to disk.",
    apply=_announce,
)
APPENDFILENAME = Setting(
    "appendfilename",
    EntryName("appendfilename"),
    "appendonly.aof",
    "What the names of the log's files start with.",
    immutable=True,
)
APPENDDIRNAME = Setting(
    "appenddirname",
    EntryName("appenddirname", "dirname"),
    "appendonlydir",
    "The directory of the log, within `dir`.",
    immutable=True,
)
AOF_LOAD_TRUNCATED = Setting(
    "aof-load-truncated", Boolean(), True, "Whether a log that was cut short is repaired."
)
AOF_LOAD_CORRUPT_TAIL = Setting(
    "aof-load-corrupt-tail-max-size",
    Integer(),
    0,
    "A log that is damaged within fewer than so many bytes of its end is loaded up to there.",
)
AOF_DISABLE_AUTO_GC = Setting(
    "aof-disable-auto-gc",
    Boolean(),
    False,
    "Keep the files of the log that a rewrite has replaced.",
    hidden=True,
)
KEY_LOAD_DELAY = Setting(
    "key-load-delay",
    Integer(-(2**31), 2**31 - 1),
    0,
    "For tests: the microseconds that loading each key, or each command of a log, takes.",
    apply=lambda engine, microseconds: engine.keyspace.set_load_delay(max(microseconds, 0)),
    hidden=True,
)
PROPAGATION_ERROR_BEHAVIOR = Setting(
    "propagation-error-behavior",
    Choice("ignore", "panic", "panic-on-replicas"),
    "ignore",
    "With `panic`, a command in the append-only log that fails stops the start.",
)
AOF_USE_RDB_PREAMBLE = Setting(
    "aof-use-rdb-preamble",
    Boolean(),
    True,
    "Whether a rewritten log starts with a snapshot, rather than with RESTORE commands.",
)
AOF_TIMESTAMP_ENABLED = Setting(
    "aof-timestamp-enabled",
    Boolean(),
    False,
    "Whether the log notes the time each second.",
    apply=_announce,
)
AOF_CHECKSUM = Setting(
    "aof-checksum",
    Boolean(),
    True,
    "Whether each write to the log ends in a checksum, on a line that Redis and Valkey skip.",
    apply=_announce,
)
AOF_REWRITE_INCREMENTAL_FSYNC = Setting(
    "aof-rewrite-incremental-fsync", Boolean(), True, "Whether a rewrite is synced every 4 MB."
)
NO_APPENDFSYNC_ON_REWRITE = Setting(
    "no-appendfsync-on-rewrite",
    Boolean(),
    False,
    "Whether `everysec` waits for a save or a rewrite to end.",
)
AUTO_AOF_REWRITE_PERCENTAGE = Setting(
    "auto-aof-rewrite-percentage",
    Integer(0, 2**31 - 1),
    100,
    "By how much the log grows before it is rewritten; 0 is never.",
)
AUTO_AOF_REWRITE_MIN_SIZE = Setting(
    "auto-aof-rewrite-min-size", Size(), 64 << 20, "The smallest log that is rewritten by itself."
)
