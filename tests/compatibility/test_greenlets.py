"""Stores in a program that gevent or eventlet has patched."""

import textwrap

import pytest

PATCHES = {
    "gevent": "from gevent import monkey, spawn\nmonkey.patch_all()\nresult = lambda g: g.get()",
    "eventlet": (
        "import warnings; warnings.simplefilter('ignore')\n"
        "from eventlet import monkey_patch, spawn\nmonkey_patch()\nresult = lambda g: g.wait()"
    ),
}
WAITS = """
    import time
    ticks = []
    def tick():
        while len(ticks) < 20:
            ticks.append(time.sleep(0.002))

    listener = r.pubsub()
    listener.subscribe("news"), listener.get_message(timeout=30)
    waiters = [spawn(r.blpop, "jobs", 30) for _ in range(20)]
    message = spawn(listener.get_message, timeout=30)
    result(spawn(tick))
    assert r.blpop("nothing", 0.05) is None
    r.rpush("jobs", *range(20)), r.publish("news", "hello")
    assert sorted(int(result(waiter)[1]) for waiter in waiters) == list(range(20))
    assert result(message)["data"] == b"hello"

    spawn(r.set, "flag", 1)
    assert any(r.get("flag") for _ in range(5_000_000)), "a loop of calls lets the others run"
    counts = [spawn(r.incr, "n") for _ in range(50)]
    assert sorted(map(result, counts)) == list(range(1, 51))
    r.bgrewriteaof() if r.config_get("appendonly")["appendonly"] == "yes" else None
    r.close()
    print("done")
"""


@pytest.fixture(params=PATCHES)
def patched(request, start_program):
    def start(source, *arguments, before=""):
        parts = map(textwrap.dedent, (before, PATCHES[request.param], *source))
        return start_program("\n".join(parts), *arguments)

    return start


@pytest.mark.parametrize(
    "arguments", ["", "sys.argv[1], appendfsync='always'", "sys.argv[1], keeper=True"]
)
def test_a_wait_blocks_only_its_own_greenlet(patched, tmp_path, arguments):
    assert patched([f"r = russet.Redis({arguments})", WAITS], tmp_path).finish() == ["done"]


def test_a_store_that_was_opened_before_the_patch_goes_on(patched, tmp_path):
    before = "r = russet.Redis(sys.argv[1]); r.ping()"
    assert patched([WAITS], tmp_path, before=before).finish() == ["done"]


def test_greenlets_go_on_through_a_move_and_the_keeper_s_death(patched, tmp_path, start_owner):
    source = """
        import time
        r = russet.Redis(sys.argv[1])
        waiter = spawn(r.blpop, "jobs", 60)
        print("open")
        while (keeper := r.info()["process_id"]) == os.getpid():
            time.sleep(0.01)
        os.kill(keeper, 9)
        r.rpush("jobs", "job")
        print(result(waiter)[1].decode())
    """
    program = patched([source], tmp_path)
    assert program.line() == "open"
    start_owner(tmp_path)
    assert program.finish() == ["job"]


def test_a_store_serves_sockets_and_replicates(patched):
    source = """
        import redis
        master = russet.Store()
        redis.Redis.from_url(url := master.serve()).set("k", "v")
        replica = russet.Redis(replicaof=f"127.0.0.1 {url.rpartition(':')[2]}")
        replica.store.wait_for_sync(60)
        print(replica.get("k").decode())
    """
    assert patched([source]).finish() == ["v"]
