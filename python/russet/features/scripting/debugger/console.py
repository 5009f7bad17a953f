"""The debugger's end of a connection: lines go out in batches, and commands come in."""

from typing import Protocol

from russet._core import first_request
from russet.declare.replies import Reply, Value, text

_LONGEST_COMMAND = 1 << 20
_LONGEST_BATCH = 16 << 20
"""A script that never stops may call `redis.debug` without end."""
_BLANK_BREAKS = bytes.maketrans(b"\r\n", b"  ")


class ScriptEndedError(Exception):
    """The script must go no further. The message is its error."""


class Terminal(Protocol):
    """How a session reaches its client."""

    @property
    def is_closed(self) -> bool: ...

    def send(self, reply: Value) -> None: ...

    def receive(self) -> bytes:
        """Wait a moment, and give what has arrived. May raise `ScriptEndedError`."""


class Console:
    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self._lines: list[bytes] = []
        self._size = 0
        self._left_out = 0
        self._unread = b""

    def show(self, line: bytes) -> None:
        """Add a line to the next batch."""
        if self._size > _LONGEST_BATCH:
            self._left_out += 1
            return
        self._size += len(line) + 64
        self._lines.append(line)

    def make_room(self) -> None:
        """Let what comes next be shown, however much the script has written."""
        if self._left_out:
            self._lines.append(b"<hint> %d more lines were left out." % self._left_out)
        self._size = self._left_out = 0

    def flush(self) -> None:
        self.make_room()
        lines, self._lines = self._lines, []
        self.terminal.send([Reply.status(text(line.translate(_BLANK_BREAKS))) for line in lines])

    def read_command(self) -> list[bytes] | None:
        """`None` once the client has gone."""
        while not self.terminal.is_closed:
            try:
                request = first_request(self._unread)
            except ValueError:
                raise ScriptEndedError("ERR protocol error") from None
            if request:
                words, self._unread = request[0], self._unread[request[1] :]
                if words:
                    return words
            elif len(self._unread) > _LONGEST_COMMAND:
                raise ScriptEndedError("ERR max client buffer reached")
            else:
                self._unread += self._await_bytes()
        return None

    def _await_bytes(self) -> bytes:
        while not (received := self.terminal.receive()) and not self.terminal.is_closed:
            pass
        return received
