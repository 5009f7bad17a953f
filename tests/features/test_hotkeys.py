import pytest

from tests.support.wire import OK, Error, info_fields, to_request

MISTAKES = """
START
START METRICS
START COUNT 1 METRICS 1 CPU
START METRICS 0
START METRICS x CPU
START METRICS 2 CPU
START METRICS 1 CPU NET
START METRICS 2 GPU FPU
START METRICS 2 net NET
START METRICS 1 CPU COUNT
START METRICS 1 CPU COUNT 65
START METRICS 1 CPU DURATION 0
START METRICS 1 CPU SAMPLE 2147483648
START METRICS 1 CPU SLOTS 1 0
STOP
STOP now
GET
RESET
START METRICS 2 GPU cpu COUNT 1 COUNT 2
START METRICS 1 CPU
RESET
STOP
STOP
RESET
GET
"""


def paired(flat):
    return dict(zip(flat[::2], flat[1::2], strict=True))


def report(client):
    [fields] = client("HOTKEYS", "GET")
    return {name.decode(): value for name, value in paired(fields).items()}


def traffic(client):
    return paired(report(client)["by-net-bytes"])


def size(*words):
    return len(to_request(words))


@pytest.fixture
def tracked(client):
    assert client("HOTKEYS", "START", "METRICS", 2, "CPU", "NET") == OK
    return client


def test_mistakes_and_states_are_answered_as_in_redis(client, reference):
    requests = [["HOTKEYS", *line.split()] for line in MISTAKES.strip().splitlines()]
    assert client.pipeline(requests) == reference.pipeline(requests)


@pytest.mark.parametrize("metrics", ["1 CPU", "1 NET", "2 NET CPU"])
def test_the_report_has_the_fields_and_the_bytes_that_redis_gives(client, reference, metrics):
    reports = []
    for server in (client, reference):
        server("HOTKEYS", "START", "METRICS", *metrics.split())
        server("SET", "a", "v" * 100)
        server("MGET", "a", "b", "c")
        server("ZUNION", 2, "y", "z")
        server("SORT", "list", "STORE", "sorted")
        server("SPUBLISH", "channel", "m")
        server("PING")
        server("HOTKEYS", "STOP")
        reports.append(report(server))
        server("HOTKEYS", "RESET")
    ours, theirs = reports
    assert list(ours) == list(theirs)
    for name in ("selected-slots", "net-bytes-all-commands-all-slots"):
        assert ours[name] == theirs[name]
    mine, their = (paired(each.get("by-net-bytes", [])) for each in reports)
    assert mine.keys() == their.keys()
    # Redis shares out a command's bytes before it has added them all up.
    assert all(abs(mine[key] - their[key]) <= 1 for key in mine)


def test_time_is_that_of_commandstats_and_the_slowest_key_comes_first(tracked):
    tracked("SET", "quick", 1)
    tracked("EVAL", "for i = 1, 2e6 do end", 1, "slow")
    slowest, microseconds, *_ = report(tracked)["by-cpu-time-us"]
    assert slowest == b"slow"
    counted = info_fields(tracked, "commandstats")["cmdstat_eval"]
    assert f",usec={microseconds - 1}," in counted or f",usec={microseconds}," in counted


def test_a_transactions_commands_count_singly_and_a_script_counts_once(tracked):
    script = ("EVAL", "redis.call('set', KEYS[1], 1) redis.call('get', 'undeclared')", 1, "b")
    tracked.pipeline([["MULTI"], ["SET", "a", 1], script, ["EXEC"]])
    assert traffic(tracked) == {b"a": size("SET", "a", 1) + 5, b"b": size(*script) + 5}


def test_a_wait_counts_once_however_it_ends(engine, tracked, connect):
    served, timed_out = connect(), connect()
    served.send("BLPOP", "a", 0)
    timed_out.send("BLPOP", "b", 9)
    assert traffic(tracked) == {}
    tracked("RPUSH", "a", "x")
    engine.timers.skip(9)
    engine.run_timers()
    pushed, popped = size("RPUSH", "a", "x") + 4, size("BLPOP", "a", 0) + size("a", "x")
    assert traffic(tracked) == {b"a": pushed + popped, b"b": size("BLPOP", "b", 9) + 5}


def test_an_inline_request_counts_as_it_was_sent(tracked):
    tracked.write(b"GET k\r\n")
    assert tracked.read() is None
    assert traffic(tracked) == {b"k": 7 + 5}


def test_a_sample_has_its_share_of_the_commands(client):
    client("HOTKEYS", "START", "METRICS", 1, "NET", "SAMPLE", 10, "COUNT", 1)
    client.pipeline([("GET", "hot"), ("GET", "hot"), ("GET", "low")] * 1000)
    found, each = report(client), size("GET", "hot") + 5
    assert found["net-bytes-all-commands-all-slots"] == 3000 * each
    assert 240 * each < found["total-net-bytes"] < 360 * each
    assert list(traffic(client)) == [b"hot"]


def test_tracking_ends_after_its_duration_and_its_figures_stand_still(engine, client):
    client("HOTKEYS", "START", "METRICS", 2, "CPU", "NET", "DURATION", 5)
    assert info_fields(client, "hotkeys")["hotkeys-tracking-active"] == "1"
    engine.timers.skip(5)
    engine.run_timers()
    ended = report(client)
    client("GET", "late")
    assert report(client) == ended
    assert (ended["tracking-active"], ended["by-net-bytes"]) == (0, [])


def test_the_duration_of_a_stopped_session_does_not_end_the_next(engine, client):
    client("HOTKEYS", "START", "METRICS", 1, "CPU", "DURATION", 5)
    client("HOTKEYS", "STOP")
    client("HOTKEYS", "START", "METRICS", 1, "NET")
    engine.timers.skip(5)
    engine.run_timers()
    client("GET", "k")
    assert list(traffic(client)) == [b"k"]
    assert isinstance(client("HOTKEYS", "RESET"), Error)
