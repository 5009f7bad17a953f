"""What recorded replies do not show: permissions, events, settings, limits, and Redis's faults."""

import pytest

from tests.support.modules import loading
from tests.support.wire import OK, Error

SETTINGS = [
    *("bf-error-rate 0.5", "bf-error-rate 1e-3", "bf-error-rate 1", "bf-error-rate x"),
    *("bf-initial-size 0", "bf-initial-size x", "bf-initial-size 9", "bf-expansion-factor 0"),
    *("cf-initial-size 3", "cf-initial-size 20", "cf-bucket-size 11", "cf-bucket-size 3"),
    *("cf-max-iterations 7", "cf-expansion-factor 3", "cf-max-expansions 2"),
]
LONE_FIVE = (
    "07814c3212f9360f10000400000000000059400400000000000014400400000000000014400242620200020102"
    "0004000000000000000004000000000000f03f000e00e9dd516c56814d04"
)


def run(client, lines):
    return client.pipeline(line.split() for line in lines.split("; "))


def test_commands_and_settings_are_those_of_redisbloom(client, start_server):
    requests = [["CONFIG", "SET", *line.split()] for line in SETTINGS]
    requests += [["CONFIG", "GET", line.split()[0]] for line in SETTINGS]
    requests += [["BF.MADD", "b", *range(20)], ["BF.DEBUG", "b"], ["CF.ADD", "c", 1]]
    requests += [["CF.INSERT", "c", "ITEMS", *range(40)], ["CF.ADD", "c", 1], ["CF.DEBUG", "c"]]
    with start_server("redis", *loading("redisbloom")).client() as redis:
        assert client.pipeline(requests) == redis.pipeline(requests)
        names = sorted(redis("COMMAND", "LIST", "FILTERBY", "MODULE", "bf"))
        assert sorted(client("COMMAND", "LIST", "FILTERBY", "MODULE", "bf")) == names
        names.remove(b"cf.compact")
        ours, theirs = (each("COMMAND", "INFO", *names) for each in (client, redis))
    assert [(info[0], info[3:7]) for info in ours] == [(info[0], info[3:7]) for info in theirs]


def test_settings_shape_new_filters_and_bound_their_growth(client):
    run(client, "CONFIG SET bf-initial-size 9 bf-expansion-factor 0 cf-max-expansions 2")
    run(client, "CONFIG SET cf-initial-size 8 cf-bucket-size 4; BF.ADD b a")
    assert run(client, "BF.INFO b CAPACITY; BF.INFO b EXPANSION") == [[9], [None]]
    client("CF.INSERT", "c", "ITEMS", *range(9))
    assert client("CF.DEBUG", "c").startswith(b"bktsize:4 buckets:2 items:9 deletes:0 filters:2")
    assert client("CF.ADD", "c", "x") == Error("Maximum expansions reached")
    assert "range [1, 4]" in client("CONFIG", "SET", "cf-bucket-size", 5).text


def test_categories_and_the_keys_of_a_merge_are_checked(client):
    run(client, "CMS.INITBYDIM mine 5 1; CMS.INITBYDIM read 5 1; CMS.INITBYDIM secret 5 1")
    run(client, "ACL SETUSER u on nopass ~mine %R~read +@cms; AUTH u x")
    assert run(client, "CMS.MERGE mine 1 read; CMS.QUERY read a") == [OK, [0]]
    refused = run(client, "CMS.MERGE mine 1 secret; CMS.INCRBY read a 1; TOPK.RESERVE mine 1")
    assert [reply.text.split()[0] for reply in refused] == ["NOPERM"] * 3


def test_a_write_raises_no_event_of_its_own_and_invalidates_caches(client, connect):
    listener, cache = connect(), connect()
    client("CONFIG", "SET", "notify-keyspace-events", "AEn")
    listener("PSUBSCRIBE", "*")
    run(client, "TDIGEST.CREATE t; TDIGEST.ADD t 1 2")
    run(cache, "HELLO 3; CLIENT TRACKING ON; TDIGEST.MAX t")
    client("TDIGEST.QUANTILE", "t", 0.5)
    assert not cache.has_reply()
    client("TDIGEST.ADD", "t", 3)
    assert cache.read().value == [b"invalidate", [b"t"]]
    assert listener.read()[2:] == [b"__keyevent@0__:new", b"t"]
    assert not listener.has_reply()


def test_one_sketch_in_place_of_another_is_no_change_of_type(client, connect):
    client("CONFIG", "SET", "notify-keyspace-events", "Ec")
    (listener := connect())("PSUBSCRIBE", "*")
    run(client, "BF.ADD a x; CF.ADD b x; SET c x; RENAME a b; RENAME b c")
    assert listener.read()[2:] == [b"__keyevent@0__:type_changed", b"c"]
    assert not listener.has_reply()


def test_a_full_store_takes_no_item_but_gives_one_up(client):
    run(client, "CF.ADD c a; CONFIG SET maxmemory 1")
    refusal, removal = run(client, "CF.ADD c b; CF.DEL c a")
    assert (refusal.text.split()[0], removal) == ("OOM", 1)


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("CF.RESERVE k 1073741825", "Capacity must be in the range"),
        ("CMS.INITBYDIM k 4000000000 4000", "CMS: Insufficient memory"),
        ("CMS.INITBYPROB k 1e-300 0.5", "CMS: invalid init arguments"),
        ("TOPK.RESERVE k 16777217", "ERR Insufficient memory"),
        ("TOPK.RESERVE k 1 4000000000 4000000000 0.9", "ERR Insufficient memory"),
        ("TDIGEST.CREATE k COMPRESSION 400000000", "ERR T-Digest: allocation failed"),
    ],
)
def test_a_size_past_a_limit_is_refused(client, line, error):
    assert client(*line.split()).text.startswith(error)
    assert client("DBSIZE") == 0


def test_a_top_k_item_is_any_bytes(client):
    run(client, "TOPK.RESERVE t 3 50 2 0.9")
    client("TOPK.ADD", "t", b"a\0b", b"a\0b", b"")
    client("RESTORE", "copy", 0, client("DUMP", "t"))
    assert client("TOPK.LIST", "copy", "WITHCOUNT") == [b"a\0b", 2, b"", 1]
    assert client("TOPK.QUERY", "copy", b"", b"a") == [1, 0]


def test_each_increment_after_a_bad_one_gets_an_error(client):
    replies = run(client, "TOPK.RESERVE t 3; TOPK.INCRBY t a 1 b x c 1; TOPK.LIST t")
    assert [type(reply) for reply in replies[1]] == [type(None), Error, Error]
    assert replies[2] == [b"a"]


def test_a_lone_value_of_a_digest_survives_a_payload(client):
    run(client, "TDIGEST.CREATE t; TDIGEST.ADD t 5")
    client("RESTORE", "copy", 0, client("DUMP", "t"))
    assert run(client, "TDIGEST.ADD copy 7; TDIGEST.TRIMMED_MEAN copy 0 1") == [OK, b"6"]


def test_the_lone_value_that_redis_leaves_out_of_a_payload_is_recovered(client):
    assert client("RESTORE", "t", 0, bytes.fromhex(LONE_FIVE)) == OK
    assert run(client, "TDIGEST.ADD t 7; TDIGEST.TRIMMED_MEAN t 0 1") == [OK, b"6"]
