"""LATENCY: spikes, and the spread of commands' running times."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, zip_longest

from russet.declare.declaration import Family
from russet.declare.replies import CommandError, Reply, Value, text
from russet.features.info.commands import LATENCY_TRACKING
from russet.features.latency.spikes import THRESHOLD, History, LatencyMonitor
from russet.kernel.engine import Connection

subcommand = Family("server").container("latency", "Inspect what has been slow.")

_ADMIN = "admin noscript loading stale"
_REPORT = "nondeterministic_output request_policy:all_nodes response_policy:special"
_GRAPH_WIDTH, _GRAPH_HEIGHT = 80, 4
_ADVICE = {
    "command": "SLOWLOG GET names the commands. Prefer SCAN and its kin to whole-value reads.",
    "fast-command": "These do little work, so the process was probably waiting for a core.",
    "expire-cycle": "Many keys, or large ones, expire at once. Spread their deadlines.",
    "eviction-cycle": "A lower maxmemory-eviction-tenacity evicts in shorter slices.",
    "aof": "The disk is slow or shared. Check its load, and the appendfsync setting.",
}


def _events(call: Connection) -> dict[str, History]:
    return call.engine.part(LatencyMonitor).events


@subcommand(_ADMIN, tips=_REPORT)
def latency_latest(call: Connection) -> list[Value]:
    """Give each event's latest spike, and its worst."""
    return [(event, *past.spikes[-1], past.worst) for event, past in _events(call).items()]


@subcommand(_ADMIN, tips=_REPORT)
def latency_history(call: Connection, event: bytes) -> list[Value]:
    """Give the time and the milliseconds of an event's spikes."""
    return list(_events(call).get(text(event), History()).spikes)


@subcommand(_ADMIN, tips="request_policy:all_nodes response_policy:agg_sum")
def latency_reset(call: Connection, *events: bytes) -> int:
    """Forget the spikes of some events, or of all."""
    known = _events(call)
    return sum(known.pop(name, None) is not None for name in [*map(text, events)] or list(known))


@subcommand(_ADMIN, tips=_REPORT)
def latency_graph(call: Connection, event: bytes) -> Reply:
    """Draw an event's spikes, with the age of each written downwards below it."""
    if (past := _events(call).get(text(event))) is None:
        raise CommandError(f"ERR No samples available for event '{text(event)}'")
    lines = _graph(text(event), past, call.engine.keyspace.now // 1000)
    return Reply.verbatim("".join(f"{line}\n" for line in lines))


def _graph(event: str, past: History, now: int) -> Iterator[str]:
    spikes = list(past.spikes)
    low, high = (pick(spike.milliseconds for spike in spikes) for pick in (min, max))
    yield f"{event} - high {high} ms, low {low} ms (all time high {past.worst} ms)"
    for start in range(0, len(spikes), _GRAPH_WIDTH):
        shown = spikes[start : start + _GRAPH_WIDTH]
        heights = [(s.milliseconds - low) * (_GRAPH_HEIGHT - 1) // (high - low or 1) for s in shown]
        yield "-" * _GRAPH_WIDTH
        for row in reversed(range(_GRAPH_HEIGHT)):
            yield "".join("#" if height >= row else " " for height in heights)
        yield ""
        yield from map("".join, zip_longest(*(_age(now - s.second) for s in shown), fillvalue=" "))


def _age(seconds: int) -> str:
    units = ((86400, "d"), (3600, "h"), (60, "m"))
    length, letter = next((unit for unit in units if seconds >= unit[0]), (1, "s"))
    return f"{seconds // length}{letter}"


@subcommand(_ADMIN, tips=_REPORT)
def latency_doctor(call: Connection) -> Reply:
    """Sum up the spikes in words, with advice."""
    if findings := [_finding(event, past) for event, past in _events(call).items()]:
        return Reply.verbatim("\n".join(findings))
    if threshold := call.engine.settings[THRESHOLD]:
        return Reply.verbatim(f"Nothing has taken {threshold} ms or more.\n")
    return Reply.verbatim(
        "Latency monitoring is disabled. "
        "Enable it with CONFIG SET latency-monitor-threshold <milliseconds>.\n"
    )


def _finding(event: str, past: History) -> str:
    average = sum(spike.milliseconds for spike in past.spikes) / len(past.spikes)
    advice = "".join(f"  {line}\n" for start, line in _ADVICE.items() if event.startswith(start))
    return (
        f"{event}: {len(past.spikes)} latency spikes (average {average:.0f}ms). "
        f"Worst all time event {past.worst}ms.\n{advice}"
    )


@subcommand(_ADMIN, tips=_REPORT)
def latency_histogram(call: Connection, *commands: bytes) -> Value:
    """Count the calls of some commands, or of all, that took up to 1, 2, 4... microseconds."""
    if not call.engine.settings[LATENCY_TRACKING]:
        return {}
    offered, stats = call.engine.commands, call.engine.command_stats()
    named = filter(None, map(offered.named, commands)) if commands else offered.commands.values()
    return {
        each.name: _histogram(row[4])
        for command in named
        for each in (command, *offered.subcommands(command))
        if (row := stats.get(each.number)) and row[0]
    }


def _histogram(buckets: list[tuple[int, int]]) -> Value:
    within = calls_within_microseconds(buckets)
    return {"calls": max(within.values(), default=0), "histogram_usec": within}


def calls_within_microseconds(buckets: list[tuple[int, int]]) -> dict[int, int]:
    counts = Counter[int]()
    for nanoseconds, count in buckets:
        counts[1 << ((nanoseconds - 1) // 1000).bit_length()] += count
    return dict(zip(counts, accumulate(counts.values()), strict=True))
