"""In these tests a dict, or a key that no guard knows of, stands for the database."""

import itertools
import time

import pytest
from redis.exceptions import ConnectionError

import russet
from russet.patterns import Cache, DelayQueue, Invalidator
from tests.patterns import workers
from tests.patterns.targets import impatient
from tests.support.waiting import eventually


def race_a_reader(r, key, write):
    """A reader misses and reads the row; a write comes and goes; the reader stores what it read."""
    database = {"row": "old"}
    assert r.get(key) is None
    row = database["row"]
    write(database)
    r.set(key, row)
    assert database["row"] == "new"


def test_single_delete_leaves_a_stale_value(r, name):
    race_a_reader(r, name, lambda database: (database.update(row="new"), r.delete(name)))
    assert r.get(name) == b"old"


def test_second_delete_closes_the_race(r, name, keep_running):
    invalidator = Invalidator(r, name, delay=0.02)

    def write(database):
        with invalidator.changing(name):
            database["row"] = "new"

    race_a_reader(r, name, write)
    keep_running(invalidator)
    eventually(lambda: not r.exists(name))


def test_cache_closes_the_race_by_refusing_the_late_value(r, name):
    cache, database = Cache(r, name), {"row": "old"}

    def read_and_be_overtaken():
        row = database["row"]
        database["row"] = "new"
        r.delete(cache.redis_key(1))
        return row

    assert cache.get(1, read_and_be_overtaken) == "old"
    assert cache.get(1, lambda: database["row"]) == "new"


def test_first_delete_is_made_at_once_across_slots(r, name):
    keys = [f"{name}:{number}" for number in range(5)]
    for key in keys:
        r.set(key, "old")
    Invalidator(r, name).invalidate(*keys)
    assert r.exists(*keys) == 0


def test_write_that_raises_is_still_followed_by_the_deletes(r, name):
    r.set(name, "old")
    with pytest.raises(OSError, match="commit"), Invalidator(r, name).changing(name):
        raise OSError("no reply to the commit")
    assert not r.exists(name)


def test_delete_survives_the_death_of_the_writer(target, r, name, spawn):
    r.set(name, "old")
    spawn(workers.die_after_commit, target, name, name).join(60)
    assert (r.get(f"{name}:row"), r.get(name)) == (b"new", b"old")
    eventually(lambda: Invalidator(r, name).run_pending() or not r.exists(name))


def test_second_delete_keeps_ahead_of_a_long_write(r, name):
    def due():
        return r.zrange(f"russet:{{queue:invalidator:{name}/}}", 0, -1, withscores=True)

    with Invalidator(r, name, delay=0.03).changing(name):
        [(job, first)] = due()
        eventually(lambda: due()[0][1] > first + 30)
    assert [id for id, _ in due()] == [job]


def test_failed_delete_backs_off_and_is_reported(r, name, start_server, monkeypatch, caplog):
    server, reports, pauses, retry = start_server("redis", save=(1, 1)), [], [], DelayQueue.retry
    cache = impatient(server.port)
    cache.set("user:1", "old")
    server.stop()
    monkeypatch.setattr(DelayQueue, "retry", lambda *call: pauses.append(call[2]) or retry(*call))
    invalidator = Invalidator(
        cache,
        name,
        delay=0.001,
        attempts=4,
        backoff=0.002,
        queue_client=r,
        on_failure=lambda keys, error: reports.append((keys, type(error))),
    )
    invalidator.invalidate("user:1")
    eventually(lambda: invalidator.run_pending() or reports)
    assert reports == [(["user:1"], ConnectionError)]
    assert [later > 1.5 * earlier for earlier, later in itertools.pairwise(pauses)] == [True, True]
    assert "Gave up deleting ['user:1'] after 4 attempts" in caplog.text
    assert invalidator.failures() == ["user:1"]

    server.start()
    assert cache.get("user:1") == b"old"
    invalidator.retry_failures()
    invalidator.run_pending()
    assert (cache.get("user:1"), invalidator.failures()) == (None, [])


def test_outage_during_a_write_is_mended_and_one_before_it_stops_it(start_server, keep_running):
    server = start_server("redis", save=(1, 1))
    r = impatient(server.port)
    r.set("user:1", "old")
    invalidator = Invalidator(r, delay=0.01, backoff=0.01)
    with invalidator.changing("user:1"):
        server.stop()
    with pytest.raises(ConnectionError), invalidator.changing("user:2"):
        pytest.fail("the write was begun")
    keep_running(invalidator)
    time.sleep(0.03)
    server.start()
    eventually(lambda: not r.exists("user:1"))


@pytest.mark.parametrize("first_is_on_the_queue", [False, True])
def test_two_cache_servers_cannot_share_one_queue(name, first_is_on_the_queue):
    with russet.Redis() as queue, russet.Redis() as one, russet.Redis() as two:
        cache = queue if first_is_on_the_queue else one
        first = Invalidator(cache, name, delay=0.001, queue_client=queue)
        with pytest.raises(ValueError, match="give each its own name"):
            Invalidator(two, name, queue_client=queue)
        Invalidator(two, f"{name}:two", queue_client=queue)
        first.invalidate("key")
        cache.set("key", "stored by a slow reader")
        worker = Invalidator(cache, name, queue_client=queue)
        eventually(lambda: worker.run_pending() or not cache.exists("key"))


def test_key_that_is_not_text_is_refused():
    with pytest.raises(TypeError, match="must be a str"):
        Invalidator(None).invalidate(["user:1"])
