import pytest

from russet.features.memory.limit import POLICY
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, info_fields

OOM = Error("OOM command not allowed when used memory > 'maxmemory'.")
LIMIT = 1 << 20
VALUE = "x" * 5000


@pytest.mark.parametrize("policy", [name for name in POLICY.type.choices if name != "noeviction"])
def test_a_policy_that_can_evict_refuses_no_write(engine, client, policy):
    client("CONFIG", "SET", "maxmemory", LIMIT, "maxmemory-policy", policy)
    client("SET", "lasting", 1)
    for number in range(600):
        assert client("SET", number, VALUE, "EX", 100) == OK
        assert engine.keyspace.used_memory <= LIMIT * 1.05
    assert policy.startswith("allkeys") or client("EXISTS", "lasting")


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru"])
def test_with_nothing_to_evict_only_growth_is_refused(client, policy):
    client("CONFIG", "SET", "maxmemory", LIMIT, "maxmemory-policy", policy)
    assert client("SET", "large", "x" * LIMIT) == OK
    assert (client("SET", "a", 1), client("STRLEN", "large")) == (OOM, LIMIT)
    assert (client("DEL", "large"), client("SET", "a", 1)) == (1, OK)


def test_an_eviction_is_announced_and_logged(engine, client, connect):
    listener, effects = connect(), []
    client("SET", "a", 1)
    listener("SUBSCRIBE", "__keyevent@0__:evicted")
    engine.set_effect_sink(effects.append, True)
    client("CONFIG", "SET", "notify-keyspace-events", "Ee", "maxmemory-policy", "allkeys-random")
    client("CONFIG", "SET", "maxmemory", 1)
    engine.tick()
    assert listener.read()[2] == b"a"
    assert effects[0].endswith(b"DEL\r\n$1\r\na\r\n")


def test_a_hold_lifts_the_limit(engine, client):
    client("CONFIG", "SET", "maxmemory", 1, "maxmemory-policy", "allkeys-lru")
    engine.eviction_holds.set("replica", True)
    assert (client("SET", "a", 1), client("DBSIZE")) == (OK, 1)


def test_memory_comes_back_after_mass_expiry(engine, client, clock):
    client.pipeline(["SET", number, "x" * 100, "EX", 1] for number in range(5000))
    full = engine.keyspace.used_memory
    clock.advance(2)
    with engine.working():
        engine.keyspace.sweep_expired(3600)
    assert engine.keyspace.used_memory < full / 10


def test_idle_time_survives_a_change_of_policy(client, clock):
    client("SET", "a", 1)
    clock.advance(125)
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
    assert client("OBJECT", "FREQ", "a") == 3
    assert isinstance(client("OBJECT", "IDLETIME", "a"), Error)
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    assert client("OBJECT", "IDLETIME", "a") == 125


@pytest.mark.parametrize(
    ("request_", "idle"),
    [
        *[(read, 9) for read in ("LRANGE k 0 -1", "TOUCH k", "LREM k 0 absent", "COPY k other")],
        *[(write, 0) for write in ("RPUSH k b", "EXPIRE k 99", "SET k v", "RENAME old k")],
    ],
)
def test_under_lrm_only_a_change_is_a_use(client, clock, request_, idle):
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lrm")
    client.pipeline([["RPUSH", "k", "a"], ["SET", "old", 1]])
    clock.advance(9)
    client(*request_.split())
    assert client("OBJECT", "IDLETIME", "k") == idle


def test_the_lfu_settings_shape_the_count(client, clock):
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
    client("CONFIG", "SET", "lfu-log-factor", 0, "lfu-decay-time", 0)
    client.pipeline([["SET", "a", 1]] + [["GET", "a"]] * 20)
    clock.advance(3600)
    assert client("OBJECT", "FREQ", "a") == 25


def test_the_dataset_is_the_sum_of_its_keys(client):
    client.pipeline([["SET", "a", VALUE, "EX", 9], ["SADD", "b", "x", "y"]])
    stats = client("MEMORY", "STATS")
    sizes = [client("MEMORY", "USAGE", key, "SAMPLES", 5) for key in "ab"]
    assert stats[stats.index(b"dataset.bytes") + 1] == sum(sizes) > len(VALUE)


def test_the_doctor_warns_of_a_full_store(client):
    client("CONFIG", "SET", "maxmemory", 1)
    assert b"noeviction refuses writes" in client("MEMORY", "DOCTOR")
    assert client("MEMORY", "MALLOC-STATS").startswith(b"{")
    assert client("MEMORY", "PURGE") == OK


def test_background_work_alone_reclaims_keys_that_expire_together(engine, client, clock):
    client("EVAL", "for n = 1, 50000 do redis.call('set', n, n, 'ex', 1) end", 0)
    clock.advance(2)
    engine.tick()
    eventually(lambda: engine.run_timers() or client("DBSIZE") == 0)
    assert info_fields(client)["expired_keys"] == "50000"


@pytest.mark.parametrize("request_", [["UNLINK", "large"], ["FLUSHALL", "ASYNC"]])
def test_a_large_value_is_freed_on_another_thread(engine, client, request_):
    client("SADD", "large", *(f"{number:0500}" for number in range(3000)))
    client(*request_)
    assert engine.keyspace.used_memory < LIMIT / 10
    eventually(lambda: info_fields(client)["lazyfree_pending_objects"] == "0")
    assert info_fields(client)["lazyfreed_objects"] == "1"


@pytest.mark.parametrize("command", ["SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE"])
@pytest.mark.parametrize("policy", ["noeviction", "allkeys-lru"])
def test_subscriptions_are_held_to_the_limit(engine, client, connect, command, policy):
    used = engine.keyspace.used_memory
    client("CONFIG", "SET", "maxmemory", 1_000_000, "maxmemory-policy", policy)
    with connect() as subscriber:
        replies = [subscriber(command, letter * 400_000) for letter in "aabc"]
        assert [reply[2] for reply in replies[:3]] == [1, 1, 2]
        assert replies[3].text.startswith("OOM")
        assert 800_000 < engine.keyspace.used_memory - used < 810_000
    assert engine.keyspace.used_memory == used
