import pytest

from russet.declare.flags import Flag
from russet.declare.replies import CommandError
from russet.kernel.hooks import Gate, Stage
from tests.support.wire import OK, Error, to_request

WRITE = "return redis.call('set', 'a', 1)"


def refuse_with(engine, stage, flags, text):
    def refuse(request):
        raise CommandError(text)

    engine.gates.set(Gate(stage, flags, refuse), True)


def test_a_script_is_recorded_by_its_effects(engine, client):
    effects = []
    engine.set_effect_sink(effects.append, True)
    source = """
        redis.call('incr', 'a') redis.call('get', 'a')
        redis.set_repl(redis.REPL_NONE) redis.call('incr', 'b')
        redis.set_repl(redis.REPL_ALL) redis.call('select', 1) redis.call('incr', 'c')
        error('too late to take back')"""
    assert isinstance(client("EVAL", source, 0), Error)
    expected = ["SELECT 0", "MULTI", "incr a", "SELECT 1", "incr c", "EXEC"]
    assert b"".join(effects) == b"".join(to_request(line.split()) for line in expected)
    assert client("EVAL", "return redis.call('get', 'b')", 0) == b"1"


@pytest.mark.parametrize(
    ("targets", "expected"),
    [(name, ["DEL a"]) for name in ("NONE", "AOF")]
    + [(name, ["MULTI", "DEL a", "incr a", "EXEC"]) for name in ("REPLICA", "SLAVE", "ALL")],
)
def test_set_repl_hides_writes_from_replicas_but_never_an_expiry(
    engine, client, clock, targets, expected
):
    client("SET", "a", 1, "PX", 1)
    clock.advance(1)
    effects = []
    engine.set_effect_sink(effects.append, True)
    source = f"redis.set_repl(redis.REPL_{targets}) return redis.call('incr', 'a')"
    assert client("EVAL", source, 0) == 1
    assert b"".join(effects) == b"".join(to_request(x.split()) for x in ["SELECT 0", *expected])


@pytest.mark.parametrize("stage", [Stage.DISK, Stage.MIN_REPLICAS, Stage.READ_ONLY])
def test_gates_on_writes_reach_into_scripts(engine, client, stage):
    refuse_with(engine, stage, Flag.WRITE, "NO writes")
    assert client("EVAL", WRITE, 0).text.startswith("NO writes script: ")
    assert client("EVAL", "#!lua\nreturn 1", 0) == Error("NO writes")
    assert client("EVAL", "#!lua flags=no-writes\nreturn 1", 0) == 1
    assert client("EVAL", "return redis.call('exists', 'a')", 0) == 0


def test_a_script_keeps_to_one_slot_of_a_cluster_unless_it_says_otherwise(engine, client):
    engine.mode = "cluster"
    assert "do not hash to the same slot" in client("EVAL", f"#!lua\n{WRITE}", 1, "b").text
    assert client("EVAL", f"#!lua flags=allow-cross-slot-keys\n{WRITE}", 1, "b") == OK
    assert "no-cluster" in client("EVAL", "#!lua flags=no-cluster\nreturn 1", 0).text
    refuse_with(engine, Stage.ROUTING, Flag.WRITE, "MOVED 1 127.0.0.1:1")
    assert "non local key" in client("EVAL", WRITE, 0).text


def test_an_error_that_a_script_passes_on_is_counted_once(engine, client):
    client("EVAL", "return redis.call('select', 99)", 0)
    client("EVAL", "return redis.pcall('nosuch')", 0)
    client("EVAL", "return redis.error_reply('OWN error')", 0)
    assert engine.error_stats() == {b"ERR": 2, b"OWN": 1}


def test_only_the_least_recently_used_of_evals_scripts_are_evicted(engine, client):
    loaded = client("SCRIPT", "LOAD", "return 'kept'")
    client.pipeline(["EVAL", f"return {number}", 0] for number in (*range(500), 0, 500))
    digests = [client("EVAL", "return redis.sha1hex(ARGV[1])", 0, f"return {n}") for n in (0, 1)]
    assert client("SCRIPT", "EXISTS", loaded, *digests) == [1, 1, 0]
    assert engine.counters["evicted_scripts"] == 2


def test_a_seed_gives_the_numbers_that_redis_gives(client, reference):
    source = "math.randomseed(7) return {math.random(1e6), math.random(-5, 5), '' .. math.random()}"
    assert client("EVAL", source, 0) == reference("EVAL", source, 0)


@pytest.mark.parametrize("place", [0, 1, 2, 50, 98, 99])
def test_every_byte_of_a_string_is_hashed_as_in_redis(client, reference, place):
    """The order of a table's keys shows their hashes."""
    source = """
        local seen, order = {}, {}
        for n = 1, 26 do
            seen[('x'):rep(ARGV[1]) .. string.char(96 + n) .. ('x'):rep(99 - ARGV[1])] = n
        end
        for _, n in pairs(seen) do order[#order + 1] = n end
        return order"""
    assert client("EVAL", source, 0, place) == reference("EVAL", source, 0, place)
