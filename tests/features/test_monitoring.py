import pytest

from russet.features.latency.spikes import LatencyMonitor
from tests.support.wire import OK, Error, info_fields


def shown(monitor):
    return [monitor.read().partition(" ")[2] for _ in range(99) if monitor.has_reply()]


@pytest.fixture
def monitor(connect):
    monitor = connect()
    assert monitor("MONITOR") == OK
    return monitor


def test_monitor_quotes_words_and_shows_a_script_before_its_commands(client, monitor):
    client("EVAL", "redis.call('echo',ARGV[1])", 0, "a\r\n")
    assert shown(monitor) == [
        r"""[0 ] "EVAL" "redis.call('echo',ARGV[1])" "0" "a\r\n" """.strip(),
        r'[0 lua] "echo" "a\r\n"',
    ]


def test_monitor_shows_a_blocked_command_once(client, connect, monitor):
    connect().send("XREAD", "BLOCK", 0, "STREAMS", "s", 0)
    client("XADD", "s", 1, "a", "b")
    assert [line.split('"')[1] for line in shown(monitor)] == ["XREAD", "XADD"]


def test_reset_ends_monitoring(engine, monitor):
    assert isinstance(monitor("GET", "a"), Error)
    assert (monitor("RESET"), monitor("GET", "a")) == ("RESET", None)
    assert engine.observed_flags == 0


@pytest.mark.parametrize(
    "words",
    [
        "AUTH secret",
        "AUTH user secret extra",
        "HELLO 2 SETNAME a AUTH user secret",
        "HELLO AUTH user secret",
        "ACL SETUSER user >secret",
        "CONFIG SET hz 10 REQUIREPASS secret",
        "CONFIG SET masterauth secret",
    ],
)
def test_no_password_is_shown(client, monitor, words):
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    client(*words.split())
    logged = str(client("SLOWLOG", "GET", 1))
    assert "(redacted)" in logged
    assert "secret" not in logged + str(shown(monitor))


def test_the_slow_log_is_bounded_in_entries_words_and_bytes(client):
    client("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-max-len", 1)
    client("DEL", "x" * 130, *range(40))
    [[_, _, _, words, _, _]] = client("SLOWLOG", "GET", -1)
    assert (len(words), words[1][-19:]) == (32, b"x... (2 more bytes)")
    assert words[-1] == b"... (11 more arguments)"


def test_the_slow_log_knows_the_size_of_a_huge_word(client):
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    client("SET", "k", b"v" * 3_000_128)
    assert client("SLOWLOG", "GET", 1)[0][3][2] == b"v" * 128 + b"... (3000000 more bytes)"


def test_latency_keeps_the_worst_spike_of_each_second(engine, client, clock):
    client("CONFIG", "SET", "latency-monitor-threshold", 100_000)
    second = int(clock())
    for pause, seconds in ((0, 300), (0, 200), (1, 150), (1, 99)):
        clock.advance(pause)
        engine.part(LatencyMonitor).record("disk", seconds)
    assert client("LATENCY", "HISTORY", "disk") == [[second, 300_000], [second + 1, 150_000]]
    assert client("LATENCY", "LATEST") == [[b"disk", second + 1, 150_000, 300_000]]
    assert client("LATENCY", "GRAPH", "disk").endswith(b"# \n##\n\n21\nss\n")
    assert b"disk: 2 latency spikes" in client("LATENCY", "DOCTOR")
    assert (client("LATENCY", "RESET"), client("LATENCY", "LATEST")) == (1, [])


def test_the_histogram_is_cumulative(client):
    client.pipeline([["PING"]] * 5)
    [name, [_, calls, _, buckets]] = client("LATENCY", "HISTOGRAM", "ping", "get", "nonsense")
    assert (name, calls, buckets[-1]) == (b"ping", 5, 5)


def test_slow_commands_are_tallied_until_the_statistics_are_reset(client):
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    client.pipeline([("GET", "a"), ("GET", "b")])
    times = [entry[2] for entry in client("SLOWLOG", "GET", 2)]
    client.pipeline([("CONFIG", "SET", "slowlog-log-slower-than", -1), ("SLOWLOG", "RESET")])
    fields = info_fields(client, "all")
    tally = f"slowlog_count=2,slowlog_time_ms_sum={sum(times) / 1000:.2f},slowlog_time_ms_max="
    assert fields["cmdstat_get"].endswith(f"{tally}{max(times) / 1000:.2f}")
    assert (fields["slowlog_commands_count"], "slowlog" in fields["cmdstat_slowlog|reset"]) == (
        "4",
        False,
    )
    client("CONFIG", "RESETSTAT")
    assert info_fields(client, "stats")["slowlog_commands_count"] == "0"


def test_a_wait_that_times_out_reaches_the_slow_log(engine, client):
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    client.send("BLPOP", "k", 1)
    engine.timers.skip(1)
    engine.run_timers()
    client.read()
    assert client("SLOWLOG", "GET", 1)[0][3] == [b"BLPOP", b"k", b"1"]
