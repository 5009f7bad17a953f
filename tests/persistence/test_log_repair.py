"""A log that a crash cut short."""

import pytest

from russet.persistence.errors import DataError
from tests.persistence.opened import files_in
from tests.support.wire import to_request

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
            digests[path.stat().st_size] = client("DEBUG", "DIGEST")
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
    assert "RENAME fails (ERR no such key) at offset 23" in caplog.text


def test_a_blocking_command_in_a_log_does_not_wait(open_data, directory):
    units = [["BLPOP", "list", 0], ["RPUSH", "list", "a"]]
    (directory / "appendonly.aof").write_bytes(b"".join(map(to_request, units)))
    assert open_data(appendonly="yes")("LLEN", "list") == 1
