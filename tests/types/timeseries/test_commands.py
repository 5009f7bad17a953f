"""What the recorded cases leave out: the clock, settings, permissions, limits and the tools."""

import pytest

from russet.assembly.standard import standard_catalog
from russet.cli.shell import manual
from russet.configuration.reading import Includes, parse_lines, settings_from
from russet.declare.settings import Settings
from russet.kernel.engine import Engine
from russet.types.timeseries.viewer import graph
from tests.support.effects import Effects
from tests.support.wire import OK, EngineClient, Error
from tests.types.timeseries.lines import LINKED, info, links, refusal, run, samples

LAST = 2**63 - 1
QUERIES = ["TS.MGET", "TS.MRANGE - +", "TS.MREVRANGE - +"]


def test_a_write_is_recorded_with_the_time_that_it_read(client, engine):
    run(client, "TS.CREATE a", "TS.CREATE b", "TS.CREATE c")
    effects = Effects(engine)
    now = run(client, "TS.ADD a * 1.5 LABELS unused too")
    run(client, "TS.INCRBY b 2", "TS.MADD c * 3 missing 1 1 a * 9")
    assert effects.take() == [
        f"TS.ADD a {now} 1.5",
        f"TS.INCRBY b 2 TIMESTAMP {now}",
        f"TS.ADD c {now} 3",
    ]


def test_a_sample_that_is_ignored_is_not_recorded(client, engine):
    run(client, "TS.ADD a 10 1 DUPLICATE_POLICY LAST IGNORE 5 0.5")
    effects = Effects(engine)
    assert (run(client, "TS.ADD a 12 1.25"), run(client, "TS.INCRBY a 0 TIMESTAMP 13")) == (10, 10)
    assert effects.take() == []


def test_the_settings_shape_a_new_series_and_its_compactions(client):
    run(
        client,
        "CONFIG SET ts-retention-policy 5000 ts-chunk-size-bytes 128 ts-duplicate-policy MAX",
        "CONFIG SET ts-ignore-max-time-diff 3 ts-ignore-max-val-diff 0.5 ts-encoding uncompressed",
        "CONFIG SET ts-compaction-policy sum:10m:1h;std.p:60s:0:5m;max:1h:0",
        "SET a_MAX_3600000 taken",
        *("TS.ADD a 1 1 LABELS room hall", "TS.ADD a 1 2", "TS.ADD a 11 1", "TS.CREATE plain"),
    )
    names = ["retentionTime", "chunkSize", "chunkType", "duplicatePolicy", "ignoreMaxTimeDiff"]
    assert [info(client, "a")[name] for name in names] == [5000, 128, "compressed", "max", 3]
    compaction = info(client, "a_SUM_10")
    assert [compaction[name] for name in names] == [3_600_000, 128, "uncompressed", None, 0]
    assert compaction["labels"][1:] == [[b"aggregation", b"SUM"], [b"time_bucket", b"10"]]
    assert links(client, "a") == (None, [b"a_STD.P_60000_5", b"a_SUM_10"])
    assert links(client, "plain") == (None, [])
    assert run(client, "TS.ADD a_SUM_10 0 1", "TS.GET a_SUM_10") == [0, "2"]
    rendered = b"sum:10m:1h;std.p:1M:0d:5m;max:1h:0d"
    assert client("CONFIG", "GET", "ts-compaction-policy")[1] == rendered


def test_a_replay_does_not_depend_on_the_settings(client, engine, clock):
    effects, twin = [], Engine(Settings(), standard_catalog(), clock=clock)
    engine.set_effect_sink(effects.append, True)
    run(client, "CONFIG SET ts-retention-policy 500 ts-duplicate-policy SUM", "TS.INCRBY a 1")
    run(client, "CONFIG SET ts-compaction-policy avg:10m:0", "TS.ADD b 1 1", "TS.ADD b 11 1")
    run(client, "TS.MADD b_AVG_10 0 5 b 11 2")
    engine.flush_effects()
    replayer = EngineClient(twin)
    run(replayer, "CONFIG SET ts-compaction-policy max:1s:0 ts-chunk-size-bytes 48")
    replayer.write(b"".join(effects))
    while replayer.has_reply():
        assert not isinstance(replayer.read(), Error)
    for key in replayer("KEYS", "*"):
        assert twin.databases[0].full_digest_of(key) == engine.databases[0].full_digest_of(key)
    assert (replayer("DBSIZE"), samples(replayer, "b_AVG_10")) == (3, [(0, 6)])
    twin.close()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("ts-compaction-policy", bad) for bad in ["avg:1h", "mean:1h:0", "avg:0:0", "avg:1:0"]),
        ("ts-compaction-policy", "avg:99999999999999999d:0"),
        ("ts-chunk-size-bytes", "50"),
        ("ts-duplicate-policy", "none"),
        ("ts-ignore-max-val-diff", "-1"),
    ],
)
def test_a_bad_setting_is_refused(client, name, value):
    assert name in client("CONFIG", "SET", name, value).text


