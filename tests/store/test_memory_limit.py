"""Under `ulimit -v`, what does not fit is refused and changes nothing."""

import resource
import sys
import textwrap

import psutil
import pytest
import redis

import russet
from russet.replication import recorder
from tests.support.servers import ServerProcess
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")

PRELUDE = """
import contextlib, resource, redis
MB = 1 << 20

@contextlib.contextmanager
def room(megabytes):
    with open("/proc/self/statm") as figures:
        size = int(figures.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + megabytes * MB, resource.RLIM_INFINITY))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)

def is_refused(call, *arguments):
    try:
        call(*arguments)
    except redis.OutOfMemoryError as error:
        assert "has reached its limit on memory" in str(error), error
        return True
    return False

store = russet.Store(*sys.argv[1:], enable_debug_command="yes")
r = russet.Redis(store=store)
r.set("k", 1), r.delete("k")  # The first write takes the spare mappings.
"""
# What to store first, and commands that then need more than the spare mappings could cover.
LARGE = {
    "strings": (
        "r.set('s', big := b'x' * (48 * MB)); r.copy('s', 'copy'); dump = r.dump('s')",
        """("SET", "k", big), ("MSET", "a", 1, "b", big), ("APPEND", "s", "x"), ("GET", "s"),
        ("SETRANGE", "k", 400 * MB, "x"), ("SETBIT", "k", 2**32 - 1, 1), ("SETBIT", "copy", 0, 1),
        ("BITFIELD", "k", "SET", "u8", 2**31, 1), ("BITOP", "NOT", "k", "s"), ("MGET", "s", "s"),
        ("GETDEL", "s"), ("GETSET", "s", 1), ("SET", "s", 1, "GET"), ("GETEX", "s", "EX", 900),
        ("GETRANGE", "s", 1, -1), ("DUMP", "s"), ("RESTORE", "k", 0, dump), ("ECHO", big),
        ("RPUSH", "k", big), ("HSET", "k", "f", big), ("SADD", "k", big), ("ZADD", "k", 1, big),
        ("XADD", "k", "*", "f", big), ("PUBLISH", "k", big), ("BF.RESERVE", "k", 0.001, 10**8)""",
    ),
    "lists and hashes": (
        """r.rpush('l', *[bytes(MB)] * 48); r.rpush('one', big := bytes(48 * MB))
r.hset('h', 'f', big); r.copy('h', 'copy'); r.hset('own', 'f', big)""",
        """("LRANGE", "l", 0, -1), ("LPOP", "l", 48), ("LMPOP", 1, "l", "LEFT", "COUNT", 48),
        ("RPOP", "one"), ("BLPOP", "one", 1), ("LMOVE", "one", "l", "LEFT", "LEFT"),
        ("LINDEX", "one", 0), ("SORT", "l", "ALPHA"), ("SORT", "l", "BY", "no", "STORE", "k"),
        ("HGET", "h", "f"), ("HGETALL", "h"), ("HSCAN", "h", 0), ("HSET", "copy", "g", 1),
        ("HGETDEL", "own", "FIELDS", 1, "f"), ("HGETEX", "own", "EX", 900, "FIELDS", 1, "f"),
        ("HRANDFIELD", "h", -3, "WITHVALUES"), ("DUMP", "l")""",
    ),
    "sets": (
        """members = [b'%d' % n + bytes(MB) for n in range(48)]
r.sadd('s', *members); r.zadd('z', dict.fromkeys(members, 1)); r.sadd('few', 'a', 'b')
r.sadd('copied', *members); r.copy('copied', 'copy')""",
        """("SMEMBERS", "s"), ("SPOP", "s", 40), ("SUNION", "s", "few"), ("SDIFFSTORE", "k", "s"),
        ("SINTERSTORE", "k", "s"), ("SMOVE", "few", "copy", "a"), ("SRANDMEMBER", "s", -400),
        ("SRANDMEMBER", "few", -16_000_000), ("ZRANDMEMBER", "z", -400), ("ZPOPMIN", "z", 48),
        ("ZRANGESTORE", "k", "z", 0, -1), ("ZUNIONSTORE", "k", 2, "z", "s"), ("ZINTER", 1, "z"),
        ("GEOSEARCHSTORE", "k", "z", "FROMLONLAT", 0, 0, "BYRADIUS", 30000, "km")""",
    ),
    "streams": (
        """for n in range(96): r.xadd('x', {'f': bytes(MB)})
r.xgroup_create('x', 'g', 0); r.xreadgroup('g', 'c', {'x': '>'}, 48)""",
        """("XRANGE", "x", "-", "+"), ("XREADGROUP", "GROUP", "g", "d", "STREAMS", "x", ">"),
        ("XREADGROUP", "GROUP", "g", "c", "STREAMS", "x", 0),
        ("XAUTOCLAIM", "x", "g", "d", 0, 0)""",
    ),
    "scripts": (
        "r.set('s', big := b'x' * (48 * MB))",
        """("EVAL", "return #ARGV[1]", 0, big), *(("EVAL", source, 0) for source in [
            "return #string.rep('x', 4e8)",
            "local s = 'x' for n = 1, 29 do s = s .. s end",
            "local t = {} for n = 1, 1e8 do t[n] = n end",
            "local t for n = 1, 1e8 do t = {t} end",
            "return #redis.call('GET', 's')",
            "redis.call('SETRANGE', 'k', 4e8, 'x')",
            "return #cjson.decode('[' .. string.rep('[],', 1e6) .. '1]')",
            *("local t = string.rep('x', 1e5) for n = 1, 12 do t = {t, t} end return " + result
              for result in ["#cjson.encode(t)", "#cmsgpack.pack(t)"]),
        ])""",
    ),
}
SMALL = {
    "keys": "r.mset({f'{n}:{m}': b'x' * 100 for m in range(20)})",
    "list": "r.rpush('k', b'x' * 100_000)",
    "hash": "r.hset('k', mapping={f'{n}:{m}': b'x' * 50 for m in range(200)})",
    "sorted set": "r.zadd('k', {f'{n}:{m}': m for m in range(200)})",
    "stream": "r.xadd('k', {'f': b'x' * 3000})",
    "bitmaps": "r.setbit(n, 400_000, 1)",
    "script": """r.eval(
            "for m = 1, 9 do redis.call('SET', ARGV[1] .. m, ARGV[2]) end", 0, n, bytes(900))""",
    "transaction": "r.pipeline().incr('a').rpush('k', bytes(20_000)).incr('b').execute()",
}


