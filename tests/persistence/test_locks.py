import pytest

from russet.persistence.errors import DataInUseError
from tests.persistence.opened import files_in
from tests.support.servers import ServerProcess
from tests.support.wire import OK

LOG, RULES = {"appendonly": "yes"}, {"save": "900 1"}


@pytest.mark.parametrize(
    ("settings", "way_out"),
    [(LOG, "appenddirname"), (RULES, "dbfilename")],
    ids=["log", "snapshot"],
)
def test_a_second_writer_is_refused_until_the_first_ends(open_data, directory, settings, way_out):
    first = open_data(**settings)
    first.pipeline([["SET", "a", 1], ["SAVE"]])
    before = files_in(directory)
    with pytest.raises(DataInUseError, match=f"stop that one, or give this one .*`{way_out}`"):
        open_data(**settings)
    assert files_in(directory) == before
    open_data(**settings, **{way_out: "other"})
    first.close()
    assert open_data(**settings)("GET", "a") == b"1"


def test_a_second_server_exits_with_the_way_out(open_data, directory):
    open_data(**LOG)
    second = ServerProcess("russet", directory, **LOG).launch()
    try:
        assert second.process.wait(60) == 1
    finally:
        second.kill()
    assert "another process is writing" in second.log()


def test_a_server_that_writes_nothing_shares_the_directory_until_it_would(open_data):
    open_data(**LOG, **RULES)
    second = open_data()
    for request in (["SAVE"], ["CONFIG", "SET", "save", "1 1"], ["CONFIG", "SET", *LOG, "yes"]):
        assert "another process is writing" in second(*request).text
    assert second("SET", "a", 1) == OK


def test_another_path_to_the_directory_is_the_same_directory(open_data, directory):
    open_data(**LOG)
    directory.with_name("link").symlink_to(directory)
    with pytest.raises(DataInUseError):
        open_data(directory.with_name("link"), **LOG)


def test_the_lock_follows_the_name_of_the_snapshot(open_data):
    first = open_data(**RULES, enable_protected_configs="yes")
    assert first("CONFIG", "SET", "dbfilename", "other.rdb") == OK
    open_data(**RULES)
    assert "another process" in first("CONFIG", "SET", "dbfilename", "dump.rdb").text
    with pytest.raises(DataInUseError):
        open_data(**RULES, dbfilename="other.rdb")


def test_the_directory_cannot_change_under_the_log(open_data, tmp_path):
    client = open_data(**LOG, enable_protected_configs="yes")
    assert "while the log is in use" in client("CONFIG", "SET", "dir", tmp_path).text
