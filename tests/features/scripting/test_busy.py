from concurrent.futures import ThreadPoolExecutor

import pytest

from russet.features.scripting.runner import ScriptRunner
from russet.kernel.engine import Shutdown
from tests.support.waiting import eventually
from tests.support.wire import OK, Error

# Long enough never to end by itself in a test, and still an end if the test goes wrong.
SPIN = "for i = 1, 2e9 do end"


@pytest.fixture
def meanwhile(engine, client):
    """Has something done once, from inside the first script that is overdue."""
    client("CONFIG", "SET", "lua-time-limit", 1)
    steps, results = [], []
    engine.on_busy.append(lambda: steps and results.append(steps.pop()()))
    return lambda step: (steps.append(step), results)[1]


def is_busy(reply):
    return isinstance(reply, Error) and reply.text.startswith("BUSY ")


@pytest.mark.parametrize(
    "source",
    [
        SPIN,
        f"for i = 1, 9 do pcall(function() {SPIN} end) end",
        f"return pcall(function() {SPIN} end)",
        f"xpcall(function() {SPIN} end, function() {SPIN} end)",
        f"coroutine.resume(coroutine.create(function() {SPIN} end)) redis.call('set', 'a', 1)",
        "local function f(n) for i = 1, n do coroutine.wrap(f)(n - 1) end end f(11)",
    ],
)
def test_kill_cannot_be_caught(client, connect, meanwhile, source):
    other = connect()
    seen = meanwhile(
        lambda: (other("GET", "a"), other("FUNCTION", "KILL"), other("SCRIPT", "KILL"))
    )
    assert "killed by user" in client("EVAL", source, 0).text
    [(read, wrong_kill, kill)] = seen
    assert (is_busy(read), is_busy(wrong_kill), kill) == (True, True, OK)
    assert other("EXISTS", "a") == 0
    assert client("EVAL", "return 1", 0) == 1


def test_a_script_that_has_written_runs_on_as_one_unit(engine, client, connect, clock, meanwhile):
    other, effects = connect(), []
    engine.set_effect_sink(effects.append, True)

    def interfere():
        clock.advance(60)
        replies = [other("SCRIPT", "KILL"), other("SHUTDOWN"), other("HELLO", 2, "SETNAME", "go")]
        engine.tick()
        return replies, list(effects)

    seen = meanwhile(interfere)
    engine.part(ScriptRunner).allows_any_command = True
    source = """
        redis.call('set', 'a', 1, 'px', 10)
        for i = 1, 1e6 do if redis.call('client', 'list'):find('name=go') then break end end
        return redis.call('incr', 'a')"""
    assert client("EVAL", source, 0) == 2
    [((kill, shutdown, _), effects_meanwhile)] = seen
    assert kill.text.startswith("UNKILLABLE")
    assert is_busy(shutdown)
    assert effects_meanwhile == []
    assert b"".join(effects).count(b"MULTI") == 1


def test_shutdown_keeps_half_a_script_out_of_the_log(engine, client, meanwhile):
    effects = []
    engine.set_effect_sink(effects.append, True)
    meanwhile(lambda: engine.shut_down(Shutdown(save=False)))
    client.send("EVAL", f"redis.call('set', 'a', 1) {SPIN}", 0)
    assert client.connection.closing
    assert effects == []


def test_another_thread_is_answered_and_can_kill(client, connect):
    other = connect()
    client("CONFIG", "SET", "busy-reply-threshold", 1)
    client("FUNCTION", "LOAD", f"#!lua name=l\nredis.register_function('f', function() {SPIN} end)")
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(client, "FCALL", "f", 0)
        eventually(lambda: is_busy(other("PING")))
        assert other("FUNCTION", "STATS")[1][:4] == [
            b"name",
            b"f",
            b"command",
            [b"FCALL", b"f", b"0"],
        ]
        assert other("FUNCTION", "KILL") == OK
        assert "killed by user" in reply.result().text


def test_a_server_answers_new_clients_and_shuts_down(start_server):
    server = start_server(**{"busy-reply-threshold": 1})
    with server.client() as caller:
        caller.send("EVAL", SPIN, 0)
        with server.client() as other:
            eventually(lambda: is_busy(other("PING")))
            caller.send("ECHO", "sent meanwhile")
            assert is_busy(other("PING"))
            assert other("SCRIPT", "KILL") == OK
            assert "killed by user" in caller.read().text
            assert caller.read() == b"sent meanwhile"
            caller.send("EVAL", f"redis.call('set', 'a', 1) {SPIN}", 0)
            eventually(lambda: is_busy(other("PING")))
            with pytest.raises(ConnectionError):
                other("SHUTDOWN", "NOSAVE")
