import re

import pytest

from tests.support.waiting import eventually
from tests.support.wire import info_fields


def headings(client, *sections):
    return re.findall(r"^# (\w+)", client("INFO", *sections).decode(), re.MULTILINE)


@pytest.mark.parametrize(
    "sections", ["", "default", "all", "CPU server", "cpu default", "debug", "nope"]
)
def test_sections_are_chosen_and_ordered_as_in_redis(client, reference, sections):
    assert headings(client, *sections.split()) == headings(reference, *sections.split())


def test_calls_rejections_and_failures_are_counted(client):
    client.pipeline([("SET", "k", "v"), ("SET", "k"), ("SET", "k", "v", "nope")])
    fields = info_fields(client, "all")
    counts = r"calls=2,usec=\d+,usec_per_call=\d+\.\d\d,rejected_calls=1,failed_calls=1"
    assert re.fullmatch(counts, fields["cmdstat_set"])
    assert fields["errorstat_ERR"] == "count=2"
    times = re.fullmatch(r"p50=(.+),p99=(.+),p99\.9=.+", fields["latency_percentiles_usec_set"])
    assert 0 < float(times[1]) <= float(times[2])


def test_the_keyspace_is_described(client):
    client.pipeline([("SELECT", 3), ("SET", "a", 1), ("SET", "b", 1, "PX", 5000)])
    assert info_fields(client, "keyspace") == {"db3": "keys=2,expires=1,avg_ttl=5000,subexpiry=0"}


def test_memory_follows_the_data_and_keeps_its_peak(client):
    client("SET", "k", b"v" * 2**20)
    assert re.fullmatch(r"1\.\d\dM", info_fields(client)["used_memory_human"])
    client("DEL", "k")
    fields = info_fields(client)
    assert int(fields["used_memory"]) < 2**20 < int(fields["used_memory_peak"])


def numbers(client, *names):
    fields = info_fields(client, "everything", "debug")
    return [float(fields[name]) for name in names]


def test_only_the_fields_of_parts_that_russet_lacks_are_left_out(start_server):
    lacking = re.compile(
        r"allocator_|rss_overhead_|.*active_defrag|reply_buffer_|mem_overhead_db_hashtable_rehashing"
        r"|mem_replica_full_sync_buffer|module$"
        r"|redis_build_id|gcc_version|atomicvar_api|monotonic_clock"
    )
    with start_server().client() as ours, start_server("redis").client() as theirs:
        missing = info_fields(theirs, "default", "debug").keys() - info_fields(
            ours, "default", "debug"
        )
    assert [name for name in missing if not lacking.match(name)] == []


def test_the_sweep_is_counted_apart_from_lookups(engine, client, clock):
    client.pipeline([("SET", key, 1, "PX", 1) for key in "abc"])
    client.pipeline([("HSETEX", key, "PX", 1, "FIELDS", 2, "f", 1, "g", 1) for key in "hi"])
    clock.advance(1)
    client.pipeline([("GET", "a"), ("HGETALL", "h"), ("HGET", "h", "f"), ("HGET", "h", "g")])
    eventually(lambda: engine.tick() or engine.run_timers() or client("DBSIZE") == 0)
    assert numbers(client, "expired_keys", "expired_keys_active") == [3, 2]
    assert numbers(client, "expired_subkeys", "expired_subkeys_active") == [4, 2]
    assert numbers(client, "expired_stale_perc") > [0]


def test_time_over_the_memory_limit_is_counted(client, clock):
    names = "current_eviction_exceeded_time", "total_eviction_exceeded_time"
    client.pipeline([("SET", "k", 1), ("CONFIG", "SET", "maxmemory", 1), ("GET", "k")])
    clock.advance(2)
    assert numbers(client, *names) == [2000, 2000]
    client("CONFIG", "SET", "maxmemory", "1gb")
    client("GET", "k")
    clock.advance(5)
    assert numbers(client, *names) == [0, 2000]


def test_the_peak_of_memory_has_its_time(client, clock):
    client("SET", "k", b"v" * 2**20)
    [then] = numbers(client, "used_memory_peak_time")
    client("DEL", "k")
    clock.advance(9)
    assert numbers(client, "used_memory_peak_time") == [then] == [clock() - 9]


def test_a_server_reports_its_turns_pipelines_buffers_and_listeners(start_server):
    server = start_server(enable_debug_command="yes")
    with server.client() as client:
        client("CONFIG", "RESETSTAT")
        client.pipeline([("PING",)] * 40)
        assert numbers(client, "avg_pipeline_length_sum", "avg_pipeline_length_cnt") == [41, 2]
        assert numbers(client, "eventloop_cmd_per_cycle_max") == [40]
        client("DEBUG", "SLEEP", 0.05)
        commands, longest, whole = numbers(
            client, "eventloop_duration_cmd_sum", "eventloop_duration_max", "eventloop_duration_sum"
        )
        assert 50_000 <= commands <= whole
        assert 50_000 <= longest <= whole
        client("ECHO", b"x" * 100_000)
        peaks = numbers(client, "client_recent_max_input_buffer", "client_recent_max_output_buffer")
        assert min(peaks) > 100_000
        assert numbers(client, "active_clients") >= [1]
        listener = info_fields(client, "server")["listener0"]
    assert listener == f"name=tcp,bind=127.0.0.1,port={server.port}"