@pytest.fixture
def run(start_program, monkeypatch):
    """mimalloc would otherwise have put a gigabyte by before the limit is set."""
    monkeypatch.setenv("MIMALLOC_ARENA_RESERVE", "0")

    def run(source, *arguments):
        program = start_program(PRELUDE + textwrap.dedent(source), *arguments)
        output, errors = program.communicate(timeout=120)
        assert (program.returncode, errors) == (0, ""), errors
        return output.split()

    return run


def digest_after_opening(directory):
    with russet.Store(directory, enable_debug_command="yes") as store:
        return russet.Redis(store=store).execute_command("DEBUG", "DIGEST")


@pytest.mark.parametrize("kind", LARGE)
def test_a_command_that_does_not_fit_is_refused(run, kind):
    preparation, commands = LARGE[kind]
    source = f"""
{preparation}
changes = lambda: r.info("persistence")["rdb_changes_since_last_save"]
before = changes(), r.dbsize()
commands = [{commands}]
with room(57):
    for command in commands:
        assert is_refused(r.execute_command, *command), repr(command)[:99]
        assert (changes(), r.dbsize()) == before, repr(command)[:99]
assert r.set("k", 1)
"""
    run(source)


@pytest.mark.parametrize("kind", SMALL)
def test_writes_are_refused_once_memory_ends_and_the_log_agrees(run, tmp_path, kind):
    source = f"""
        def write(n): {SMALL[kind]}
        changes = lambda: r.info("persistence")["rdb_changes_since_last_save"]
        r.config_set("auto-aof-rewrite-percentage", 0)
        with room(57):
            assert is_refused(r.setbit, "k", 2**31, 1)  # By this it learns of the new limit.
            full = next(n for n in range(10**6) if is_refused(write, n))
            for n in range(full + 1, full + 50):
                before = changes()
                assert not is_refused(write, n) or changes() == before
            assert full > 50 and r.get("a") == r.get("b") and r.eval("return 1", 0) == 1
            print(r.execute_command("DEBUG", "DIGEST").decode())
        os._exit(0)
    """
    assert run(source, tmp_path) == [digest_after_opening(tmp_path).decode()]


