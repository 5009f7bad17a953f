import pytest

from tests.support.wire import OK


@pytest.mark.parametrize("fsync", ["always", "everysec", "no"])
def test_logged_writes_outlive_the_process(start_server, fsync):
    server = start_server(appendonly="yes", appendfsync=fsync)
    with server.client() as client:
        client.pipeline([("SET", "a", 1), ("SELECT", 3), ("RPUSH", "b", "x", "y")])
    server.kill()
    with server.start().client() as client:
        replies = client.pipeline([("GET", "a"), ("SELECT", 3), ("LRANGE", "b", 0, -1)])
    assert replies == [b"1", OK, [b"x", b"y"]]


def test_a_snapshot_is_loaded_at_the_next_start(start_server):
    server = start_server()
    with server.client() as client:
        assert client.pipeline([("SET", "a", 1), ("SAVE",), ("SET", "a", 2)]) == [OK] * 3
    server.kill()
    with server.start().client() as client:
        assert client("GET", "a") == b"1"
