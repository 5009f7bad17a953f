"""SCRIPT DEBUG: whole sessions are compared with Redis's, line for line."""

import contextlib
import re
import select
import subprocess

import pytest
import redis

import russet
from tests.support.servers import ServerProcess, peer_program
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, SocketClient, rest_of

SCRIPT = """\
local function double(n)
    local twice = n * 2
    return twice
end
local items = {1, 'two\\n', {0.1, 1e20, 1234567, -0.5}, true}
local named = {only = {[2] = 1/0}}
redis.call('set', KEYS[1], ARGV[1])
for at = 1, 2 do
    items[at] = double(at)
end
redis.debug(items, 'and', nil, 3)
if redis.breakpoint() then
    redis.pcall('incr', KEYS[1])
end
redis.pcall('nosuch', 1, 2, 3, 4, 5, 6, 7, 8, 9)
redis.pcall('multi') redis.pcall() redis.error_reply('OWN error')
return {redis.call('mget', KEYS[1], 'none'), string.rep('x', 3)}
"""
COUNTING = "redis.call('incr', 'n')\nredis.call('incr', 'n')\nreturn redis.call('get', 'n')"
ENDLESS = "redis.call('incr', 'n')\nwhile true do end"
SESSIONS = {
    "stepping": (SCRIPT, "; ".join(["s; p"] * 30)),
    "listing": (SCRIPT, "l; l 8; l 9 1; l 0 0; l 99; l 3 -1; l x; w; WHOLE 1; c; list; c"),
    "breaking": (
        SCRIPT,
        "b; b 3 9; b 99 x -4; b; c; t; p; c; t; p at; p n; p items; p KEYS; p ARGV; p x; b -9; "
        "c; b 0; b; c; n; next; continue",
    ),
    "evaluating": (
        SCRIPT,
        "e 1 + 1; e local a = 1; e ARGV; e +; e error('x'); e error({}); e x; e x = 1; e; "
        "e redis.call('ping'); e {{{{{{{{{{{1}}}}}}}}}}}; e redis.debug(1); e cjson.null; c; c",
    ),
    "calling": (
        SCRIPT,
        "r; r ping; r hset h a 1; r hgetall h; r get h; r get; r nosuch; r get none; "
        "e redis.setresp(3); r hgetall h; r get none; r sadd s a; r smembers s; r zincrby z 1.5 a; "
        "c; c",
    ),
    "trimming": (
        SCRIPT,
        "m; e ('x'):rep(300); e ('y'):rep(300); m 5; e ('z'):rep(99); m 0; e ('z'):rep(300); "
        "m 1 2; bogus; c; c",
    ),
    "aborting": (COUNTING, "s; a"),
    "failing": ("local a = 1\nredis.call('lpush')", "s; s"),
    "raising": ("redis.call('set', 'k', 'v')\nredis.call('lpush', 'k', 1)", "s; s"),
    "not compiling": ("return +", ""),
    "coroutines": (
        "local f = coroutine.wrap(function(a)\nreturn a\nend)\nreturn f(7)",
        "s; p; " * 6,
    ),
    "shebang": ("#!lua flags=no-writes\nreturn redis.call('del', 'k')", "w; s"),
}


@pytest.fixture(scope="module")
def shared_russet(tmp_path_factory):
    with ServerProcess("russet", tmp_path_factory.mktemp("russet")) as server:
        yield server
        assert "Traceback" not in server.log(), server.log()


@pytest.fixture
def other(shared_russet):
    with shared_russet.client() as client:
        client.pipeline([["FLUSHALL"], ["CONFIG", "SET", "busy-reply-threshold", 5000]])
        yield client


@pytest.fixture
def begin(shared_russet, other):
    """Gives a client whose script has stopped at its first line."""
    with contextlib.ExitStack() as clients:

        def begin(mode, source, *setup, server=shared_russet):
            client = clients.enter_context(server.client())
            client.pipeline([*setup, ["SCRIPT", "DEBUG", mode]])
            assert client("EVAL", source, 0)[0].startswith("* Stopped at")
            return client

        yield begin


def finish(client, command="continue"):
    assert client(command)[-1] == "<endsession>"
    return client.read()


def transcript(server, mode, source, commands):
    with server.client() as client:
        client("FLUSHALL")
        assert client("SCRIPT", "DEBUG", mode) == OK
        answers = [client("EVAL", source, 1, "key", "value")]
        for command in commands.split("; "):
            if answers[-1][-1] == "<endsession>":
                break
            answers.append([command, *client(*command.split())])
        assert answers[-1][-1] == "<endsession>"
        answers += [client.read(), rest_of(client)]
    with server.client() as client:
        return [*answers, sorted(client("KEYS", "*")), client("GET", "n")]


