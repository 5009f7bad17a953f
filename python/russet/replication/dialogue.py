"""The asking end of the replication protocol, over any carrier of bytes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

from russet._core import encode_request
from russet.declare.replies import raw, text

_LONGEST_LINE = 4096


class RefusedError(ConnectionError):
    """The peer answered a request with an error."""


class Dialogue(ABC):
    def __init__(self, peer: str) -> None:
        self.peer = peer
        """What messages call the other end."""
        self._unread = b""

    @abstractmethod
    def _transmit(self, data: bytes) -> None: ...

    @abstractmethod
    def _receive(self) -> bytes:
        """What arrives within a moment, if anything."""

    def send(self, *words: object) -> None:
        encoded = [word if isinstance(word, bytes) else raw(str(word)) for word in words]
        self._transmit(encode_request(encoded))

    def ask(self, *words: object) -> str:
        """Make a request, and give the first line of its reply."""
        self.send(*words)
        line = self.read_line()
        if line.startswith("-"):
            raise RefusedError(f"{self.peer} answered {words[0]} with: {line[1:]}")
        return line

    def read_line(self) -> str:
        """The next that is not blank: a master sends blank ones while it is busy."""
        data = b""
        while b"\n" not in data:
            if len(data) > _LONGEST_LINE:
                raise ConnectionError("the peer does not speak the Redis protocol")
            data = (data + self.read()).lstrip(b"\r\n")
        line, _, self._unread = data.partition(b"\n")
        return text(line.rstrip(b"\r")[:_LONGEST_LINE])

    def read(self) -> bytes:
        """At least one byte."""
        while not (data := self.poll()):
            pass
        return data

    def poll(self) -> bytes:
        """What arrives within a moment, if anything."""
        data, self._unread = self._unread, b""
        return data or self._receive()

    def read_snapshot(self, head: str) -> tuple[int, Iterator[bytes]]:
        """The size of the snapshot that a line announces, or 0 if it has none, and its pieces."""
        if found := re.fullmatch(r"\$EOF:(.{40})", head):
            return 0, self._until(raw(found[1]))
        if re.fullmatch(r"\$[0-9]{1,18}", head):
            return int(head[1:]), self._exactly(int(head[1:]))
        raise ConnectionError(f"{self.peer} sent {head[:100]!r} in place of a snapshot")

    def _exactly(self, left: int) -> Iterator[bytes]:
        while left > 0:
            piece = self.read()
            self._unread = piece[left:]
            yield piece[:left]
            left -= len(piece)

    def _until(self, mark: bytes) -> Iterator[bytes]:
        """Nothing follows the mark until the replica acknowledges, so it ends a read."""
        held = b""
        while held != mark:
            data = held + self.read()
            held = data[-len(mark) :]
            yield data[: -len(mark)]
