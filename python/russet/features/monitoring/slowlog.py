"""SLOWLOG: the latest commands that ran for long."""

from collections import deque
from itertools import count, islice
from typing import Annotated, NamedTuple

from russet.declare.arguments import integer
from russet.declare.contributions import Fields, reports
from russet.declare.declaration import Family
from russet.declare.flags import Flag
from russet.declare.replies import OK, Reply, Value, unknown_subcommand
from russet.declare.setting_types import Integer, Size
from russet.declare.settings import Setting
from russet.features.monitoring.redaction import redacted
from russet.kernel.engine import Connection, Engine, Part, SlowRequest

subcommand = Family("server").container("slowlog", "Inspect the log of slow commands.")

_ADMIN = "admin loading stale"
_SKIP = int(Flag.SKIP_SLOWLOG)
_Count = Annotated[int, integer(-1, error="ERR count should be greater than or equal to -1")]


class Entry(NamedTuple):
    id: int
    second: int
    microseconds: int
    words: list[bytes]
    address: Value
    client_name: Value


class Tally(NamedTuple):
    """Of the entries that have been made, whether or not they are still kept."""

    entries: int = 0
    microseconds: int = 0
    longest: int = 0

    def including(self, microseconds: int) -> "Tally":
        longest = max(self.longest, microseconds)
        return Tally(self.entries + 1, self.microseconds + microseconds, longest)


class SlowLog(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.entries = deque[Entry]()
        """The latest first."""
        self.total = Tally()
        self._by_command: dict[int, Tally] = {}
        self._ids = count()

    def reset_stats(self) -> None:
        self.total, self._by_command = Tally(), {}

    def statistics_of(self, command_number: int) -> Fields:
        """What INFO commandstats adds for a command that has been slow."""
        if not (tally := self._by_command.get(command_number)):
            return {}
        return {
            "slowlog_count": tally.entries,
            "slowlog_time_ms_sum": tally.microseconds / 1000,
            "slowlog_time_ms_max": tally.longest / 1000,
        }

    def record(self, slow: SlowRequest) -> None:
        if not self.engine.settings[MAX_LEN]:
            return
        client, second = slow.connection.caller or slow.connection, self.engine.keyspace.now // 1000
        words, microseconds = self._abridged(slow), slow.nanoseconds // 1000
        entry = Entry(next(self._ids), second, microseconds, words, client.address, client.name)
        self.entries.appendleft(entry)
        while len(self.entries) > self.engine.settings[MAX_LEN]:
            self.entries.pop()
        self.total, number = self.total.including(microseconds), slow.command.number
        self._by_command[number] = self._by_command.get(number, Tally()).including(microseconds)

    def _abridged(self, slow: SlowRequest) -> list[bytes]:
        most, longest = self.engine.settings[MAX_WORDS], self.engine.settings[MAX_WORD_SIZE]
        words = []
        for word, cut in zip(
            redacted(self.engine.catalog, slow.command, slow.argv)[:most], slow.cut, strict=False
        ):
            more = cut + max(len(word) - longest, 0)
            words.append(word[:longest] + b"... (%d more bytes)" % more if more else word)
        if len(slow.argv) > most:
            words[-1] = b"... (%d more arguments)" % (len(slow.argv) - most + 1)
        return words


def _record(slow: SlowRequest) -> None:
    if not (slow.command.bits & _SKIP or slow.connection.is_loading):
        slow.connection.engine.part(SlowLog).record(slow)


@reports("stats")
def _report(engine: Engine) -> Fields:
    total = engine.part(SlowLog).total
    return {
        "slowlog_commands_count": total.entries,
        "slowlog_commands_time_ms_max": total.longest / 1000,
        "slowlog_commands_time_ms_sum": total.microseconds / 1000,
    }


def _set_threshold(engine: Engine, microseconds: int) -> None:
    engine.listen_for_slow(_record, None if microseconds < 0 else microseconds * 1000)


THRESHOLD = Setting(
    "slowlog-log-slower-than",
    Integer(-1),
    10_000,
    "SLOWLOG records commands that take this many microseconds; -1 records none.",
    apply=_set_threshold,
)
MAX_LEN = Setting("slowlog-max-len", Integer(), 128, "How many entries SLOWLOG keeps.")
MAX_WORDS = Setting(
    "slowlog-entry-max-argc", Integer(2, 2**31 - 1), 32, "The most words in an entry of SLOWLOG."
)
MAX_WORD_SIZE = Setting(
    "slowlog-entry-max-string-len", Size(1), 128, "The longest word in an entry of SLOWLOG."
)


@subcommand(
    _ADMIN,
    tips="request_policy:all_nodes nondeterministic_output",
    surplus=str(unknown_subcommand("slowlog", b"get")),
)
def slowlog_get(call: Connection, count: _Count = 10) -> list[Value]:
    """Give the latest entries; -1 gives all."""
    return list(islice(call.engine.part(SlowLog).entries, None if count < 0 else count))


@subcommand(_ADMIN, tips="request_policy:all_nodes response_policy:agg_sum nondeterministic_output")
def slowlog_len(call: Connection) -> int:
    """Count the entries."""
    return len(call.engine.part(SlowLog).entries)


@subcommand(_ADMIN, tips="request_policy:all_nodes response_policy:all_succeeded")
def slowlog_reset(call: Connection) -> Reply:
    """Forget the entries."""
    call.engine.part(SlowLog).entries.clear()
    return OK
