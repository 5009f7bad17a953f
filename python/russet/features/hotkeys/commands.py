"""HOTKEYS."""

from collections import deque

from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.replies import OK, SYNTAX, CommandError, Reply, Value, text
from russet.features.hotkeys.session import SLOT_COUNT, HotKeys, Plan, Session
from russet.kernel.engine import Connection, Engine

subcommand = Family("server").container("hotkeys", "Find the keys that cost the most.")

_ADMIN = "admin noscript"
_EACH_NODE = "request_policy:special"

_to_metric_count = integer(1, 2, error="ERR METRICS count must be > 0 and <= 2")
_to_count = integer(1, 64, error="ERR COUNT must be between 1 and 64")
_to_seconds = integer(1, 1_000_000, error="ERR DURATION must be between 1 and 1000000")
_to_ratio = integer(1, 2**31 - 1, error="ERR SAMPLE ratio must be positive")
_to_slot_count = integer(1, SLOT_COUNT, error=f"ERR SLOTS count must be between 1 and {SLOT_COUNT}")
_to_slot = integer(0, SLOT_COUNT - 1, error="ERR Invalid or out of range slot")


@subcommand(
    _ADMIN,
    tips=_EACH_NODE,
    syntax="METRICS count [CPU] [NET] [COUNT k] [DURATION seconds] [SAMPLE ratio] "
    "[SLOTS count slot [slot ...]]",
)
def hotkeys_start(call: Connection, *words: bytes) -> Reply:
    """Begin to charge the time and the bytes of commands to their keys."""
    hot_keys, rest = call.engine.part(HotKeys), deque(words)
    if hot_keys.active:
        raise CommandError("ERR hotkey tracking session already in progress")
    plan = _take_metrics(rest)
    while rest:
        match rest.popleft().lower() if len(rest) > 1 else None:
            case b"count":
                plan.count = _to_count(rest.popleft())
            case b"duration":
                plan.seconds = _to_seconds(rest.popleft())
            case b"sample":
                plan.sample_ratio = _to_ratio(rest.popleft())
            case b"slots" if plan.slots:
                raise CommandError("ERR SLOTS parameter already specified")
            case b"slots":
                plan.slots = _take_slots(call.engine, rest)
            case _:
                raise CommandError(SYNTAX)
    hot_keys.session = Session(call.engine, plan)
    return OK


def _take_metrics(rest: deque[bytes]) -> Plan:
    """A metric that is unknown is passed over, since a later server may have it."""
    if len(rest) < 2 or rest.popleft().lower() != b"metrics":
        raise CommandError("ERR METRICS parameter is required")
    if (count := _to_metric_count(rest.popleft())) > len(rest):
        raise CommandError("ERR METRICS count does not match number of metric types provided")
    names = [rest.popleft().upper() for _ in range(count)]
    if not (known := [name for name in names if name in (b"CPU", b"NET")]):
        raise CommandError("ERR METRICS no valid metrics passed. Supported: CPU|NET")
    if len(set(known)) < len(known):
        raise CommandError(f"ERR METRICS {text(known[0])} defined more than once!")
    return Plan(by_time=b"CPU" in known, by_bytes=b"NET" in known)


def _take_slots(engine: Engine, rest: deque[bytes]) -> int:
    if engine.mode != "cluster":
        raise CommandError("ERR SLOTS parameter cannot be used in non-cluster mode")
    if (count := _to_slot_count(rest.popleft())) > len(rest):
        raise CommandError("ERR not enough slot numbers provided")
    owned, chosen = engine.shard_slots if engine.role == "master" else 0, 0
    for slot in (_to_slot(rest.popleft()) for _ in range(count)):
        if not owned >> slot & 1:
            raise CommandError(f"ERR slot {slot} not handled by this node")
        if chosen >> slot & 1:
            raise CommandError("ERR duplicate slot number")
        chosen |= 1 << slot
    return chosen


@subcommand(_ADMIN, tips=_EACH_NODE)
def hotkeys_stop(call: Connection) -> Reply | None:
    """End the tracking, and keep its figures."""
    if not (session := call.engine.part(HotKeys).active):
        return None
    session.stop()
    return OK


@subcommand(_ADMIN, tips=f"nondeterministic_output {_EACH_NODE} response_policy:special")
def hotkeys_get(call: Connection) -> Value:
    """Give the figures of the latest tracking, with its hottest keys."""
    session = call.engine.part(HotKeys).session
    return [dict(session.report())] if session else None


@subcommand(_ADMIN, tips=_EACH_NODE)
def hotkeys_reset(call: Connection) -> Reply:
    """Forget the figures of a tracking that has ended."""
    hot_keys = call.engine.part(HotKeys)
    if hot_keys.active:
        raise CommandError("ERR hotkey tracking session in progress, stop tracking first")
    hot_keys.session = None
    return OK
