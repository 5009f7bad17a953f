"""A connection's state as plain values, by which it goes on in another process unnoticed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from russet._core import encode_request, monotonic
from russet.features.acl.access import Access
from russet.features.acl.permissions import USER
from russet.features.blocking.waits import WAIT
from russet.features.monitoring.monitor import is_monitor
from russet.features.pubsub.channels import PubSub
from russet.features.scripting.debugger.mode import DEBUG_MODE
from russet.features.tracking.caches import Tracking
from russet.features.transactions.watching import Transactions
from russet.kernel.engine import Connection, Engine
from russet.store.setup import SURELY_REFUSED, Argv, resubscribing
from russet.store.timeouts import what_remains


@dataclass
class Passport:
    id: int
    addresses: tuple[str, str]
    age: float
    user: bytes | None
    """`None` if it has yet to sign in."""
    setup: list[Argv]
    """The requests that give a new connection the same state."""
    queued: list[Argv]
    """Those of its transaction."""
    replies_to_skip: int
    waited: float | None
    """For how long its first request has been blocked, if it has."""
    requests: bytes
    replies: bytes
    journal: tuple[Any, ...] | None


def issue(connection: Connection) -> Passport | None:
    """None for a link of replication, or a client that has TLS or the debugger or is closing."""
    in_transit, user = connection.in_transit(), USER.of(connection)
    if (
        connection.peer
        or connection.closing
        or DEBUG_MODE.of(connection)
        or not (user and in_transit)
    ):
        return None
    (requests, replies), waited = in_transit, None
    if wait := WAIT.of(connection):
        argv, waited = list(wait.argv), monotonic() - wait.began
        if rest := what_remains(argv, waited):
            argv[rest[0]] = rest[1]
        requests = encode_request(argv) + requests
    return Passport(
        id=connection.id,
        addresses=(connection.address, connection.local_address),
        age=monotonic() - connection.created,
        user=user.name if connection.authenticated else None,
        setup=list(_setup_of(connection)),
        queued=[*connection.queued(), *[SURELY_REFUSED] * connection.is_doomed],
        replies_to_skip=connection.replies_to_skip,
        waited=waited,
        requests=requests,
        replies=replies,
        journal=connection.export_receipts(),
    )


def admit(engine: Engine, passports: list[Passport], descriptors: list[int]) -> list[Connection]:
    """Make their connections. No request runs until each has its subscriptions back."""
    connections = []
    for passport, descriptor in zip(passports, descriptors, strict=True):
        engine.last_connection_id = passport.id - 1
        connections.append(connection := engine.connect(*passport.addresses))
        connection.descriptor, connection.created = descriptor, monotonic() - passport.age
    pairs = list(zip(connections, passports, strict=True))
    with engine.lock:
        # A monitor would be shown the setting up of those after it.
        for connection, passport in sorted(pairs, key=lambda pair: [b"MONITOR"] in pair[1].setup):
            _set_up(connection, passport)
    for connection, passport in sorted(pairs, key=lambda pair: -(pair[1].waited or 0)):
        connection.feed(passport.requests)
    return connections


def _set_up(connection: Connection, passport: Passport) -> None:
    access = connection.engine.part(Access)
    if passport.user is not None:
        access.sign_in(connection, None)
    for request in passport.setup:
        connection.call(request)
    for request in passport.queued:
        connection.call(request, ask=True)
    if passport.user is not None:
        access.sign_in(connection, access.users[passport.user])
    connection.discard_output()
    connection.send_encoded(passport.replies)
    connection.replies_to_skip = passport.replies_to_skip
    if passport.journal:
        connection.import_receipts(passport.journal)


def _setup_of(connection: Connection) -> Iterator[Argv]:
    if connection.protocol == 3:
        yield [b"HELLO", b"3"]
    for words, value in (
        ([b"SETNAME"], connection.name),
        ([b"SETINFO", b"LIB-NAME"], connection.library_name),
        ([b"SETINFO", b"LIB-VER"], connection.library_version),
        ([b"NO-TOUCH"], b"ON" * connection.no_touch),
        ([b"NO-EVICT"], b"ON" * connection.no_evict),
    ):
        if value:
            yield [b"CLIENT", *words, value]
    yield from _watching(connection)
    yield [b"SELECT", b"%d" % connection.db.index]
    yield from _tracking(connection)
    if held := connection.engine.part(PubSub).subscribers.get(connection):
        kinds = (b"", held.channels), (b"P", held.patterns), (b"S", held.shard_channels)
        yield from resubscribing({prefix + b"SUBSCRIBE": names for prefix, names in kinds})
    if is_monitor(connection):
        yield [b"MONITOR"]
    if connection.in_transaction:
        yield [b"MULTI"]


def _watching(connection: Connection) -> Iterator[Argv]:
    transactions = connection.engine.part(Transactions)
    if transactions.is_touched(connection):
        yield [b"CLIENT", b"SPOIL-WATCH"]
        return
    for db, key in transactions.watched.get(connection, ()):
        yield from ([b"SELECT", b"%d" % db.index], [b"WATCH", key])


def _tracking(connection: Connection) -> Iterator[Argv]:
    tracking = connection.engine.existing(Tracking)
    if not (tracking and (cache := tracking.caches.get(connection))):
        return
    options = [cache.mode.encode()] if cache.mode else []
    options += [b"REDIRECT", b"%d" % cache.redirect] if cache.redirect else []
    options += [word for prefix in cache.prefixes for word in (b"PREFIX", prefix)]
    yield [b"CLIENT", b"TRACKING", b"ON", *options, *[b"NOLOOP"] * cache.no_loop]
    if cache.exempt:
        yield [b"CLIENT", b"CACHING", b"YES" if cache.mode == "optin" else b"NO"]
