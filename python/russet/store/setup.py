"""What a connection has set up on its server, as its requests and replies show."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Self

Argv = Sequence[bytes]

SUBSCRIBES = {
    b"subscribe": b"subscribe",
    b"psubscribe": b"psubscribe",
    b"ssubscribe": b"ssubscribe",
    b"unsubscribe": b"subscribe",
    b"punsubscribe": b"psubscribe",
    b"sunsubscribe": b"ssubscribe",
}
"""Each command that changes subscriptions, with the one that makes those of its kind."""

_LASTING_CLIENT_COMMANDS = frozenset(
    {b"setname", b"setinfo", b"tracking", b"no-touch", b"no-evict"}
)
SURELY_REFUSED: Argv = [b"GET"]
"""It dooms a transaction again, in place of a command that another owner might accept."""


def resubscribing(subscriptions: Mapping[bytes, Collection[bytes]]) -> list[Argv]:
    """The requests that bring back the names that each command has subscribed to."""
    requests: list[Argv] = [[verb, *names] for verb, names in subscriptions.items() if names]
    return [[b"CLIENT", b"RESUBSCRIBE", b"%d" % len(requests)], *requests] if requests else []


class Setup:
    def __init__(self) -> None:
        self._clear()

    @classmethod
    def after(cls, requests: Iterable[Argv]) -> Self:
        """That of a new connection, once these have succeeded."""
        setup = cls()
        for name, *arguments in requests:
            if name.lower() in SUBSCRIBES:
                setup.subscriptions[name.lower()] = set(arguments)
            else:
                setup.note([name, *arguments], b"%" if arguments == [b"3"] else b"+")
        return setup

    def note(self, argv: Argv, reply: bytes) -> None:
        """Take in a request and its reply."""
        name = argv[0].lower()
        if name in (b"exec", b"discard"):
            self._end_transaction(reply)
        elif reply.startswith(b"-"):
            if self._queued is not None and name not in (b"multi", b"watch"):
                self._queued.append(SURELY_REFUSED)
        elif name == b"reset":
            self._clear()
        elif self._queued is not None:
            self._queued.append(argv)
        else:
            self._apply(name, argv)
            if name == b"hello":
                self.is_resp3 = reply.startswith(b"%")

    def note_confirmation(self, name: bytes, channel: bytes | None) -> None:
        channels = self.subscriptions.setdefault(SUBSCRIBES[name], set())
        if channel is not None:
            (channels.discard if b"un" in name else channels.add)(channel)

    @property
    def is_subscribed(self) -> bool:
        return any(self.subscriptions.values())

    @property
    def is_in_transaction(self) -> bool:
        return self._queued is not None

    @property
    def is_tracking(self) -> bool:
        return self._lasting.get((b"client", b"tracking"), [b""] * 3)[2].lower() == b"on"

    @property
    def is_plain(self) -> bool:
        """Whether each request gets its reply at once, and nothing else arrives."""
        is_listening = self.is_subscribed or self.is_tracking or (b"monitor",) in self._lasting
        return not (is_listening or self.is_in_transaction or self.is_watching)

    def requests(self) -> list[Argv]:
        """Those that set a new connection up in the same way, but for WATCH."""
        requests = sorted(
            self._lasting.values(), key=lambda argv: argv[0].lower() not in (b"auth", b"hello")
        )
        requests += resubscribing(self.subscriptions)
        return requests if self._queued is None else [*requests, [b"MULTI"], *self._queued]

    def _clear(self) -> None:
        self.is_resp3 = False
        self.is_watching = False
        self.subscriptions: dict[bytes, set[bytes]] = {}
        self._lasting: dict[tuple[object, ...], Argv] = {}
        self._queued: list[Argv] | None = None

    def _apply(self, name: bytes, argv: Argv) -> None:
        if name == b"multi":
            self._queued = []
        elif name in (b"watch", b"unwatch"):
            self.is_watching = name == b"watch"
        elif name == b"client" and argv[1].lower() == b"spoil-watch":
            self.is_watching = True
        elif name in (b"auth", b"select", b"monitor"):
            self._lasting[name,] = argv
        elif name == b"hello":
            self._lasting[name, len(argv)] = argv
        elif name == b"client" and (subcommand := argv[1].lower()) in _LASTING_CLIENT_COMMANDS:
            attribute = argv[2:3] if subcommand == b"setinfo" else ()
            self._lasting[name, subcommand, *attribute] = argv

    def _end_transaction(self, reply: bytes) -> None:
        if self._queued is None:
            return
        queued, self._queued, self.is_watching = self._queued, None, False
        if reply.startswith(b"*") and not reply.startswith(b"*-"):
            for argv in queued:
                self._apply(argv[0].lower(), argv)