@pytest.mark.parametrize("arenas", ["0", "64MiB"])
@pytest.mark.parametrize("freeing", ["r.delete('k')", "r.flushall(True)", "r.ltrim('k', 0, 9)"])
def test_writes_go_on_once_there_is_room(run, monkeypatch, arenas, freeing):
    monkeypatch.setenv("MIMALLOC_ARENA_RESERVE", arenas)
    source = f"""
        value = bytes(100_000)
        with room(150):
            for _ in range(2):
                assert any(is_refused(r.rpush, "k", value) for _ in range(5000))
                assert r.llen("k") > 500 and r.set("small", 1) and len(bytearray(4 * MB))
                {freeing}
    """
    run(source)


@pytest.mark.parametrize("is_watching", [False, True])
def test_a_transaction_that_does_not_fit_is_refused_whole(run, tmp_path, is_watching):
    source = f"""
        value, refusals = bytes(200_000), 0
        r.config_set("auto-aof-rewrite-percentage", 0)
        for count in (600, 300, 150, 75, 40, 20, 1):
            with room(57), r.pipeline() as pipe:
                if {is_watching}:
                    pipe.watch("other")
                    pipe.multi()
                pipe.incr("a")
                for _ in range(count):
                    pipe.rpush("k", value)
                try:
                    refused = is_refused(pipe.incr("b").execute)
                except MemoryError:  # redis-py has packed the requests itself.
                    refused = {is_watching}
                refusals += refused
                assert r.delete("a", "b", "k") == (0 if refused else 3), count
        assert 0 < refusals < 7
    """
    run(source, tmp_path)


def test_each_command_of_a_pipeline_is_refused_or_logged(run, tmp_path):
    source = """
        r.config_set("auto-aof-rewrite-percentage", 0)
        pipe, value = r.pipeline(transaction=False), bytes(100_000)
        for _ in range(2000):
            pipe.rpush("k", value)
        with room(57):
            replies = pipe.execute(raise_on_error=False)
            assert {type(reply) for reply in replies} == {int, redis.OutOfMemoryError}
            assert r.llen("k") == sum(type(reply) is int for reply in replies)
        print(r.execute_command("DEBUG", "DIGEST").decode())
        os._exit(0)
    """
    assert run(source, tmp_path) == [digest_after_opening(tmp_path).decode()]


@pytest.mark.parametrize("call", ["r.execute_command('RPUSH', *[1] * 1_500_000)", "pipe.execute()"])
def test_a_call_with_too_many_words_changes_nothing(run, call):
    source = f"""
        pipe, words = r.pipeline(), [1] * 1000
        for _ in range(1500):
            pipe.rpush("k", *words)
        with room(57), contextlib.suppress(MemoryError, redis.RedisError):
            {call}
        assert r.dbsize() == 0
    """
    run(source)


