"""Messages and descriptors between a keeper and the process that started it.

Messages are plain values in `marshal`'s format: one end may be root's, and a pickle can run code.
"""

import marshal
import os
import struct
from collections.abc import Sequence
from typing import Any

from russet.kernel.unpatched import socket
from russet.platform.sockets import SEND_FLAGS
from russet.store.inheritance import close_in_children

_HEAD = struct.Struct("=QI")
"""The size of the message, and the number of descriptors that follow it."""
_DESCRIPTORS_AT_ONCE = 200
"""Linux takes up to 253."""


class Channel:
    """It raises `OSError` once the other end has gone, or has been silent for too long."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        close_in_children(self)

    def send(self, message: Any, descriptors: Sequence[int] = ()) -> None:
        content = marshal.dumps(message)
        self._socket.sendall(_HEAD.pack(len(content), len(descriptors)) + content, SEND_FLAGS)
        for start in range(0, len(descriptors), _DESCRIPTORS_AT_ONCE):
            some = descriptors[start : start + _DESCRIPTORS_AT_ONCE]
            rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack(f"{len(some)}i", *some)
            self._socket.sendmsg([b"."], [rights], SEND_FLAGS)

    def receive(self, seconds: float | None = None) -> Any:
        """A message that comes with no descriptor. The time-out holds for later sends too."""
        self._socket.settimeout(seconds)
        return self._receive_message()[0]

    def receive_with_descriptors(self) -> tuple[Any, list[int]]:
        (message, count), descriptors = self._receive_message(), list[int]()
        while len(descriptors) < count:
            _, some, flags, _ = socket.recv_fds(self._socket, 1, _DESCRIPTORS_AT_ONCE)
            descriptors += some
            if not some or flags & socket.MSG_CTRUNC:
                for descriptor in descriptors:
                    os.close(descriptor)
                raise ConnectionResetError("some descriptors did not arrive")
        return message, descriptors

    def close(self) -> None:
        self._socket.close()

    disown = close

    def _receive_message(self) -> tuple[Any, int]:
        size, count = _HEAD.unpack(self._read(_HEAD.size))
        return marshal.loads(self._read(size)), count

    def _read(self, size: int) -> bytearray:
        content = bytearray()
        while len(content) < size:
            if not (more := self._socket.recv(min(size - len(content), 1 << 20))):
                raise ConnectionResetError("the other process has gone")
            content += more
        return content
