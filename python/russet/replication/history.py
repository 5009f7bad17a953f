"""Which stream of writes the data comes from, how far along it is, and the latest bytes of it.

An ID and an offset name one state of the data, on any server. A promoted replica starts a new ID
and remembers the former, so that its siblings and its old master can go on from where they are.
"""

import os
from collections import deque

NO_ID = "0" * 40
_BLOCK_SIZE = 64 << 10


class Backlog:
    """The last `capacity` bytes. They are kept in blocks, so that growing never copies them all."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.memory = 0
        self._blocks = deque([bytearray()])

    @property
    def size(self) -> int:
        return min(self.memory, self.capacity)

    def append(self, data: bytes) -> None:
        blocks = self._blocks
        blocks[-1] += data
        self.memory += len(data)
        if len(blocks[-1]) >= _BLOCK_SIZE:
            blocks.append(bytearray())
            self.resize(self.capacity)

    def resize(self, capacity: int) -> None:
        self.capacity = capacity
        while self.memory - len(self._blocks[0]) >= capacity:
            self.memory -= len(self._blocks.popleft())

    def last(self, count: int) -> bytes:
        pieces = []
        for block in reversed(self._blocks):
            if count <= 0:
                break
            pieces.append(block[-count:])
            count -= len(block)
        return b"".join(reversed(pieces))


class History:
    def __init__(self) -> None:
        self.id = os.urandom(20).hex()
        self.offset = 0
        """How many bytes the stream has had. PSYNC counts them from 1."""
        self.former_id = NO_ID
        self.branch_offset = -1
        """The first byte that the former ID does not cover."""
        self.backlog: Backlog | None = None
        """With none, writes are not being counted, and the ID and the offset say nothing."""
        self.db = 0
        """On a replica, the database that the stream has selected."""

    def append(self, data: bytes) -> None:
        self.offset += len(data)
        if self.backlog:
            self.backlog.append(data)

    def since(self, stream_id: str, first_byte: int) -> bytes | None:
        """What a replica that asks for this lacks, or `None` if it needs a snapshot."""
        is_ancestor = stream_id == self.former_id and first_byte <= self.branch_offset
        missing = self.offset + 1 - first_byte
        if self.backlog and (stream_id == self.id or is_ancestor):
            return self.backlog.last(missing) if 0 <= missing <= self.backlog.size else None
        return None

    def branch(self, stream_id: str | None = None) -> None:
        """Go on under another ID, by default a new one."""
        self.former_id, self.branch_offset = self.id, self.offset + 1
        self.id = stream_id or os.urandom(20).hex()

    def restart(self, stream_id: str, offset: int, db: int, backlog_capacity: int) -> None:
        """The data is now that of some place in a stream."""
        self.forget()
        self.id, self.offset, self.db = stream_id, offset, db
        self.backlog = Backlog(backlog_capacity)

    def forget(self) -> None:
        """The data no longer matches any place in any stream."""
        self.rename()
        self.backlog = None

    def rename(self) -> None:
        """Take an ID that nobody knows."""
        self.id = os.urandom(20).hex()
        self.former_id, self.branch_offset = NO_ID, -1
