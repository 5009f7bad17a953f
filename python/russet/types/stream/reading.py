"""XREAD and XREADGROUP."""

from collections.abc import Sequence
from functools import partial

from russet.declare.arguments import INT_MAX, integer, to_int
from russet.declare.keys import keys
from russet.declare.replies import NULL_ARRAY, SYNTAX, CommandError, Reply, Value
from russet.features.blocking.waits import may_wait, wait_for_keys
from russet.kernel.engine import Connection
from russet.types.stream import native
from russet.types.stream.claim_waits import ClaimAlarms, ClaimTerms
from russet.types.stream.grammar import command, no_key_or_group

_to_milliseconds = integer(
    0, error="ERR timeout is not an integer or out of range", out_of_range="ERR timeout is negative"
)
_to_min_idle = integer(
    0,
    error="ERR min-idle-time is not an integer or out of range",
    out_of_range="ERR min-idle-time must be a positive integer",
)
_GROUP_OPERANDS = {b"group": 2, b"claim": 1, b"noack": 0}
_STREAMS = "STREAMS key [key ...] id [id ...]"


class _Options:
    count = 0
    seconds: float | None = None
    member: Sequence[bytes] = ()
    """The group and the consumer."""
    no_ack = False
    min_idle: int | None = None

    def __init__(self, call: Connection, words: Sequence[bytes], grouped: bool) -> None:
        at = 0
        while (left := len(words) - at - 1) >= 0:
            word = words[at].lower()
            if word == b"streams" and left:
                if left % 2:
                    raise _unbalanced(grouped)
                middle = at + 1 + left // 2
                self.keys, self.ids = words[at + 1 : middle], words[middle:]
                return
            if word == b"count" and left:
                self.count = to_int(words[at + 1])
            elif word == b"block" and left:
                self.seconds = _timeout(call, words[at + 1])
            elif left < _GROUP_OPERANDS.get(word, INT_MAX):
                break
            elif not grouped:
                raise CommandError(
                    f"ERR The {word.upper().decode()} option is only supported by XREADGROUP. "
                    "You called XREAD instead."
                )
            elif word == b"group":
                self.member = words[at + 1 : at + 3]
            elif word == b"claim":
                self.min_idle = _to_min_idle(words[at + 1])
            else:
                self.no_ack = True
            at += 1 + _GROUP_OPERANDS.get(word, 1)
        raise CommandError(SYNTAX)


def _timeout(call: Connection, word: bytes) -> float:
    milliseconds = _to_milliseconds(word)
    if milliseconds > INT_MAX - call.engine.keyspace.now:
        raise CommandError("ERR timeout is out of range")
    return milliseconds / 1000


def _unbalanced(grouped: bool) -> CommandError:
    name, wanted = ("xreadgroup", "ID or '>'") if grouped else ("xread", "ID, '+', or '$'")
    return CommandError(
        f"ERR Unbalanced '{name}' list of streams: for each stream key an {wanted} must be "
        "specified."
    )


def _by_key(call: Connection, found: list[tuple[bytes, Reply]]) -> Value:
    return Reply.map(found) if call.protocol == 3 else found


def _lone_position(call: Connection, key: bytes, word: bytes) -> int:
    """The ID to read after."""
    end = native.end(call.db, key, word == b"+")
    if word == b">":
        raise CommandError(
            "ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> "
            "<consumer> option."
        )
    return end if word in (b"$", b"+") else native.parse_id(word)


@command(
    "readonly blocking",
    keys("RO access", limit=2, after=b"STREAMS"),
    arity=-4,
    syntax=f"[COUNT count] [BLOCK milliseconds] {_STREAMS}",
)
def xread(call: Connection, *words: bytes) -> Value:
    """Give the entries after an ID in each stream, or wait for some."""
    options = _Options(call, words, False)
    wanted = [
        (key, _lone_position(call, key, word))
        for key, word in zip(options.keys, options.ids, strict=True)
    ]
    found = [
        (key, entries)
        for key, after in wanted
        if (entries := native.read(call.db, key, after, options.count)) is not None
    ]
    if found:
        return _by_key(call, found)
    if options.seconds is None:
        return NULL_ARRAY
    # When the request is run again, `$` must still mean the end as it is now.
    call.argv[-len(wanted) :] = [
        native.format_id(after) if word == b"$" else word
        for word, (_, after) in zip(options.ids, wanted, strict=True)
    ]
    is_in_vain = partial(native.has_nothing_new, call.db, *zip(*wanted, strict=True))
    return wait_for_keys(call, options.keys, options.seconds, "stream", is_in_vain=is_in_vain)


def _group_position(call: Connection, key: bytes, group: bytes, word: bytes) -> int | None:
    """The ID after which to read the consumer's own entries again; `None` asks for new ones."""
    if not native.has_group(call.db, key, group):
        raise no_key_or_group(key, group, " in XREADGROUP with GROUP option")
    if word in (b"$", b"+"):
        raise CommandError(
            f"ERR The {word.decode()} ID is meaningless in the context of XREADGROUP: you want to "
            "read the history of this consumer by specifying a proper ID, or use the > ID to get "
            f"new messages. The {word.decode()} ID would just return an empty result set."
        )
    return None if word == b">" else native.parse_id(word)


def _wait_as_member(call: Connection, options: _Options, seconds: float) -> Value:
    streams, (group, consumer), min_idle = tuple(options.keys), options.member, options.min_idle
    if min_idle is not None and may_wait(call):
        alarms, terms = call.engine.part(ClaimAlarms), ClaimTerms(call.db, streams, group, min_idle)
        alarms.suspend(call, seconds, terms)
        is_in_vain = partial(alarms.is_in_vain, terms, consumer)
    else:
        is_in_vain = partial(native.group_has_nothing_new, call.db, streams, group, consumer, None)
    return wait_for_keys(call, streams, seconds, "stream", on_loss=True, is_in_vain=is_in_vain)


@command(
    "write blocking",
    keys("RO access", 4, limit=2, after=b"STREAMS"),
    arity=-7,
    syntax="GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] "
    + _STREAMS,
)
def xreadgroup(call: Connection, *words: bytes) -> Value:
    """Give a consumer entries that are new to its group, or its own pending ones again."""
    options = _Options(call, words, True)
    if not options.member:
        raise CommandError("ERR Missing GROUP option for XREADGROUP")
    group, consumer = options.member
    wanted = [
        (key, _group_position(call, key, group, word))
        for key, word in zip(options.keys, options.ids, strict=True)
    ]
    found = []
    for key, after in wanted:
        member = (key, group, consumer)
        if after is None:
            entries = native.read_new(
                call.db, member, options.count, options.no_ack, options.min_idle
            )
        else:
            entries = native.read_again(call.db, member, after, options.count)
        if entries is not None:
            found.append((key, entries))
    if found:
        return _by_key(call, found)
    return (
        NULL_ARRAY if options.seconds is None else _wait_as_member(call, options, options.seconds)
    )
