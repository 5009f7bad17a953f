import re

import pytest

from tests.support.wire import info_fields


def headings(client, *sections):
    found = re.findall(r"^# (\w+)", client("INFO", *sections).decode(), re.MULTILINE)
    return [name for name in found if name not in ("Threads", "Hotkeys", "Keysizes")]


@pytest.mark.parametrize("sections", ["", "default", "all", "CPU server", "cpu default", "nope"])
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
