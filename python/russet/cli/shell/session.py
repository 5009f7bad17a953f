"""A conversation with a server, which lasts through reconnections and a cluster's redirections."""

import re
from collections.abc import Callable, Iterator, Sequence

from russet._core import encode_request
from russet.cli.display import as_line
from russet.cli.shell.replies import Reply
from russet.cli.shell.wire import Wire
from russet.cli.target import Target, describe
from russet.declare.replies import raw, text

_REDIRECTION = re.compile(rb"(MOVED|ASK) (\d+) (.*):(\d+)")
_MOST_REDIRECTIONS = 16
_STREAMING = (b"subscribe", b"psubscribe", b"ssubscribe", b"monitor")
_UNSUBSCRIBING = (b"unsubscribe", b"punsubscribe", b"sunsubscribe")


class Session:
    def __init__(self, target: Target, *, protocol: int, follows_redirections: bool) -> None:
        self._target, self._protocol = dict(target), protocol
        self._follows_redirections = follows_redirections
        self._wire: Wire | None = None
        self._queued: list[Sequence[bytes]] | None = None
        self.on_note: Callable[[str], object] = lambda note: None

    @property
    def title(self) -> str:
        if self._wire is None:
            return "not connected"
        database = f"[{self._target['db']}]" if self._target["db"] else ""
        return describe(self._target) + database + "(TX)" * (self._queued is not None)

    @property
    def wire(self) -> Wire:
        if self._wire is None:
            self._wire = Wire(self._target)
            for request in self._greeting():
                if (reply := self._exchange(request)).is_error:
                    self.close()
                    raise ConnectionError(f"{text(request[0])} failed: {as_line(reply.text)}")
        return self._wire

    def close(self) -> None:
        wire, self._wire = self._wire, None
        if wire:
            wire.close()
        if self._queued is not None:
            self._queued = None
            self.on_note("The transaction is discarded.")

    def ask(self, *request: bytes) -> Reply:
        """For a command that has one reply."""
        return list(self.run(request))[-1]

    def run(self, request: Sequence[bytes]) -> Iterator[Reply]:
        """Give the replies, of which SUBSCRIBE and MONITOR have no end."""
        name, is_queued = request[0].lower(), self._queued is not None
        try:
            reply = self._follow(request, self._exchange(request))
            self._remember(name, request, reply)
            yield reply
            if reply.is_error or is_queued:
                return
            if name in _STREAMING:
                self.on_note("Reading messages... (press Ctrl-C to stop)")
                while True:
                    yield self.wire.receive()
            for _ in request[2:] if name in _UNSUBSCRIBING else ():
                yield self.wire.receive()
        except BaseException as error:
            # A reply that is still to come would be taken for the next command's reply.
            was_connected = self._wire is not None
            self.close()
            if not (name == b"shutdown" and was_connected and isinstance(error, ConnectionError)):
                raise

    def _exchange(self, request: Sequence[bytes]) -> Reply:
        self.wire.send(encode_request(request))
        expects_push = request[0].lower() in _STREAMING + _UNSUBSCRIBING
        while (reply := self.wire.receive()).kind == ">" and not expects_push:
            self.on_note(f"-> {' '.join(as_line(word) for word in _words(reply))}")
        return reply

    def _follow(self, request: Sequence[bytes], reply: Reply) -> Reply:
        for _ in range(_MOST_REDIRECTIONS if self._follows_redirections else 0):
            found = _REDIRECTION.fullmatch(reply.text) if reply.is_error else None
            if found is None or self._queued is not None:
                break
            kind, slot, host, port = map(text, found.groups())
            self.close()
            host = host or self._target["host"]
            self._target |= {"host": host, "port": int(port), "unix_socket_path": None}
            place = as_line(raw(describe(self._target)))
            self.on_note(f"-> Redirected to slot [{slot}] located at {place}")
            if kind == "ASK":
                self._exchange([b"ASKING"])
            reply = self._exchange(request)
        return reply

    def _greeting(self) -> Iterator[list[bytes]]:
        if password := self._target.get("password"):
            yield [b"AUTH", *map(raw, filter(None, (self._target.get("username"), password)))]
        if self._protocol == 3:
            yield [b"HELLO", b"3"]
        if self._target["db"]:
            yield [b"SELECT", b"%d" % self._target["db"]]

    def _remember(self, name: bytes, request: Sequence[bytes], reply: Reply) -> None:
        """Keep what the prompt shows, and what a new connection must set up again."""
        if name in (b"exec", b"discard"):
            queued, self._queued = self._queued or [], None
            for each, its_reply in zip(queued, reply.items, strict=False):
                self._remember(each[0].lower(), each, its_reply)
        elif reply.is_error:
            return
        elif name == b"reset":
            self._queued, self._protocol = None, 2
            self._target |= {"db": 0, "username": None, "password": None}
        elif self._queued is not None:
            self._queued.append(request)
        elif name == b"multi":
            self._queued = []
        elif name == b"select":
            self._target["db"] = int(request[1])
        elif name == b"hello":
            self._protocol = 3 if reply.kind == "%" else 2
        elif name == b"auth":
            *user, password = map(text, request[1:])
            self._target |= {"username": "".join(user), "password": password}


def _words(reply: Reply) -> Iterator[bytes]:
    for item in reply.items:
        yield from _words(item) if item.items else (item.text,)
