"""MIGRATE. Other clients wait for it, so that a key is never seen on both sides or on neither."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from russet._core import ReplyBuffer, encode_request, monotonic, parse_int, split_reply
from russet.declare.arguments import to_int
from russet.declare.contributions import Fields, reports
from russet.declare.declaration import Family, FoundKeys
from russet.declare.keys import key, keys
from russet.declare.replies import OK, SYNTAX, CommandError, Reply, text
from russet.features.network.confinement import refuse_if_confined
from russet.kernel.engine import Connection, Engine, Part
from russet.kernel.unpatched import socket
from russet.persistence.settings import RDBCOMPRESSION

_KEY_FLAGS = ("RW", "access", "delete")
_OPERANDS = {b"copy": 0, b"replace": 0, b"auth": 1, b"auth2": 2}
_FIRST_OPTION = 6
_MOST_LINKS = 64
_IDLE_SECONDS = 10
_LONGEST_TIMEOUT = 86_400_000
_LONGEST_LINE = 64 << 10
_SEND_SIZE = 256 << 10


@dataclass(slots=True)
class _Options:
    keys: Sequence[bytes]
    copies: bool = False
    replaces: bool = False
    credentials: Sequence[bytes] = ()


@dataclass(slots=True)
class _Transfer:
    """The requests to send, and what the target has said so far."""

    preamble: list[bytes]
    restores: dict[bytes, bytes]
    accepted: list[bytes] = field(default_factory=list)
    error: bytes | None = None
    replies: int = 0


class _TargetSocket:
    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self.used = monotonic()
        self._incoming = ReplyBuffer.limited(
            longest_line=_LONGEST_LINE, longest_string=0, most_items=0, deepest=0
        )

    def send(self, requests: Sequence[bytes]) -> None:
        # The time-out is for a pause, not for the whole of a large value.
        data = memoryview(b"".join(requests))
        for start in range(0, len(data), _SEND_SIZE):
            self.socket.sendall(data[start : start + _SEND_SIZE])

    def read_error(self) -> bytes | None:
        """Read a reply, which is a status or an error, and give the text of an error."""
        try:
            while not (reply := self._incoming.take()):
                if not (received := self.socket.recv(_LONGEST_LINE)):
                    raise ConnectionError("the target has closed the connection")
                self._incoming.feed(received)
        except ValueError as error:
            raise ConnectionError(str(error)) from None
        marker, content, _ = split_reply(reply)[0]
        if marker not in "+-":
            raise ConnectionError("the target's reply is neither a status nor an error")
        return content if marker == "-" else None

    def close(self) -> None:
        self.socket.close()


class Migrations(Part):
    """Links to targets, which are kept for a while because keys move in many small batches."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.links: dict[tuple[bytes, bytes], _TargetSocket] = {}
        self.restore_command = b"RESTORE"
        self.secure: Callable[[socket.socket], socket.socket] = lambda plain: plain
        """A cluster sets these two: its targets are importing a slot, perhaps over TLS."""

    def run(self, target: tuple[bytes, bytes], seconds: float, transfer: _Transfer) -> None:
        """Raises `CommandError` if the link fails, leaving in `transfer` how far it got."""
        refuse_if_confined(self.engine, text(target[0]), parse_int(target[1]))
        was_kept = target in self.links
        link, doing = self.links.pop(target, None) or self._connect(target, seconds), "writing"
        try:
            link.socket.settimeout(seconds)
            link.send(transfer.preamble)
            doing = "reading"
            # No key may be sent before the target has agreed on the database.
            if all([self._read_reply(link, transfer) for _ in transfer.preamble]):  # noqa: C419
                doing = "writing"
                link.send(list(transfer.restores.values()))
                doing = "reading"
                for moved in transfer.restores:
                    if self._read_reply(link, transfer):
                        transfer.accepted.append(moved)
        except OSError as error:
            link.close()
            if was_kept and not transfer.replies and not isinstance(error, TimeoutError):
                self.run(target, seconds, transfer)  # The target had closed the idle link.
                return
            raise CommandError(f"IOERR error or timeout {doing} to target instance") from None
        if len(self.links) >= _MOST_LINKS:
            self.links.pop(next(iter(self.links))).close()
        link.used, self.links[target] = monotonic(), link

    def tick(self) -> None:
        for target, link in list(self.links.items()):
            if monotonic() - link.used > _IDLE_SECONDS:
                self.links.pop(target).close()

    def close(self) -> None:
        while self.links:
            self.links.popitem()[1].close()

    def _connect(self, target: tuple[bytes, bytes], seconds: float) -> _TargetSocket:
        try:
            if not 0 < (port := int(target[1])) < 65536:
                raise ValueError(port)
            connected = socket.create_connection((text(target[0]), port), seconds)
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return _TargetSocket(self.secure(connected))
        except (OSError, ValueError, TypeError):
            raise CommandError("IOERR error or timeout connecting to the client") from None

    @staticmethod
    def _read_reply(link: _TargetSocket, transfer: _Transfer) -> bool:
        error = link.read_error()
        transfer.replies += 1
        transfer.error = transfer.error or error
        return error is None


