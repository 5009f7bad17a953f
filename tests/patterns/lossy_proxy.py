"""A proxy on the loopback interface that loses the replies of scripts."""

import contextlib
import hashlib
import socket
import socketserver
import threading

from tests.support.wire import read_reply


class _Recording:
    """A stream that keeps the bytes of each message that is read from it."""

    def __init__(self, stream):
        self._stream, self._data = stream, b""

    def message(self):
        self._data = b""
        return read_reply(self), self._data

    def readline(self):
        return self._keep(self._stream.readline())

    def read(self, size):
        return self._keep(self._stream.read(size))

    def _keep(self, data):
        self._data += data
        return data


class _Relay(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server.target_port)) as target,
            target.makefile("rb") as stream,
        ):
            requests, replies = _Recording(self.rfile), _Recording(stream)
            while True:
                words, request = requests.message()
                target.sendall(request)
                _, reply = replies.message()
                if self.server.loses(words, reply):
                    return
                self.wfile.write(reply)


class LossyProxy(socketserver.ThreadingTCPServer):
    """Lets each call of a script run, and then closes the connection in place of its first reply.

    `lost` holds the digests of those scripts. A function that `meanwhile` has under a digest is
    called once, between the run and the loss.
    """

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target_port, self.port = target_port, self.server_address[1]
        self.lost, self.meanwhile, self._calls = set(), {}, set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def loses(self, words, reply):
        if words[0] not in (b"EVAL", b"EVALSHA") or reply.startswith(b"-NOSCRIPT"):
            return False
        digest = words[1].decode() if words[0] == b"EVALSHA" else hashlib.sha1(words[1]).hexdigest()
        if (call := (digest, *words[2:])) in self._calls:
            return False
        self._calls.add(call)
        self.lost.add(digest)
        if action := self.meanwhile.pop(digest, None):
            action()
        return True
