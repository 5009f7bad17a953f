"""Stores among other users, stopped processes and closed standard streams."""

import os
import signal
import tempfile
from pathlib import Path

import pytest
import redis

import russet
from tests.support.keepers import serving_keeper
from tests.support.waiting import eventually

NOBODY = 65534


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
@pytest.mark.parametrize("name", ["data", "long" * 30])
@pytest.mark.parametrize("keeper", [False, True])
def test_root_leaves_a_store_to_its_user(start_program, name, keeper):
    source = f"""
        russet.Redis(sys.argv[2]).close()  # The user may be unable to read the interpreter.
        os.setgid({NOBODY}), os.setuid({NOBODY})
        with russet.Redis(sys.argv[1]) as r:
            print(r.incr("n"), r.save())
    """
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as parent,
        tempfile.TemporaryDirectory() as scratch,
    ):
        os.chown(parent, NOBODY, NOBODY)
        data = Path(parent, "app", name)
        with russet.Redis(data, keeper=keeper) as r:
            r.script_load("return 1"), r.save(), r.bgrewriteaof()
            eventually(lambda: not r.info()["aof_rewrite_in_progress"])
            assert start_program(source, data, scratch).finish() == ["1", "True"]
            assert {file.lstat().st_uid for file in Path(parent).rglob("*")} == {NOBODY}
            if keeper:
                assert serving_keeper(data, r).uids() == (NOBODY,) * 3
        assert start_program(source, data, scratch).finish() == ["2", "True"]


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
def test_a_link_does_not_make_root_give_away_a_file_elsewhere(tmp_path):
    (data := tmp_path / "data").mkdir(), (elsewhere := tmp_path / "elsewhere").mkdir()
    (data / "appendonlydir").symlink_to(elsewhere)
    os.chown(data, NOBODY, NOBODY)
    russet.Store(data).close()
    assert {file.stat().st_uid for file in elsewhere.iterdir()} == {0}


@pytest.mark.parametrize("option", ["socket_timeout", "socket_connect_timeout"])
def test_an_opener_gives_up_at_its_time_out(tmp_path, start_owner, option):
    start_owner(tmp_path).send_signal(signal.SIGSTOP)
    (tmp_path / "russet.sock").unlink()
    with pytest.raises(TimeoutError, match="no process serves"):
        russet.Redis(tmp_path, **{option: 0.1})


def test_an_opener_with_no_time_out_gives_up_too(tmp_path, start_owner, monkeypatch):
    monkeypatch.setattr("russet.store.shared_directory._LEAST_PATIENCE", 0.1)
    start_owner(tmp_path).send_signal(signal.SIGSTOP)
    (tmp_path / "russet.sock").unlink()
    with pytest.raises(TimeoutError, match="no process serves"):
        russet.Store(tmp_path)


@pytest.mark.parametrize("is_socket_removed", [False, True])
def test_a_call_to_a_stopped_owner_ends_at_its_time_out(tmp_path, start_owner, is_socket_removed):
    owner = start_owner(tmp_path, keeper=False)
    with russet.Redis(tmp_path, socket_timeout=0.5) as client:
        owner.send_signal(signal.SIGSTOP)
        if is_socket_removed:
            (tmp_path / "russet.sock").unlink()
        with pytest.raises(redis.TimeoutError):
            client.get("k")
        owner.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("keeper", [False, True])
def test_closed_standard_streams_do_no_harm(tmp_path, start_program, keeper):
    source = f"""
        import contextlib
        report = os.dup(1)
        os.closerange(0, 3)
        with russet.Redis(sys.argv[1], keeper={keeper}) as r:
            r.set("k", "v"), r.store.serve()
            for stream in range(3):
                with contextlib.suppress(OSError):
                    os.write(stream, b"FLUSHALL\\\\r\\\\n")
            r.ping()
        os.write(report, russet.Redis(sys.argv[1]).get("k"))
    """
    assert start_program(source, tmp_path).finish() == ["v"]
