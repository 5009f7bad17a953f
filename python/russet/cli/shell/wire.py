"""One socket to a server. redis-py's parsers would lose the types that the shell shows."""

import contextlib
import socket
import ssl

from russet._core import ReplyBuffer
from russet.cli.shell.replies import Reply
from russet.cli.target import Target, describe

_READ_SIZE = 1 << 18


class Wire:
    def __init__(self, target: Target) -> None:
        try:
            self._socket = _connect(target)
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise ConnectionError(f"Could not connect to {describe(target)}: {reason}") from None
        self._incoming = ReplyBuffer()

    def send(self, requests: bytes) -> None:
        self._socket.settimeout(None)
        self._socket.sendall(requests)

    def receive(self, seconds: float | None = None) -> Reply:
        try:
            while not (reply := self._incoming.take()):
                self._incoming.feed(self.receive_bytes(seconds))
        except ValueError as error:
            raise ConnectionError(f"Protocol error: {error}") from None
        return Reply.parse(reply)

    def receive_bytes(self, seconds: float | None) -> bytes:
        """For what is no reply, such as a snapshot."""
        self._socket.settimeout(seconds)
        if not (arrived := self._socket.recv(_READ_SIZE)):
            raise ConnectionResetError("Server closed the connection")
        return arrived

    def receive_if_there(self) -> Reply | None:
        with contextlib.suppress(BlockingIOError, ssl.SSLWantReadError):
            return self.receive(0)
        return None

    def close(self) -> None:
        self._socket.close()


def _connect(target: Target) -> socket.socket:
    timeout = target["socket_connect_timeout"]
    if path := target["unix_socket_path"]:
        with socket.socket(socket.AF_UNIX) as unix:
            unix.settimeout(timeout)
            unix.connect(path)
            return unix.dup()
    context = _tls_context(target) if target.get("ssl") else None
    tcp = socket.create_connection((target["host"], target["port"]), timeout)
    tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return context.wrap_socket(tcp, server_hostname=target["host"]) if context else tcp


def _tls_context(target: Target) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = target.get("ssl_check_hostname", True)
    if authorities := target.get("ssl_ca_certs"):
        context.load_verify_locations(authorities)
    else:
        context.load_default_certs()
    if certificate := target.get("ssl_certfile"):
        context.load_cert_chain(certificate, target.get("ssl_keyfile"))
    return context
