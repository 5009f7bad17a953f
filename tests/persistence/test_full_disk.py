"""A limit on the size of a server's files stands for a full disk."""

import select

import psutil
import pytest
import redis

import russet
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
        assert is_misconf(client("EVAL", "return redis.call('set', 'n', ARGV[1])", 0, VALUE))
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


@pytest.mark.parametrize("wrapping", ["none", "transaction", "script"])
def test_a_pop_that_is_refused_takes_nothing(start_server, open_data, directory, wrapping):
    requests = {
        "none": [["LPOP", "jobs"]],
        "transaction": [["MULTI"], ["LPOP", "jobs"], ["EXEC"]],
        "script": [["EVAL", "return redis.call('lpop', 'jobs')", 0]],
    }[wrapping]
    server = start_server(directory=directory, appendonly="yes")
    with server.client() as client:
        client("RPUSH", "jobs", *range(1000))
        limit_files(server, int(info_fields(client)["aof_current_size"]) + 6000)
        replies = client.pipeline(requests * 1000)[len(requests) - 1 :: len(requests)]
        delivered = sum(not isinstance(reply, Error) for reply in replies)
        assert 0 < delivered == 1000 - client("LLEN", "jobs") < 1000
    server.kill()
    assert open_data(appendonly="yes")("LLEN", "jobs") == 1000 - delivered


OUTGROWS_ITS_ROOM = "redis.call('set', 'k', string.rep('x', 100000)) return 1"


def test_a_reply_is_held_while_the_log_lacks_its_write(start_server, open_data, directory):
    server = start_server(directory=directory, appendonly="yes")
    limit_files(server, ROOM)
    with server.client() as client, server.client() as other:
        client.send("EVAL", OUTGROWS_ITS_ROOM, 0)
        eventually(lambda: is_misconf(other("PING")))
        assert is_misconf(other("SET", "a", 1))
        assert not select.select([client.socket], [], [], 0)[0]
        limit_files(server)
        assert client.read() == 1
    server.kill()
    assert open_data(appendonly="yes")("EXISTS", "k", "a") == 1


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        ("limit(-1)", "1"),
        ("pass", "TimeoutError"),
        ("time.sleep(0.3), limit(-1)", "1"),
        ("store.close()", "ConnectionError"),
    ],
)
@pytest.mark.parametrize("call", ["r.eval(*script)", "r.pipeline().blpop('q', 1).eval(*script)"])
def test_how_a_held_call_to_a_store_ends(directory, start_program, ending, outcome, call):
    source = f"""
        import concurrent.futures, contextlib, logging, resource, time
        from russet.persistence import log_writer
        log_writer._LONGEST_EMBEDDED_HOLD = 0  # It is for other failures.
        logging.disable()
        limit = lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
        store, script = russet.Store(sys.argv[1], rdbcompression="no"), (sys.argv[2], 0)
        r = russet.Redis(store=store, socket_timeout={0.2 if ending == "pass" else None})
        r.ping(), limit({ROOM})
        call = lambda: {call}{".execute()[1]" * ("pipeline" in call)}
        held = concurrent.futures.ThreadPoolExecutor().submit(call)
        while russet.Redis(store=store).info()["aof_last_write_status"] == "ok":
            time.sleep(0.01)
        with contextlib.suppress(OSError):
            {ending}
        print(type(held.exception()).__name__ if held.exception() else held.result())
        os._exit(0)
    """
    assert start_program(source, directory, OUTGROWS_ITS_ROOM).finish() == [outcome]


def test_a_held_call_ends_though_it_keeps_the_stores_thread_waiting(directory, start_program):
    source = f"""
        import logging, resource, threading, time
        logging.disable()
        limit = lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
        errands = []
        def clock():
            if errands and threading.current_thread().name == "russet-store":
                print(errands.pop()())
                os._exit(0)
            return time.time()
        store = russet.Store(sys.argv[1], rdbcompression="no", clock=clock)
        r, writer = russet.Redis(store=store), store._backend.owner.log_writer
        r.ping(), limit({ROOM})
        errands.append(lambda: r.eval(sys.argv[2], 0))
        while not writer.failure:
            time.sleep(0.01)
        limit(resource.RLIM_INFINITY)
        time.sleep(30)
    """
    assert start_program(source, directory, OUTGROWS_ITS_ROOM).finish() == ["1"]


def test_a_script_is_refused_if_an_earlier_one_wrote_more_than_there_is_room_for(
    start_server, directory
):
    server = start_server(directory=directory, appendonly="yes")
    with server.client() as client:
        limit_files(server, 150_000)
        assert client("EVAL", OUTGROWS_ITS_ROOM, 0) == 1
        assert is_misconf(client("EVAL", OUTGROWS_ITS_ROOM, 0))


def test_a_guest_pops_a_job_that_the_disk_has_no_room_to_repeat(directory, start_owner):
    owner = start_owner(directory)
    with russet.Redis(directory, socket_timeout=20) as guest:
        guest.rpush("jobs", job := VALUE * 100)
        psutil.Process(owner.pid).rlimit(psutil.RLIMIT_FSIZE, (len(job) + ROOM, -1))
        assert guest.lpop("jobs") == job


def test_a_transaction_that_was_refused_in_part_stays_refused_after_a_takeover(
    directory, start_owner
):
    owner = start_owner(directory)
    psutil.Process(owner.pid).rlimit(psutil.RLIMIT_FSIZE, (ROOM, -1))
    with russet.Redis(directory, single_connection_client=True) as guest:
        guest.execute_command("MULTI")
        with pytest.raises(redis.ResponseError, match="MISCONF"):
            guest.rpush("jobs", VALUE * 100)
        owner.crash()
        with pytest.raises(redis.exceptions.ExecAbortError):
            guest.execute_command("EXEC")
        assert guest.dbsize() == 0


def test_a_guest_takes_over_and_reads_on_a_full_disk(directory, start_owner, start_program):
    owner = start_owner(directory)
    source = """
        import logging, resource
        logging.disable()
        (r := russet.Redis(sys.argv[1])).set("k", 7)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        print("full"), input(), print(int(r.get("k"))), os._exit(0)
    """
    guest = start_program(source, directory)
    assert guest.line() == "full"
    owner.crash()
    guest.tell()
    assert guest.finish() == ["7"]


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