def test_the_modules_line_of_a_config_file_sets_its_settings():
    line = "loadmodule /opt/redistimeseries.so RETENTION_POLICY 20 COMPACTION_POLICY max:1M:1d"
    lines = Includes().expand(parse_lines(f"{line}\nts-num-threads 4", "redis.conf"))
    engine = Engine(settings_from(lines), standard_catalog())
    client = EngineClient(engine)
    assert run(client, "TS.ADD a 1 1", "EXISTS a_MAX_60000") == 1
    assert info(client, "a")["retentionTime"] == 20
    assert [b"name", b"timeseries", b"ver", 80800] in [row[:4] for row in client("MODULE", "LIST")]
    engine.close()


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_needs_the_right_to_read_every_series_that_it_selects(client, query):
    run(client, *LINKED, "ACL SETUSER u on nopass +@all %W~* (+@read %R~sums)", "AUTH u any")
    assert refusal(client, f"{query} FILTER room=hall").startswith("NOPERM TSDB: current user")
    assert [row[0] for row in run(client, f"{query} FILTER room=hall of=raw")] == [b"sums"]
    script = "return redis.call(unpack(ARGV))"
    assert "NOPERM" in client("EVAL", script, 0, *query.split(), "FILTER", "room=hall").text


def test_the_category_and_the_keys_permissions_apply(client):
    run(client, *LINKED, "ACL SETUSER u on nopass +@timeseries %R~raw ~sums", "AUTH u any")
    assert len(samples(client, "raw")) == 3
    for line in ["GET sums", "TS.ADD raw 50 1", "TS.DEL raw 0 5", "TS.MADD sums 5 1 raw 50 1"]:
        assert refusal(client, line).startswith("NOPERM")


def test_empty_buckets_have_a_limit_that_count_keeps_within(client):
    run(client, "TS.ADD a 0 1 LABELS room hall", f"TS.ADD a {LAST} 2")
    for query in ["TS.RANGE a", "TS.REVRANGE a"]:
        assert "EMPTY would report more" in refusal(client, f"{query} - + AGGREGATION twa 1 EMPTY")
    grouped = "TS.MRANGE - + AGGREGATION sum 1 EMPTY FILTER room=hall GROUPBY room REDUCE max"
    assert "EMPTY would report more" in refusal(client, grouped)
    assert samples(client, "a", "COUNT", 3, "AGGREGATION", "sum", 1, "EMPTY") == [
        (0, 1),
        (1, 0),
        (2, 0),
    ]


def test_the_extremes_of_time_make_buckets(client):
    run(client, "TS.CREATE a", "TS.CREATE b", f"TS.CREATERULE a b AGGREGATION sum {LAST} {LAST}")
    run(client, f"TS.MADD a 0 1 a {LAST - 1} 2 a {LAST} 4 a 5 8")
    expected = [(0, 11), (LAST, 4)]
    assert samples(client, "a", "AGGREGATION", "sum", LAST) == expected
    assert run(client, "TS.GET b LATEST") == [LAST, "4"]
    assert (samples(client, "b"), run(client, "TS.DEL a - +")) == (expected[:1], 4)


def test_a_key_may_have_the_name_of_an_option(client):
    run(client, "TS.ADD labels 1 2", "TS.CREATE retention", "TS.ADD count 1 2")
    assert (info(client, "labels")["labels"], samples(client, "count")) == ([], [(1, 2)])


def test_an_increment_at_a_negative_time_creates_nothing(client):
    assert "invalid timestamp" in refusal(client, "TS.INCRBY a 1 TIMESTAMP -5")
    assert "invalid timestamp" in refusal(client, "TS.INCRBY a 1 TIMESTAMP")
    assert client("EXISTS", "a") == 0


def test_a_bucket_too_old_for_its_compaction_does_not_disturb_the_reply(client):
    run(client, *LINKED, "TS.ALTER sums RETENTION 5", "TS.ADD sums 1000 1")
    assert client.pipeline([["TS.ADD", "raw", 21, 1], ["SET", "next", 1]]) == [21, OK]


def test_the_shell_completes_and_explains_the_commands():
    assert "ts.mrange" in map(str.lower, manual.next_words([]))
    assert {"AGGREGATION", "GROUPBY"} <= set(manual.next_words(["ts.mrange", "-", "+"]))
    assert "ON_DUPLICATE" in manual.explain(["ts.add"])


def test_a_graph_has_a_bar_for_each_finite_value():
    lines = graph([-1e308, float("nan"), 0.0, 1e308])
    assert (lines[0], lines[-1]) == (" 1e+308 │   █", "-1e+308 │▁ ██")
    assert graph([float("inf")]) == []
