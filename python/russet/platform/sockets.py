"""Socket options that not every system has."""

import _socket
import sys

MULTIPLEXING_API = "epoll" if sys.platform == "linux" else "kqueue"
SEND_FLAGS: int = getattr(_socket, "MSG_NOSIGNAL", 0)
"""A host program may have restored SIGPIPE, which Python ignores."""


def keep_alive(connected: _socket.socket, seconds: int) -> None:
    """Probe a TCP peer that has been silent for so long, and give it up after as long again."""
    connected.setsockopt(_socket.SOL_SOCKET, _socket.SO_KEEPALIVE, 1)
    seconds = min(seconds, 2**15 - 1)  # Linux takes no more.
    options = {"TCP_KEEPIDLE": seconds, "TCP_KEEPINTVL": max(seconds // 3, 1), "TCP_KEEPCNT": 3}
    for name, value in options.items():
        if hasattr(_socket, name):
            connected.setsockopt(_socket.IPPROTO_TCP, getattr(_socket, name), value)


def mark_packets(listening: _socket.socket, mark: int) -> None:
    """Mark what its clients are sent, for firewalls and routing. It takes a privilege."""
    if not hasattr(_socket, "SO_MARK"):
        raise OSError("this system has no such option")
    listening.setsockopt(_socket.SOL_SOCKET, _socket.SO_MARK, mark.to_bytes(4, sys.byteorder))
