"""A log that a crash cut short, or that holds commands which fail."""

import pytest

from russet.persistence.errors import DataError
from tests.persistence.opened import Opened, files_in
from tests.support.servers import ServerProcess
from tests.support.wire import info_fields, to_request

INCREMENTAL = "appendonlydir/appendonly.aof.1.incr.aof"
UNITS = [
    [["SET", "a", "*1\r\n$4\r\nEXEC\r\n"]],
    [["MULTI"], ["INCR", "n"], ["SELECT", 1], ["INCR", "n"], ["EXEC"]],
    [["EVAL", "redis.call('incr', 'n') redis.call('set', 'z', '\\0\\0')", 0]],
    [["DEL", "n"]],
]


def test_a_cut_at_any_byte_keeps_what_came_before_and_what_is_written_after(
    open_data, directory, monkeypatch
):
    monkeypatch.setattr("os.fdatasync", lambda descriptor: None)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    path = directory / INCREMENTAL
    with open_data(appendonly="yes") as client:
        digests = {0: client("DEBUG", "DIGEST")}
        for unit in UNITS:
            client.pipeline(unit)
            digests[path.read_bytes().rindex(b"#CRC")] = client("DEBUG", "DIGEST")
    whole, side = path.read_bytes(), path.with_name(f"{path.name}.removed-1")
    for cut in range(len(whole) + 1):
        path.write_bytes(whole[:cut])
        side.unlink(missing_ok=True)
        with open_data(appendonly="yes") as client:
            assert client("DEBUG", "DIGEST") == digests[max(end for end in digests if end <= cut)]
            removed = side.read_bytes() if side.exists() else b""
            assert path.read_bytes() + removed == whole[:cut]
            client("SET", "later", 1)
            repaired = client("DEBUG", "DIGEST")
        with open_data(appendonly="yes") as client:
            assert client("DEBUG", "DIGEST") == repaired


@pytest.fixture
def torn(directory):
    """A single file that ends inside a transaction."""
    units = [["SET", "a", 1], ["MULTI"], ["SET", "a", 2]]
    (directory / "appendonly.aof").write_bytes(b"".join(map(to_request, units)))
    return directory


def test_the_repair_is_logged_with_where_the_bytes_went(open_data, torn, caplog):
    assert open_data(appendonly="yes")("GET", "a") == b"1"
    side = torn / "appendonly.aof.removed-1"
    assert side.read_bytes().startswith(to_request(["MULTI"]))
    assert "truncated at offset 27. The 42 bytes" in caplog.text
    assert str(side) in caplog.text


def test_the_repair_can_be_forbidden(open_data, torn):
    before = files_in(torn)
    with pytest.raises(DataError, match="cut short at offset 27; `aof-load-truncated yes`"):
        open_data(appendonly="yes", aof_load_truncated="no")
    assert files_in(torn) == before


def test_each_repair_has_a_side_file_of_its_own(open_data, directory):
    open_data(appendonly="yes").close()
    tails = [b"*3\r", bytes(4096)]  # A power cut can leave zeros where the data did not arrive.
    for tail in tails:
        (directory / INCREMENTAL).write_bytes(tail)
        open_data(appendonly="yes").close()
    assert [data for name, data in files_in(directory).items() if "removed" in name] == tails


def test_a_command_that_does_not_fit_the_data_is_passed_over(open_data, directory, caplog):
    with open_data(appendonly="yes") as client:
        client.pipeline([["DEBUG", "POPULATE", 1], ["RENAME", "key:0", "b"], ["SET", "c", 1]])
    assert open_data(appendonly="yes")("KEYS", "*") == [b"c"]
    assert "RENAME fails (ERR no such key) at offset 40" in caplog.text


def write_log(directory, units):
    directory.mkdir(exist_ok=True)
    (directory / "appendonly.aof").write_bytes(b"".join(map(to_request, units)))


def test_commands_that_fail_are_passed_over_as_in_redis(open_data, directory, tmp_path, caplog):
    units = [
        *(["SET", "text", "x"], ["INCR", "text"], ["SET", "a", 1, "NOPE"], ["HSET", "h", *"abc"]),
        *(["MULTI"], ["LPUSH", "text", 1], ["SET", "in a transaction", 1], ["EXEC"]),
        *(["XADD", "s", "2-1", "f", "v"], ["XADD", "s", "1-1", "f", "v"], ["XSETID", "s", 1]),
        *(["XGROUP", "SETID", "s", "OOM ", 0], ["RESTORE", "r", 0, "not a payload"]),
        *(["FUNCTION", "DELETE", "f"], ["FUNCTION", "RESTORE", b"\xf6\x01x\x0a" + bytes(9)]),
        *(["EVALSHA", "a" * 40, 0], ["EVAL", "redis.call('SET', 'half', 1) error()", 0]),
        ["SET", "last", 1],
    ]
    write_log(directory, units)
    write_log(tmp_path / "redis", units)
    ours = open_data(appendonly="yes")
    with (
        ServerProcess("redis", tmp_path / "redis", appendonly="yes") as peer,
        peer.client() as redis,
    ):
        for client in (ours, redis):
            assert sorted(client("KEYS", "*")) == b"half,in a transaction,last,s,text".split(b",")
            assert info_fields(client, "stats")["unexpected_error_replies"] == "12"
    assert "Passed over 12 commands" in caplog.text


@pytest.mark.parametrize(
    ("unit", "behavior", "cause"),
    [
        (["RENAME", "a", "b"], "panic", "`propagation-error-behavior ignore` passes over it"),
        (["SET", "a"], "ignore", "wrong number of arguments"),
        (["EVAL", "redis.call('VADD')", 0], "ignore", "Unknown Redis command"),
    ],
)
def test_a_failure_that_may_hide_a_write_stops_the_start(directory, unit, behavior, cause):
    write_log(directory, [unit])
    with pytest.raises(DataError, match=cause):
        Opened(directory, appendonly="yes", propagation_error_behavior=behavior)


def test_a_trim_that_was_logged_as_xdel_costs_no_later_entry(open_data, directory):
    """Version 0.1.0 wrote this for `XTRIM s MAXLEN 0 ACKED` with the first entry pending."""
    added = [["XADD", "s", number, "f", "v"] for number in (1, 2, 3)]
    write_log(directory, [*added, ["XDEL", "s", 2, 3], ["XSETID", "s", 1], added[1]])
    client = open_data(appendonly="yes")
    assert [entry_id for entry_id, _ in client("XRANGE", "s", "-", "+")] == [b"1-0", b"2-0"]
    stream = client("XINFO", "STREAM", "s")
    assert stream[stream.index(b"max-deleted-entry-id") + 1] == b"0-0"


def test_a_blocking_command_in_a_log_does_not_wait(open_data, directory):
    write_log(directory, [["BLPOP", "list", 0], ["RPUSH", "list", "a"]])
    assert open_data(appendonly="yes")("LLEN", "list") == 1
