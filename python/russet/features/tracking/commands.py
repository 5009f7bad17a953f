"""The subcommands of CLIENT for client-side caching."""

from bisect import bisect
from collections import deque
from collections.abc import Sequence
from typing import Literal

from russet.declare.arguments import to_int
from russet.declare.declaration import Family
from russet.declare.replies import OK, SYNTAX, CommandError, Reply, Value, text
from russet.features.tracking.caches import Cache, Tracking
from russet.kernel.engine import Connection

subcommand = Family("connection", "@connection").within("client")

_TRAITS = "noscript loading stale sentinel"
_MODES: tuple[Literal["bcast", "optin", "optout"], ...] = ("bcast", "optin", "optout")
_OFF_FIRST = (
    "before disabling tracking for this client, and then re-enabling it with a different mode."
)


def _read_options(call: Connection, options: Sequence[bytes]) -> tuple[set[str], int, list[bytes]]:
    """Give the switches, the client to redirect to, and the prefixes."""
    switches, redirect, prefixes, words = set(), 0, [], deque(options)
    while words:
        word = text(words.popleft().lower())
        if word == "redirect" and words:
            if redirect:
                raise CommandError("ERR A client can only redirect to a single other client")
            if (redirect := to_int(words.popleft())) not in call.engine.connections:
                raise CommandError("ERR The client ID you want redirect to does not exist")
        elif word == "prefix" and words:
            prefixes.append(words.popleft())
        elif word in (*_MODES, "noloop"):
            switches.add(word)
        else:
            raise CommandError(SYNTAX)
    return switches, redirect, prefixes


def _check_mode(switches: set[str], has_prefixes: bool, current: Cache | None) -> None:
    opts = switches & {"optin", "optout"}
    if has_prefixes and "bcast" not in switches:
        raise CommandError("ERR PREFIX option requires BCAST mode to be enabled")
    if current and (current.mode == "bcast") != ("bcast" in switches):
        raise CommandError(f"ERR You can't switch BCAST mode on/off {_OFF_FIRST}")
    if opts and "bcast" in switches:
        raise CommandError("ERR OPTIN and OPTOUT are not compatible with BCAST")
    if len(opts) > 1:
        raise CommandError("ERR You can't specify both OPTIN mode and OPTOUT mode")
    if opts and current and current.mode not in (None, *opts):
        raise CommandError(f"ERR You can't switch OPTIN/OPTOUT mode {_OFF_FIRST}")


def _overlapping(prefixes: Sequence[bytes]) -> set[bytes]:
    """Those that start with another, or start another."""
    found, stem = set(), None
    for prefix in sorted(prefixes):
        if stem is not None and prefix.startswith(stem):
            found |= {stem, prefix}
        else:
            stem = prefix
    return found


def _check_overlaps(prefixes: Sequence[bytes], existing: list[bytes]) -> None:
    """`existing` is sorted, and only an empty one among them overlaps the others."""
    overlapping = _overlapping(prefixes)
    for at, prefix in enumerate(prefixes):
        place = bisect(existing, prefix)
        nearest = existing[:1] + existing[max(place - 1, 0) : place + 1]
        later = prefixes[at + 1 :] if prefix in overlapping else ()
        for kind, others in (("an existing", nearest), ("another provided", later)):
            for other in others:
                if prefix.startswith(other) or other.startswith(prefix):
                    raise CommandError(
                        f"ERR Prefix '{text(prefix)}' overlaps with {kind} prefix '{text(other)}'. "
                        "Prefixes for a single client must not overlap."
                    )


@subcommand(
    _TRAITS,
    syntax="<ON | OFF> [REDIRECT client-id] [PREFIX prefix ...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
)
def client_tracking(call: Connection, state: bytes, *options: bytes) -> Reply:
    """Start or stop hearing when keys that this client may have cached change."""
    tracking = call.engine.part(Tracking)
    switches, redirect, prefixes = _read_options(call, options)
    if state.lower() == b"off":
        tracking.disable(call)
        return OK
    if state.lower() != b"on":
        raise CommandError(SYNTAX)
    _check_mode(switches, bool(prefixes), tracking.caches.get(call))
    cache = tracking.caches.get(call) or Cache()
    _check_overlaps(prefixes, cache.prefixes)
    cache.mode = next((mode for mode in _MODES if mode in switches), None)
    cache.redirect, cache.redirect_is_broken = redirect, False
    cache.no_loop = "noloop" in switches
    tracking.enable(call, cache, (prefixes or [b""]) if cache.mode == "bcast" else ())
    return OK


@subcommand(_TRAITS, syntax="<YES | NO>")
def client_caching(call: Connection, answer: bytes) -> Reply:
    """Say whether to track the keys of the next command, in OPTIN or OPTOUT mode."""
    tracking = call.engine.part(Tracking)
    if (cache := tracking.caches.get(call)) is None:
        raise CommandError(
            "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN "
            "or OPTOUT mode enabled"
        )
    if (mode := {b"yes": "optin", b"no": "optout"}.get(answer.lower())) is None:
        raise CommandError(SYNTAX)
    if cache.mode != mode:
        raise CommandError(
            f"ERR CLIENT CACHING {text(answer.upper())} is only valid when tracking is enabled in "
            f"{mode.upper()} mode."
        )
    tracking.exempt_next_command(call)
    return OK


@subcommand(_TRAITS)
def client_getredir(call: Connection) -> int:
    """Give the ID of the client that hears for this one: 0 for itself, -1 if tracking is off."""
    cache = call.engine.part(Tracking).caches.get(call)
    return cache.redirect if cache else -1


@subcommand(_TRAITS)
def client_trackinginfo(call: Connection) -> Value:
    """Describe how this client's keys are tracked."""
    if (cache := call.engine.part(Tracking).caches.get(call)) is None:
        return {"flags": Reply.set(["off"]), "redirect": -1, "prefixes": []}
    flags = {
        "on": True,
        cache.mode: cache.mode is not None,
        "caching-yes": cache.exempt and cache.mode == "optin",
        "caching-no": cache.exempt and cache.mode == "optout",
        "noloop": cache.no_loop,
        "broken_redirect": cache.redirect_is_broken,
    }
    return {
        "flags": Reply.set([flag for flag, is_set in flags.items() if is_set]),
        "redirect": cache.redirect,
        "prefixes": cache.prefixes,
    }
