"""A limit on the size of a server's files stands for a full disk."""

import psutil
import pytest

from tests.persistence.opened import files_in, finish_jobs
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, info_fields

pytestmark = pytest.mark.skipif(
    not hasattr(psutil, "RLIMIT_FSIZE"), reason="another process's limits cannot be set here"
)

ROOM = 50_000
VALUE = b"x" * 1000


def limit_files(server, size=-1):
    psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_FSIZE, (size, -1))


def is_misconf(reply):
    return isinstance(reply, Error) and reply.text.startswith("MISCONF")


def write_until_refused(client):
    """Give the keys whose writes were acknowledged."""
    acknowledged = []
    for start in range(0, 200, 4):
        keys = range(start, start + 4)
        replies = client.pipeline(["SET", key, VALUE] for key in keys)
        assert all(reply == OK or is_misconf(reply) for reply in replies)
        acknowledged += [key for key, reply in zip(keys, replies, strict=True) if reply == OK]
    assert 0 < len(acknowledged) < ROOM / len(VALUE)
    return acknowledged


@pytest.mark.parametrize("fsync", ["always", "everysec"])
def test_nothing_is_acknowledged_that_the_log_lacks(start_server, open_data, directory, fsync):
    server = start_server(directory=directory, appendonly="yes", appendfsync=fsync)
    limit_files(server, ROOM)
    with server.client() as client:
        acknowledged = write_until_refused(client)
        assert client("GET", 0) == VALUE
        assert is_misconf(client("EVAL", "return redis.call('incr', 'n')", 0))
        assert info_fields(client)["aof_last_write_status"] == "err"
    server.kill()
    assert open_data(appendonly="yes")("EXISTS", *acknowledged) == len(acknowledged)


@pytest.mark.parametrize("fsync", ["always", "everysec"])
def test_the_log_goes_on_once_there_is_room(start_server, open_data, directory, fsync):
    server = start_server(directory=directory, appendonly="yes", appendfsync=fsync)
    limit_files(server, ROOM)
    with server.client() as client:
        write_until_refused(client)
        limit_files(server)
        eventually(lambda: client("SET", "later", 1) == OK)
        digest = client("DEBUG", "DIGEST")
    server.kill()
    assert open_data(appendonly="yes")("DEBUG", "DIGEST") == digest


def test_a_failed_rewrite_leaves_the_log_whole(start_server, open_data, directory):
    server = start_server(directory=directory, appendonly="yes", rdbcompression="no")
    with server.client() as client:
        client("SET", "large", VALUE * 100)
        limit_files(server, ROOM)
        client.pipeline([["BGREWRITEAOF"], ["INCR", "n"]])
        finish_jobs(client)
        assert (info_fields(client)["aof_last_bgrewrite_status"], client("INCR", "n")) == ("err", 2)
    server.kill()
    assert not [name for name in files_in(directory) if "temp" in name]
    assert open_data(appendonly="yes")("MGET", "large", "n") == [VALUE * 100, b"2"]


def test_a_failed_save_refuses_writes_until_there_is_room(start_server, open_data, directory):
    server = start_server(directory=directory, save="900 1", rdbcompression="no")
    with server.client() as client:
        client.pipeline([["SET", "a", 1], ["SAVE"], ["SET", "large", VALUE * 100]])
        good = files_in(directory)["dump.rdb"]
        limit_files(server, ROOM)
        client("BGSAVE")
        eventually(lambda: is_misconf(client("SET", "a", 1)))
        assert (client("GET", "a"), (directory / "dump.rdb").read_bytes()) == (b"1", good)
        assert client("SHUTDOWN") == Error("ERR Errors trying to SHUTDOWN. Check logs.")
        client("CONFIG", "SET", "stop-writes-on-bgsave-error", "no")
        assert client("SET", "a", 1) == OK
        client("CONFIG", "SET", "stop-writes-on-bgsave-error", "yes")
        assert is_misconf(client("SET", "a", 1))
        limit_files(server)
        eventually(lambda: client("SET", "a", 1) == OK)
    server.kill()
    assert [*files_in(directory)] == ["dump.rdb"]
    assert open_data()("STRLEN", "large") == 100 * len(VALUE)


def test_the_log_is_not_turned_on_without_room(start_server, directory):
    server = start_server(directory=directory, rdbcompression="no")
    limit_files(server, ROOM)
    with server.client() as client:
        client("SET", "large", VALUE * 100)
        assert "File too large" in client("CONFIG", "SET", "appendonly", "yes").text
        assert client("CONFIG", "GET", "appendonly") == [b"appendonly", b"no"]
        assert (client("SET", "a", 1), files_in(directory)) == (OK, {})