def test_a_guest_gets_a_reply_that_is_too_large_for_a_receipt(start_program, monkeypatch, tmp_path):
    monkeypatch.setenv("MIMALLOC_ARENA_RESERVE", "0")
    source = """
r.config_set("auto-aof-rewrite-percentage", 0)
r.setrange("k", 60 * MB - 1, "x")
with room(200):
    print("open", flush=True)
    sys.stdin.read()
"""
    owner = start_program(PRELUDE + source, tmp_path)
    assert owner.line() == "open"
    with russet.Redis(tmp_path, keeper=False) as guest:
        assert len(guest.getdel("k")) == 60 << 20
        assert guest.info("server")["process_id"] == owner.pid
        assert guest.info("persistence")["aof_current_size"] < 1 << 20


def test_a_replica_starts_afresh_after_a_write_that_could_not_be_passed_on(monkeypatch):
    def fail(effects):
        monkeypatch.undo()
        raise MemoryError

    with russet.Store() as master, russet.Redis(store=master) as client:
        port = master.serve().rpartition(":")[2].partition("/")[0]
        with russet.Store(replicaof=f"127.0.0.1 {port}") as replica:
            replica.wait_for_sync()
            monkeypatch.setattr(recorder, "strip_annotations", fail)
            client.set("missed", 1), client.set("next", 2)
            copy = russet.Redis(store=replica)
            eventually(lambda: copy.mget("missed", "next") == [b"1", b"2"])
            assert client.info("stats")["sync_full"] == 2


def test_a_script_that_has_run_says_that_only_its_reply_is_lost(run):
    source = """
        script = "local t = string.rep('x', 1e5) for n = 1, 12 do t = {t, t} end "
        with room(57):
            try:
                r.eval(script + "redis.call('INCR', 'k') return t", 0)
            except redis.OutOfMemoryError as error:
                print("no memory for the reply" in str(error), int(r.get("k")))
    """
    assert run(source) == ["True", "1"]


def test_a_store_outlasts_a_host_that_takes_all_that_is_left(run):
    source = """
        r.rpush("k", "job")
        hoard = []
        with room(57):
            with contextlib.suppress(MemoryError):
                for _ in range(1000):
                    hoard.append(bytes(200_000))
            hoard.pop()
            assert any(is_refused(r.set, n, bytes(1000)) for n in range(100_000))
            assert r.lrange("k", 0, -1) == [b"job"] and r.delete("k")
    """
    run(source)


def test_data_that_does_not_fit_is_not_opened_in_part(run, tmp_path):
    with russet.Redis(tmp_path) as client:
        for key in range(60):
            client.setrange(key, 1 << 20, "x")
    source = f"""
        for _ in ("the log", "a snapshot"):
            with room(57), contextlib.suppress(MemoryError):
                print(russet.Store({str(tmp_path)!r}))
            with russet.Redis({str(tmp_path)!r}) as whole:
                assert whole.dbsize() == 60 and whole.execute_command("BGREWRITEAOF")
                while whole.info("persistence")["aof_rewrite_in_progress"]: pass
    """
    assert run(source) == []


def test_a_server_refuses_too_and_its_replica_agrees(tmp_path, monkeypatch):
    monkeypatch.setenv("MIMALLOC_ARENA_RESERVE", "0")
    with (
        ServerProcess("russet", tmp_path / "master") as master,
        ServerProcess("russet", tmp_path / "copy") as replica,
        redis.Redis(port=master.port, retry=None) as client,
        redis.Redis(port=replica.port) as copy,
    ):
        copy.replicaof("127.0.0.1", master.port)
        eventually(lambda: copy.info("replication")["master_link_status"] == "up")
        size = psutil.Process(master.process.pid).memory_info().vms
        resource.prlimit(master.process.pid, resource.RLIMIT_AS, (size + (100 << 20),) * 2)
        with pytest.raises(redis.OutOfMemoryError):
            client.set("k", bytes(150 << 20))
        with pytest.raises(redis.OutOfMemoryError):
            all(client.rpush("k", bytes(2 << 20)) for _ in range(100))
        eventually(lambda: copy.llen("k") == client.llen("k") > 0)
        assert copy.execute_command("DEBUG", "DIGEST") == client.execute_command("DEBUG", "DIGEST")
        assert client.info("stats")["sync_full"] == 1
