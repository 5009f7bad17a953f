"""CLUSTER SLOT-STATS: how much of a node's data and work belongs to each slot."""

from collections.abc import Callable, Sequence

from russet._core import SlotMeter
from russet.cluster.family import LOOKS, VARIES, to_slot
from russet.cluster.member import member_of
from russet.cluster.protocol.slots import COUNT, EVERY_SLOT, Slots, each, span, to_bitmap
from russet.declare.arguments import integer
from russet.declare.contributions import Phase, on_start
from russet.declare.declaration import Family
from russet.declare.replies import SYNTAX, CommandError, Value, text, unknown_subcommand
from russet.declare.setting_types import Choice, Several
from russet.declare.settings import Setting
from russet.features.memory.key_sizes import MemoryCensus
from russet.features.pubsub.channels import PubSub
from russet.kernel.engine import Connection, Engine, Part

subcommand = Family("cluster").within("cluster")

_KINDS = ("cpu", "net", "mem")
_to_limit = integer(
    1, COUNT, error=f"ERR Limit has to lie in between 1 and {COUNT} (maximum number of slots)."
)


class _Kinds(Several):
    needs_a_word = True

    def parse(self, text: str) -> tuple[str, ...]:
        given = set(map(Choice("no", "yes", *_KINDS).parse, text.split() or [""]))
        return tuple(kind for kind in _KINDS if given & {kind, "yes"})

    def render(self, value: tuple[str, ...]) -> str:
        return "yes" if value == _KINDS else " ".join(value) or "no"


class SlotCosts(Part):
    """A slot's time and traffic, since it last came to this shard or statistics were reset."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.meter = SlotMeter()
        engine.on_shard_change.append(self._clear)
        engine.part(PubSub).on_shard_message.append(self.meter.charge_message)

    def count(self, *, time: bool, traffic: bool) -> None:
        self.meter.counts_time, self.meter.counts_bytes = time, traffic
        self.engine.set_slot_meter(self.meter if time or traffic else None)

    def reset_stats(self) -> None:
        self._clear(EVERY_SLOT)

    def _clear(self, slots: Slots) -> None:
        self.meter.clear(to_bitmap(slots))


def _follow_setting(engine: Engine, kinds: tuple[str, ...]) -> None:
    if "mem" in kinds and engine.in_command and engine.keyspace.slot_bytes(0) is None:
        raise ValueError("memory tracking cannot be enabled at runtime")
    engine.part(MemoryCensus).need(ENABLED.name, "mem" in kinds)
    if engine.mode == "cluster":
        engine.part(SlotCosts).count(time="cpu" in kinds, traffic="net" in kinds)


ENABLED: Setting[tuple[str, ...]] = Setting(
    "cluster-slot-stats-enabled",
    _Kinds(),
    (),
    "What CLUSTER SLOT-STATS gives beside the count of keys: any of cpu, net and mem, or yes.",
    apply=_follow_setting,
)


@on_start(Phase.LOAD, when=ENABLED.name)
def _start_counting(engine: Engine) -> None:
    """The setting was first applied before the engine became a node."""
    with engine.working():
        _follow_setting(engine, engine.settings[ENABLED])


@subcommand(
    LOOKS,
    arity=-4,
    tips=f"{VARIES} request_policy:all_shards",
    syntax="<SLOTSRANGE start-slot end-slot | ORDERBY metric [LIMIT limit] [ASC | DESC]>",
)
def cluster_slot_stats(call: Connection, *words: bytes) -> Value:
    """Give the keys, memory, time and traffic of each slot that this node's shard serves."""
    served, metrics = member_of(call).topology.myself.head.slots, _metrics(call)
    match [word.lower() for word in words]:
        case [b"slotsrange", start, end]:
            if (first := to_slot(start)) > (last := to_slot(end)):
                raise CommandError(
                    f"ERR Start slot number {first} is greater than end slot number {last}"
                )
            slots = list(each(served & span(first, last)))
        case [b"orderby", name, *options]:
            if (metric := metrics.get(text(name))) is None:
                raise CommandError("ERR Unrecognized sort metric for ORDERBY.")
            limit, descends = _parse_order(options)
            slots = sorted(each(served), key=metric, reverse=descends)[:limit]
        case _:
            raise unknown_subcommand("cluster", b"SLOT-STATS")
    return [[slot, {name: metric(slot) for name, metric in metrics.items()}] for slot in slots]


def _metrics(call: Connection) -> dict[str, Callable[[int], int]]:
    engine, kinds = call.engine, call.engine.settings[ENABLED]
    metrics: dict[str, Callable[[int], int]] = {"key-count": call.db.count_in_slot}
    if "mem" in kinds:
        metrics["memory-bytes"] = lambda slot: engine.keyspace.slot_bytes(slot) or 0
    if "cpu" in kinds:
        metrics["cpu-usec"] = engine.part(SlotCosts).meter.microseconds
    if "net" in kinds:
        meter = engine.part(SlotCosts).meter
        metrics |= {"network-bytes-in": meter.bytes_in, "network-bytes-out": meter.bytes_out}
    return metrics


def _parse_order(options: Sequence[bytes]) -> tuple[int, bool]:
    limits, directions, words = [], [], iter(options)
    for word in words:
        if word == b"limit" and (operand := next(words, None)) is not None:
            limits.append(_to_limit(operand))
        elif word in (b"asc", b"desc"):
            directions.append(word)
        else:
            raise CommandError(SYNTAX)
        if len(limits) > 1 or len(directions) > 1:
            raise CommandError("ERR Multiple filters of the same type are disallowed.")
    return (limits[0] if limits else COUNT), directions != [b"asc"]
