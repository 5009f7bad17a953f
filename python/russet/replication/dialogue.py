"""The asking end of the replication protocol, over any carrier of bytes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from russet._core import Decoder, ReplyBuffer, encode_request
from russet.declare.replies import raw, text

_LONGEST_LINE = 4096


class RefusedError(ConnectionError):
    """The peer answered a request with an error."""


_DECODER = Decoder(("utf-8", "surrogateescape"), RefusedError)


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

    def ask(self, *words: object) -> Any:
        """Make a request and give its reply, or raise `RefusedError`."""
        self.send(*words)
        return self._read_answer_to(words[0])

    def read_reply(self) -> Any:
        """The next reply, with strings as text. An error is given as a `RefusedError`."""
        incoming = ReplyBuffer.limited(
            longest_line=_LONGEST_LINE, longest_string=_LONGEST_LINE, most_items=1 << 14, deepest=3
        )
        self._skip_blank_lines()
        try:
            while not (reply := incoming.take()):
                incoming.feed(self.read())
        except ValueError as error:
            raise ConnectionError(f"the peer does not speak the Redis protocol: {error}") from None
        self._unread = incoming.unread()
        return _DECODER.decode(reply, False)

    def read(self) -> bytes:
        """At least one byte."""
        while not (data := self.poll()):
            pass
        return data

    def poll(self) -> bytes:
        """What arrives within a moment, if anything."""
        data, self._unread = self._unread, b""
        return data or self._receive()

    def ask_for_snapshot(self) -> tuple[int, Iterator[bytes]]:
        """Send SYNC, and go on as `read_snapshot` does."""
        self.send("SYNC")
        self._skip_blank_lines()
        if self._unread.startswith(b"-"):
            self._read_answer_to("SYNC")
        return self.read_snapshot()

    def read_snapshot(self) -> tuple[int, Iterator[bytes]]:
        """The size of the snapshot that comes next, or 0 if it announces none, and its pieces.

        A snapshot is not RESP: no line end follows it, and its header may name an end mark.
        """
        self._skip_blank_lines()
        while b"\n" not in self._unread and len(self._unread) <= _LONGEST_LINE:
            self._unread += self._receive()
        line, _, self._unread = self._unread.partition(b"\n")
        head = text(line.rstrip(b"\r")[:_LONGEST_LINE])
        if found := re.fullmatch(r"\$EOF:(.{40})", head):
            return 0, self._until(raw(found[1]))
        if re.fullmatch(r"\$[0-9]{1,18}", head):
            return int(head[1:]), self._exactly(int(head[1:]))
        raise ConnectionError(f"{self.peer} sent {head[:100]!r} in place of a snapshot")

    def _read_answer_to(self, name: object) -> Any:
        if isinstance(reply := self.read_reply(), RefusedError):
            raise RefusedError(f"{self.peer} answered {name} with: {reply}")
        return reply

    def _skip_blank_lines(self) -> None:
        """A master sends them while it is busy. This waits for other bytes, which stay unread."""
        while not (data := self.read().lstrip(b"\r\n")):
            pass
        self._unread = data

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