@pytest.mark.parametrize("mode", ["YES", "SYNC"])
@pytest.mark.parametrize("name", SESSIONS)
def test_a_session_reads_as_in_redis(shared_russet, shared_redis, mode, name):
    ours, theirs = (
        transcript(each, mode, *SESSIONS[name]) for each in (shared_russet, shared_redis)
    )
    ours, theirs = ([re.sub("0x[0-9a-f]+", "", repr(x)) for x in each] for each in (ours, theirs))
    assert ours == theirs


@pytest.mark.parametrize(("option", "kept"), [("--ldb", None), ("--ldb-sync-mode", b"2")])
def test_redis_cli_debugs_a_file(shared_russet, other, tmp_path, option, kept):
    (path := tmp_path / "script.lua").write_text(COUNTING)
    words = [peer_program("redis-cli"), "-h", "127.0.0.1", "-p", str(shared_russet.port), option]
    shown = subprocess.run(
        [*words, "--eval", path], input=b"help\ns\ne 6 * 7\nc\n", capture_output=True, timeout=30
    ).stdout.decode()
    for piece in ("[s]tep", "<redis> incr n", "<retval> 42", "Lua debugging session ended"):
        assert piece in shown
    assert other("GET", "n") == kept


def test_a_copy_stands_still_while_others_are_served(begin, other):
    other.pipeline([["SELECT", 3], ["SET", "n", 10], ["RPUSH", "l", *range(2000)]])
    first, second = (begin("YES", COUNTING, ["SELECT", 3]) for _ in range(2))
    assert first("redis", "lpop", "l")[-1] == '<reply> "0"'
    assert other.pipeline([["INCRBY", "n", 5], ["LPOP", "l"], ["FLUSHALL"]]) == [15, b"0", OK]
    assert second("redis", "llen", "l")[-1] == "<reply> 2000"
    assert [finish(first), finish(second), other("DBSIZE")] == [b"12", b"12", 0]


def test_a_copy_keeps_to_the_rules_of_the_original(start_server, begin):
    server = start_server(hash_max_listpack_entries=0, rename_command=("ECHO", "SAY"))
    with server.client() as admin:
        admin("ACL", "SETUSER", "ann", "on", "nopass", "~mine*", "+@all")
        client = begin("YES", "return 1", ["AUTH", "ann", "x"], server=server)
        assert "ACL failure" in client("redis", "get", "theirs")[-1]
        assert client("redis", "say", "it")[-1] == '<reply> "it"'
        client("redis", "hset", "mine", "a", 1)
        assert client("redis", "object", "encoding", "mine")[-1] == '<reply> "hashtable"'
        for setting, error in (("maxmemory", "OOM"), ("min-replicas-to-write", "NOREPLICAS")):
            admin("SET", "k", 1)
            admin("CONFIG", "SET", setting, 1)
            assert finish(begin("YES", COUNTING, server=server)).text.startswith(error)


