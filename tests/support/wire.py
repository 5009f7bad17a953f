"""A client that keeps every distinction that RESP makes, for comparing replies exactly."""

import contextlib
import io
import socket
from dataclasses import dataclass

from russet._core import encode_request


class Status(str):
    pass


@dataclass(frozen=True)
class Error:
    text: str


@dataclass(frozen=True)
class Tagged:
    """A frame of a type that no plain Python value stands for, by its first byte."""

    marker: str
    value: object


OK = Status("OK")
NULL_ARRAY = Tagged("*", None)


def read_reply(stream):
    line = stream.readline()
    if not line.endswith(b"\r\n"):
        raise ConnectionError(f"the reply ended at {line!r}")
    marker, rest = chr(line[0]), line[1:-2].decode("latin-1")
    match marker:
        case "+":
            return Status(rest)
        case "-":
            return Error(rest)
        case ":":
            return int(rest)
        case "_":
            return None
        case "$" | "*" if rest == "-1":
            return None if marker == "$" else NULL_ARRAY
        case "$":
            return stream.read(int(rest) + 2)[:-2]
        case "=":
            return Tagged(marker, stream.read(int(rest) + 2)[:-2])
        case "*":
            return [read_reply(stream) for _ in range(int(rest))]
        case "~" | ">":
            return Tagged(marker, [read_reply(stream) for _ in range(int(rest))])
        case "%" | "|":
            return Tagged(marker, [read_reply(stream) for _ in range(2 * int(rest))])
        case "," | "#" | "(":
            return Tagged(marker, rest)
    raise ConnectionError(f"not a reply: {line!r}")


class _Tapped:
    """Keeps what is read from a stream."""

    def __init__(self, stream):
        self._stream, self.parts = stream, []

    def readline(self):
        self.parts.append(self._stream.readline())
        return self.parts[-1]

    def read(self, size):
        self.parts.append(self._stream.read(size))
        return self.parts[-1]


def to_request(words):
    return encode_request([w if isinstance(w, bytes) else str(w).encode() for w in words])


class Client:
    """`client("SET", "key", 1)` sends a request and reads a reply."""

    def __call__(self, *words):
        self.send(*words)
        return self.read()

    def send(self, *words):
        self.write(to_request(words))

    def pipeline(self, requests):
        requests = list(requests)
        self.write(b"".join(map(to_request, requests)))
        return [self.read() for _ in requests]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class SocketClient(Client):
    def __init__(self, port, timeout=30):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")

    def write(self, data):
        self.socket.sendall(data)

    def read(self):
        return read_reply(self.stream)

    def read_raw(self):
        read_reply(tapped := _Tapped(self.stream))
        return b"".join(tapped.parts)

    def close(self):
        self.stream.close()
        self.socket.close()


class EngineClient(Client):
    """A connection to an engine in this process, with no socket between."""

    def __init__(self, engine):
        self.connection = engine.connect()
        self._unread = io.BytesIO()

    def write(self, data):
        self.connection.feed(data)

    def read(self):
        assert self.has_reply(), "no reply is pending"
        return read_reply(self._unread)

    def has_reply(self):
        self.connection.feed(b"")
        if output := self.connection.take_output():
            self._unread = io.BytesIO(self._unread.read() + output)
        return self._unread.tell() < len(self._unread.getvalue())

    def close(self):
        self.connection.close()


def rest_of(client):
    """All that a socket client is still sent, up to the end of its connection."""
    chunks = []
    with contextlib.suppress(ConnectionResetError):
        while chunk := client.stream.read1():
            chunks.append(chunk)
    return b"".join(chunks)


def info_fields(client, *sections):
    lines = client("INFO", *sections).decode().splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)
