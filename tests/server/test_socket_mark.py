import socket

import pytest

from russet.declare.settings import ConfigError
from russet.server.listeners import open_tcp


def may_mark():
    with socket.socket() as probe:
        try:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 1)
        except (AttributeError, OSError):
            return False
    return True


def test_a_listener_has_its_mark_or_is_refused():
    if not may_mark():
        with pytest.raises(ConfigError, match="socket-mark-id"):
            open_tcp(["127.0.0.1"], 0, 1, False, 7)
        return
    [listener] = open_tcp(["127.0.0.1"], 0, 1, False, 7)
    with listener.socket as bound:
        assert bound.getsockopt(socket.SOL_SOCKET, socket.SO_MARK) == 7
