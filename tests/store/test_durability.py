import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

import russet
from tests.support.waiting import eventually


@pytest.mark.parametrize("appendfsync", ["everysec", "always", "no"])
def test_a_call_that_has_returned_survives_a_kill(tmp_path, start_program, appendfsync):
    source = """
        r = russet.Redis(sys.argv[1], appendfsync=sys.argv[2])
        r.set("a", 1), r.pipeline().incr("b").incr("c").execute(), r.lpush("l", 1), r.set("d", 1)
        os.kill(os.getpid(), 9)
    """
    assert start_program(source, tmp_path, appendfsync).wait(60) == -signal.SIGKILL
    with russet.Redis(tmp_path) as client:
        assert client.exists("a", "b", "c", "d", "l") == 5


def test_an_unclosed_store_lets_the_program_end(tmp_path, start_program):
    source = """
        import threading
        store = russet.Store(sys.argv[1])
        store.serve()
        r, private = russet.Redis(store=store), russet.Redis()
        threading.Thread(target=r.blpop, args=["q"], daemon=True).start()
        while not r.info()["blocked_clients"]:
            pass
        print(r.incr("n"))
    """
    assert [start_program(source, tmp_path).finish() for _ in range(2)] == [["1"], ["2"]]


def test_a_program_may_use_its_store_at_exit(tmp_path, start_program):
    source = """
        import atexit
        atexit.register(lambda: print(r.incr("n")))
        r = russet.Redis(sys.argv[1])
        r.incr("n")
    """
    assert [start_program(source, tmp_path).finish() for _ in range(2)] == [["2"], ["4"]]


@pytest.mark.parametrize("kind", ["russet", "redis"])
def test_a_server_opens_the_directory_and_hands_it_back(tmp_path, start_server, start_owner, kind):
    directory = tmp_path / "data"
    owner = start_owner(directory)
    with russet.Redis(directory) as guest:
        guest.pipeline().set("k", "x" * 5000).get("k").incr("n").execute()
    owner.crash()
    server = start_server(kind, directory=directory, appendonly="yes")
    with server.client() as client:
        assert client("INCR", "n") == 2
    assert server.stop() == 0
    with russet.Redis(directory) as client:
        assert (client.get("n"), client.strlen("k")) == (b"2", 5000)


def test_the_log_is_rewritten_by_itself(tmp_path):
    with russet.Redis(tmp_path, auto_aof_rewrite_min_size="10kb") as client:
        for _ in range(2000):
            client.incr("n")
        eventually(
            lambda: (info := client.info())["aof_rewrites"] and info["aof_current_size"] < 20_000
        )
    with russet.Redis(tmp_path) as client:
        assert client.get("n") == b"2000"


def test_interrupts_never_part_memory_from_the_log(tmp_path, start_program):
    source = """
        import signal
        r = russet.Redis(sys.argv[1])
        script = r.register_script("redis.call('incr', 'a') redis.call('decr', 'b')")
        calls = [script, lambda: r.incr("c"), lambda: r.pipeline().incr("a").decr("b").execute()]
        for call in calls:
            call()
        armed = False

        def interrupt(*_):
            global armed
            if armed:
                armed = False
                raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
        sys.unraisablehook = lambda unraisable: None
        for turn in range(900):
            try:
                armed = True
                while armed:
                    calls[turn % 3]()
            except KeyboardInterrupt:
                pass
        print(*map(int, r.mget("a", "b", "c")))
        os.kill(os.getpid(), 9)
    """
    program = start_program(source, tmp_path)
    in_memory = [int(word) for word in program.line().split()]
    program.wait(60)
    with russet.Redis(tmp_path) as client:
        assert [int(value) for value in client.mget("a", "b", "c")] == in_memory
    assert in_memory[0] == -in_memory[1]


def test_a_path_that_cannot_be_a_directory_is_named(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path / "file", tmp_path / "file" / "data"):
        with pytest.raises(OSError, match=f"{path}: Not a directory"):
            russet.Redis(path)


def test_damaged_data_is_named_and_left_alone(tmp_path):
    with russet.Redis(tmp_path) as client:
        client.set("k", 1), client.set("k", 2)
    [log] = tmp_path.glob("appendonlydir/*.incr.aof")
    good = log.read_bytes()
    log.write_bytes(damaged := good.replace(b"*3", b"?3", 1))
    with pytest.raises(OSError, match=log.name):
        russet.Redis(tmp_path)
    assert log.read_bytes() == damaged
    log.write_bytes(good)
    with russet.Redis(tmp_path) as client:
        assert client.get("k") == b"2"


def test_a_directory_that_a_server_writes_is_refused(tmp_path, start_server):
    start_server(directory=tmp_path / "data", appendonly="yes")
    with pytest.raises(OSError, match="another process is writing"):
        russet.Store(tmp_path / "data")


def test_a_relative_path_stays_put_when_the_program_moves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with russet.Redis("data") as client:
        os.chdir("/")
        client.set("k", 1), client.save()
    assert (tmp_path / "data" / "dump.rdb").exists()


@pytest.mark.parametrize("by_socket", [False, True])
def test_closing_undoes_a_script_that_never_ends(tmp_path, caplog, by_socket):
    with ThreadPoolExecutor(1) as threads, russet.Store(tmp_path, lua_time_limit=10) as store:
        client = redis.Redis.from_url(store.url) if by_socket else russet.Redis(store=store)
        client.set("before", 1)
        script = threads.submit(client.eval, "redis.call('set', 'half', 1) while 1 do end", 0)
        eventually(lambda: "still running" in caplog.text)
    assert isinstance(script.exception(), redis.RedisError)
    with russet.Redis(tmp_path) as client:
        assert client.keys() == [b"before"]


def test_a_removed_directory_is_opened_afresh_and_closes_quietly(tmp_path):
    directory = tmp_path / "data"
    with russet.Redis(directory) as first:
        first.set("old", 1)
        shutil.rmtree(directory)
        with russet.Redis(directory) as second:
            second.set("new", 1)
        assert first.keys() == [b"new"]
    with russet.Redis(directory) as third:
        assert third.keys() == [b"new"]
        shutil.rmtree(directory)
    assert not directory.exists()


def test_a_script_is_answered_though_it_cannot_be_kept_for_a_takeover(tmp_path, caplog):
    with russet.Redis(tmp_path) as client:
        shutil.rmtree(tmp_path / ".russet" / "handover")
        assert client.eval("return redis.call('incr', 'n')", 0) == 1
    assert "would not restore" in caplog.text