def _options_in(argv: Sequence[bytes], at: int) -> Iterator[tuple[bytes, int]]:
    """Each option's name in lower case, and where its operands start."""
    while at < len(argv):
        name = argv[at].lower()
        yield name, at + 1
        at += 1 + _OPERANDS.get(name, 0)


def _find_keys(argv: Sequence[bytes]) -> FoundKeys:
    for name, start in _options_in(argv, _FIRST_OPTION):
        if name == b"keys":
            return [] if argv[3] else [(at, _KEY_FLAGS) for at in range(start, len(argv))]
    return [(3, _KEY_FLAGS)]


def _parse_options(key: bytes, words: Sequence[bytes]) -> _Options:
    options = _Options([key])
    for name, start in _options_in(words, 0):
        if name == b"keys":
            if key:
                raise CommandError(
                    "ERR When using MIGRATE KEYS option, "
                    "the key argument must be set to the empty string"
                )
            options.keys = words[start:]
            break
        if name not in _OPERANDS or start + _OPERANDS[name] > len(words):
            raise CommandError(SYNTAX)
        options.copies |= name == b"copy"
        options.replaces |= name == b"replace"
        options.credentials = words[start : start + _OPERANDS[name]] or options.credentials
    return options


command = Family("generic", "@keyspace")


@command(
    "write @dangerous",
    key("RW access delete", 3),
    keys("RW access delete incomplete", -2, after=b"KEYS"),
    find_keys=_find_keys,
    tips="nondeterministic_output",
    syntax='host port <key | ""> destination-db timeout [COPY] [REPLACE] '
    "[AUTH password | AUTH2 username password] [KEYS key [key ...]]",
)
def migrate(
    call: Connection, host: bytes, port: bytes, key: bytes, db: bytes, timeout: bytes, *words: bytes
) -> Reply:
    """Move keys to another server."""
    options, migrations = _parse_options(key, words), call.engine.part(Migrations)
    milliseconds, index = to_int(timeout), to_int(db)
    restores = dict(_restores(call, options, migrations.restore_command))
    if not restores:
        return Reply.status("NOKEY")
    preamble = [encode_request([b"AUTH", *options.credentials])] if options.credentials else []
    transfer = _Transfer([*preamble, encode_request([b"SELECT", b"%d" % index])], restores)
    seconds = min(milliseconds, _LONGEST_TIMEOUT) / 1000 if milliseconds > 0 else 1
    try:
        migrations.run((host, port), seconds, transfer)
    finally:
        if transfer.accepted and not options.copies:
            call.db.delete(transfer.accepted)
            call.record_as(b"DEL", *transfer.accepted)
    if transfer.error is not None:
        raise CommandError(f"ERR Target instance replied with error: {text(transfer.error)}")
    return OK


def _restores(call: Connection, options: _Options, name: bytes) -> Iterator[tuple[bytes, bytes]]:
    now, compresses = call.engine.keyspace.now, call.engine.settings[RDBCOMPRESSION]
    for moved in options.keys:
        if (dumped := call.db.dump(moved, compresses)) is not None:
            deadline = call.db.deadline(moved)
            ttl = b"%d" % (0 if deadline < 0 else max(deadline - now, 1))
            yield (
                moved,
                encode_request([name, moved, ttl, dumped, *[b"REPLACE"] * options.replaces]),
            )


@reports("stats")
def _report(engine: Engine) -> Fields:
    migrations = engine.existing(Migrations)
    return {"migrate_cached_sockets": len(migrations.links) if migrations else 0}
