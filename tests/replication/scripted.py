"""The two ends of a link, played by a test."""

import socket

from tests.support.wire import SocketClient, to_request

STREAM_ID = "a" * 40
EMPTY_SNAPSHOT = b"REDIS0011\xff" + bytes(8)


def stream_of(*lines):
    return b"".join(to_request(line.split()) for line in lines)


class ScriptedMaster:
    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(30)
        self.port = self.listener.getsockname()[1]
        self.link = None

    def accept(self):
        """Take the next connection through its handshake, and give the arguments of its PSYNC."""
        self.hang_up()
        self.link = _Accepted(self.listener.accept()[0])
        while (request := self.link.read())[0] != b"PSYNC":
            self.link.write(b"+OK\r\n")
        return [word.decode() for word in request[1:]]

    def sync(self, snapshot=EMPTY_SNAPSHOT, offset=0):
        head = f"+FULLRESYNC {STREAM_ID} {offset}\r\n\n\n${len(snapshot)}\r\n"
        self.link.write(head.encode() + snapshot)

    def wait_for_offset(self, offset):
        for _ in range(60):
            if int(self.link.read()[2]) == offset:
                return
        raise AssertionError(f"the replica never acknowledged {offset}")

    def hang_up(self):
        if self.link:
            self.link.close()

    def close(self):
        self.hang_up()
        self.listener.close()


class _Accepted(SocketClient):
    def __init__(self, accepted):
        accepted.settimeout(30)
        self.socket, self.stream = accepted, accepted.makefile("rb")

    def read(self):
        while self.stream.peek(1)[:1] == b"\n":
            self.stream.read(1)
        return super().read()


class ScriptedReplica(SocketClient):
    def sync(self):
        """Give the ID and the offset of a full sync, and its snapshot."""
        _, stream_id, offset = self("PSYNC", "?", -1).split()
        while (head := self.stream.readline()) == b"\n":
            pass
        return stream_id, int(offset), self.stream.read(int(head[1:]))

    def commands(self, count):
        return [b" ".join(self.read()).decode() for _ in range(count)]
