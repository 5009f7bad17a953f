import threading

import pytest
import redis

import russet
from tests.support.servers import free_port
from tests.support.waiting import eventually


def test_a_store_keeps_a_live_copy_of_redis(start, open_store):
    master = start("redis")
    master("SET", "k", 0)
    store, client = open_store(master=master)
    store.wait_for_sync(30)
    assert client.get("k") == b"0"
    for number in range(1, 20):
        master("INCR", "k")
        store.wait_for_sync()
        assert client.get("k") == b"%d" % number
    assert store.replication_lag() == 0
    with pytest.raises(redis.ReadOnlyError):
        client.incr("k")

    with master.frozen(), pytest.raises(TimeoutError, match="silent"):
        store.wait_for_sync(0.01)
    master.server.kill()
    eventually(lambda: client.info()["master_link_status"] == "down")
    with pytest.raises(ConnectionError, match=f"127.0.0.1:{master.port} is down"):
        store.replication_lag()
    assert client.get("k") == b"19"


def test_lag_is_what_the_master_has_and_the_store_lacks(master, open_store):
    store, _ = open_store(master=master)
    master.accept()
    master.sync(offset=100)
    master.wait_for_offset(100)

    def answer():
        with master.listener.accept()[0] as asker:
            asker.recv(100)
            asker.sendall(b"*3\r\n$6\r\nmaster\r\n:350\r\n*0\r\n")

    for _ in range(2):
        threading.Thread(target=answer).start()
    assert store.replication_lag() == 250
    with pytest.raises(TimeoutError, match="250 bytes behind"):
        store.wait_for_sync(2)


def test_a_wait_that_fails_names_the_cause(start, open_store):
    master = start("redis")
    master("ACL", "SETUSER", "copy", "on", ">right", "+psync", "+replconf", "+ping")
    store, client = open_store(master=master, masteruser="copy", masterauth="wrong")
    eventually(lambda: "master_link_error" in client.info())
    with pytest.raises(TimeoutError, match="WRONGPASS"):
        store.wait_for_sync(0)
    client.config_set("masterauth", "right")
    store.wait_for_sync(30)
    with pytest.raises(PermissionError, match="NOPERM"):
        store.replication_lag()
    with pytest.raises(ValueError, match="follows no master"):
        open_store()[0].wait_for_sync()
    with pytest.raises(ValueError, match="a host and a port"):
        open_store(replicaof="127.0.0.1:6379")


def test_stores_follow_each_other_and_leave_no_thread():
    before, port = set(threading.enumerate()), free_port()
    with russet.Store(port=port) as first, russet.Store(requirepass="secret") as second:
        writer, reader = russet.Redis(store=first), russet.Redis(store=second, password="secret")
        reader.replicaof("127.0.0.1", port)
        second.wait_for_sync(30)
        writer.set("k", 1)
        assert writer.wait(1, 0) == 1
        assert reader.get("k") == b"1"
    eventually(lambda: set(threading.enumerate()) <= before)


def test_processes_share_a_durable_copy_that_resumes(start, open_store, start_program, tmp_path):
    master = start("redis")
    master("INCR", "k")
    store, _ = open_store(tmp_path / "copy", master=master)
    store.wait_for_sync(30)
    source = """
        store = russet.Store(sys.argv[1], replicaof=sys.argv[2])
        for _ in sys.stdin:
            store.wait_for_sync(30)
            print(int(russet.Redis(store=store).get("k")))
    """
    guest = start_program(source, tmp_path / "copy", f"127.0.0.1 {master.port}")
    master("INCR", "k")
    guest.tell()
    assert guest.line() == "2"
    store.close()
    master("INCR", "k")
    guest.tell()
    assert guest.finish() == ["3"]
    assert master.syncs == (1, 1)


def test_a_forked_child_reads_the_copy_and_does_not_hold_the_link(start, start_program):
    master = start("redis")
    master("SET", "k", 1)
    source = """
        store = russet.Store(replicaof=sys.argv[1])
        store.wait_for_sync(30)
        if os.fork():
            os.wait()
        store.wait_for_sync(30)
        print(russet.Redis(store=store).get("k"))
        sys.stdin.read()
    """
    program = start_program(source, f"127.0.0.1 {master.port}")
    assert program.line() == "b'1'"
    program.crash()
    eventually(lambda: master["connected_slaves"] == 0)
