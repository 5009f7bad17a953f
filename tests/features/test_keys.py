import pytest

import russet
from tests.support.waiting import eventually
from tests.support.wire import OK


def fill(client, prefix, numbers):
    client("MSET", *(word for number in numbers for word in (f"{prefix}{number}", number)))


def scan_while(client, disturb):
    seen, cursor = set(), 0
    for step in range(10_000):
        cursor, keys = client("SCAN", cursor, "COUNT", 20)
        seen.update(keys)
        if cursor == b"0":
            return seen
        disturb(step)
    raise AssertionError("the scan does not end")


STAYING = {f"stay{number}".encode() for number in range(300)}


def test_scan_gives_every_lasting_key_while_the_table_grows_sixtyfold(client):
    fill(client, "stay", range(300))
    seen = scan_while(client, lambda step: fill(client, f"new{step}:", range(1500)))
    assert client("DBSIZE") > 60 * 300
    assert seen >= STAYING


def test_scan_gives_every_lasting_key_while_the_table_shrinks_back(client):
    for number in range(300):
        fill(client, "stay", [number])
        fill(client, "go", range(number * 60, number * 60 + 60))

    def remove_some(step):
        if step < 20:
            client("DEL", *(f"go{number}" for number in range(step, 18_000, 20)))

    assert scan_while(client, remove_some) >= STAYING
    assert client("DBSIZE") == 300


@pytest.mark.parametrize("request_line", ["RENAME a b", "COPY a b REPLACE"])
def test_the_deadline_goes_with_the_value(client, request_line):
    client("SET", "a", 1, "EX", 100)
    client("SET", "b", 2, "EX", 5)
    client(*request_line.split())
    assert [client("GET", "b"), client("TTL", "b")] == [b"1", 100]


def test_a_replaced_key_raises_the_events_that_redis_does(connect):
    client, listener = connect(), connect()
    client.pipeline([["SET", "a", 1], ["RPUSH", "b", 1]])
    client("CONFIG", "SET", "notify-keyspace-events", "KAnoc")
    listener("SUBSCRIBE", "__keyspace@0__:b")
    client("RENAME", "a", "b")
    events = [listener.read()[2] for _ in range(4)]
    assert events == [b"new", b"rename_to", b"overwritten", b"type_changed"]


@pytest.mark.parametrize("request_line", ["UNLINK big", "FLUSHDB ASYNC"])
def test_a_large_value_is_freed_in_the_background(engine, client, request_line):
    client("SADD", "big", *(f"{number:050}" for number in range(30_000)))
    assert client(*request_line.split()) in (1, OK)
    assert engine.keyspace.used_memory < 100_000
    assert engine.keyspace.stats()["lazyfreed_objects"] == 1
    eventually(lambda: engine.keyspace.stats()["lazyfree_pending_objects"] == 0)


def test_key_slot_takes_text_or_bytes_and_heeds_hash_tags():
    assert russet.key_slot("foo") == russet.key_slot(b"{foo}.bar") == 12182
    assert russet.key_slot("é") == russet.key_slot("é".encode())