def test_a_copy_of_a_cluster_node_keeps_to_its_slots(start_server, begin):
    server = start_server(cluster_enabled="yes")
    with server.client() as admin:
        admin("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: b"cluster_state:ok" in admin("CLUSTER", "INFO"))
        client = begin("YES", COUNTING, server=server)
        assert "same slot" in client("redis", "mget", "a", "b")[-1]
        assert client("redis", "cluster", "keyslot", "a")[-1] == "<reply> 15495"
        assert "cluster_enabled:1" in client("redis", "info", "cluster")[1]
        assert "<error>" in client("redis", "cluster", "delslots", 0)[1]
        assert b"cluster_slots_assigned:16384" in admin("CLUSTER", "INFO")
        assert [finish(client), admin("DBSIZE")] == [b"2", 0]
    assert "Traceback" not in server.log()


def test_a_copy_reaches_neither_the_log_nor_a_subscriber(start_server, begin):
    server = start_server(appendonly="yes", notify_keyspace_events="KA")
    with server.client() as subscriber:
        subscriber("PSUBSCRIBE", "*")
        assert finish(begin("YES", f"redis.call('publish', 'c', 1) {COUNTING}", server=server))
        assert subscriber("PING") == [b"pong", b""]
    assert finish(begin("SYNC", COUNTING, server=server)) == b"2"
    server.kill()
    with server.start().client() as client:
        assert client("GET", "n") == b"2"


def test_others_wait_for_a_sync_session(shared_russet, begin, other):
    other("CONFIG", "SET", "busy-reply-threshold", 1)
    client = begin("SYNC", COUNTING)
    client("step")
    with shared_russet.client() as newcomer:
        for each in (other, newcomer):
            each.send("GET", "n")
        assert not select.select([other.socket, newcomer.socket], [], [], 0.1)[0]
        client.pipeline([["step"], ["step"]])
        assert [client.read(), other.read(), newcomer.read()] == [b"2"] * 3


def test_shutdown_undoes_a_sync_session(start_server, begin):
    server = start_server(appendonly="yes")
    assert "<reply> 1" in begin("SYNC", COUNTING, server=server)("step")
    with server.client() as admin:
        admin.send("SHUTDOWN", "NOSAVE")
        assert server.process.wait(60) == 0
    with server.start().client() as client:
        assert client("GET", "n") is None


def test_a_sync_session_that_has_not_written_can_be_killed(begin, other):
    client = begin("SYNC", COUNTING)
    assert other("SCRIPT", "KILL") == OK
    assert client.read() == ["<endsession>"]
    assert "killed by user" in client.read().text
    assert other("GET", "n") is None


@pytest.mark.parametrize(
    ("mode", "source", "kept"),
    [("SYNC", COUNTING, b"2"), ("SYNC", ENDLESS, b"1"), ("YES", ENDLESS, None)],
)
def test_a_session_ends_when_its_client_goes(begin, other, mode, source, kept):
    other("CONFIG", "SET", "busy-reply-threshold", 300)
    begin(mode, source).close()
    assert other("GET", "n") == kept


@pytest.mark.parametrize("mode", ["YES", "SYNC"])
def test_endless_loops_come_back_to_the_prompt(begin, other, mode):
    other("CONFIG", "SET", "busy-reply-threshold", 50)
    client = begin(mode, "pcall(loadstring('while true do end'))")
    stubborn = "local function spin() while true do end end while true do xpcall(spin, spin) end"
    assert client("eval", stubborn) == ["<error> timeout reached, infinite loop?"]
    assert client("eval", "1") == ["<retval> 1"]
    assert "timeout reached" in client("continue")[0]
    assert "aborted for user request" in finish(client, "abort").text
    assert other("EVAL", "return redis.breakpoint()", 0) is None


def test_output_is_bounded(begin):
    source = "local t = {} for n = 1, 99 do t[n] = t end\nfor n = 1, 20 do redis.debug(t) end"
    lines = begin("YES", source)("continue")
    assert lines[-2:] == ["<hint> 4 more lines were left out.", "<endsession>"]
    assert max(map(len, lines)) < 1_100_000


@pytest.mark.parametrize(
    ("sent", "error"),
    [(b"*1\r\n$x\r\n", "protocol error"), (b"*1\r\n$2000000\r\n" + bytes(2**20), "max client")],
    ids=["malformed", "long"],
)
def test_a_bad_request_ends_the_script(begin, other, sent, error):
    (client := begin("SYNC", COUNTING)).write(sent)
    assert client.read() == ["<endsession>"]
    assert error in client.read().text
    assert other("GET", "n") is None


def test_what_cannot_be_debugged_is_refused(other):
    assert other("SCRIPT", "DEBUG", "YES") == OK
    assert "use EVAL instead" in other("EVALSHA", "0" * 40, 0).text
    assert "inside a transaction" in other.pipeline([["MULTI"], ["EVAL", COUNTING, 0]])[1].text
    assert other.pipeline([["DISCARD"], ["SCRIPT", "DEBUG", "NO"]]) == [OK, OK]
    assert other("EVAL", COUNTING, 0) == b"2"
    assert other.pipeline([["MULTI"], ["SCRIPT", "DEBUG", "YES"], ["EXEC"]])[2] == [
        Error("ERR SCRIPT DEBUG must be called outside a pipeline")
    ]


def test_only_so_many_copies_are_made(start_server, begin):
    server = start_server()
    for _ in range(16):
        begin("YES", COUNTING, server=server)
    with server.client() as client:
        client("SCRIPT", "DEBUG", "YES")
        assert "being debugged already" in client("EVAL", COUNTING, 0).text
    assert server.stop() == 0


@pytest.mark.parametrize("mode", ["YES", "SYNC"])
def test_a_store_is_debugged_through_its_port_and_closes_meanwhile(tmp_path, mode):
    with russet.Store(tmp_path) as store:
        with pytest.raises(redis.ResponseError, match="redis-cli --ldb"):
            russet.Redis(store=store).execute_command("SCRIPT DEBUG", mode)
        client = SocketClient(int(store.serve().rpartition(":")[2].partition("/")[0]))
        client.pipeline([["SCRIPT", "DEBUG", mode], ["EVAL", COUNTING, 0]])
        assert "<reply> 1" in client("step")
    with client, russet.Store(tmp_path) as store:
        assert rest_of(client) == b""
        assert russet.Redis(store=store).get("n") is None
