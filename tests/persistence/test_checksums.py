"""A changed byte in the log is refused, on a log that Redis and Valkey still load and extend."""

import re

import pytest

from russet.persistence.errors import DataError
from tests.persistence.opened import Opened, copy_of

WRITES = [
    [["SET", "balance", 1000]],
    [["MULTI"], ["INCR", "n"], ["RPUSH", "l", "#CRC 0 00000000\r\n"], ["EXEC"]],
    [["SET", "last", 1]],
]


def last_file(directory):
    return max(directory.glob("appendonlydir/*.incr.aof"))


@pytest.fixture
def log(directory):
    with Opened(directory, appendonly="yes") as client:
        for requests in WRITES:
            client.pipeline(requests)
    return last_file(directory)


def test_a_changed_value_is_refused_with_its_offset_and_left_alone(open_data, log):
    good = log.read_bytes()
    log.write_bytes(damaged := good.replace(b"1000", b"9000"))
    with pytest.raises(DataError, match=rf"{log.name}.*checksum is wrong at offset (\d+)") as error:
        open_data(appendonly="yes")
    assert int(re.findall(r"offset (\d+)", str(error.value))[0]) == good.index(b"*")
    assert log.read_bytes() == damaged


@pytest.mark.parametrize("change", [0x01, 0x08, 0x20])
def test_no_changed_byte_changes_the_data(directory, log, change):
    good = log.read_bytes()
    with Opened(copy_of(directory), appendonly="yes") as client:
        digest = client("DEBUG", "DIGEST")
    for offset in range(len(good)):
        log.write_bytes(good[:offset] + bytes([good[offset] ^ change]) + good[offset + 1 :])
        try:
            opened = Opened(directory, appendonly="yes")
        except DataError:
            continue
        with opened as client:
            assert client("DEBUG", "DIGEST") == digest, offset


def test_a_base_of_commands_is_checked_too(open_data, directory):
    with Opened(directory, aof_use_rdb_preamble="no") as client:
        client.pipeline([["SET", "balance", 1000], ["CONFIG", "SET", "appendonly", "yes"]])
    [base] = directory.glob("appendonlydir/*.base.aof")
    base.write_bytes(base.read_bytes().replace(b"balance", b"balanse"))
    with pytest.raises(DataError, match="checksum is wrong"):
        open_data(appendonly="yes")


def test_a_log_goes_on_after_a_torn_tail_anywhere(directory, log):
    good = log.read_bytes()
    for size in range(good.index(b"EXEC"), len(good)):
        log.write_bytes(good[:size])
        with Opened(directory, appendonly="yes") as client:
            client("SET", "after", size)
        with Opened(directory, appendonly="yes") as client:
            assert client("MGET", "balance", "after") == [b"1000", b"%d" % size]


@pytest.mark.parametrize("peer", ["redis", "valkey"])
def test_a_peer_loads_it_and_appends_to_it(start_server, open_data, directory, log, peer):
    server = start_server(peer, directory=directory, appendonly="yes")
    with server.client() as client:
        assert (client("INCR", "balance"), client("LLEN", "l")) == (1001, 1)
    assert server.stop() == 0
    with Opened(directory, appendonly="yes") as client:
        assert client("INCRBY", "balance", 7000) == 8001
    assert open_data(copy_of(directory), appendonly="yes")("GET", "balance") == b"8001"
    log.write_bytes(log.read_bytes().replace(b"7000", b"7001"))
    with pytest.raises(DataError, match="checksum is wrong"):
        open_data(appendonly="yes")


def test_they_can_be_turned_off_and_on(open_data, directory, log):
    with Opened(directory, appendonly="yes", aof_checksum="no") as client:
        client("SET", "plain", 1)
        assert log.read_bytes().endswith(b"plain\r\n$1\r\n1\r\n")
        client.pipeline([["CONFIG", "SET", "aof-checksum", "yes"], ["SET", "checked", 1]])
    assert re.search(rb"checked\r\n\$1\r\n1\r\n#CRC \d+ [0-9a-f]{8}\r\n\Z", log.read_bytes())
    assert open_data(appendonly="yes")("EXISTS", "balance", "plain", "checked") == 3
