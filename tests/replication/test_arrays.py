"""Arrays pass between russet and Redis, and are never lost in silence on the way to Valkey."""

import pytest

from russet._core import encode_request
from russet.replication.valkey import first_lacked
from tests.differential.contents import contents
from tests.replication.nodes import PAIRS
from tests.support.waiting import eventually
from tests.types.array.sample import SAMPLE


@pytest.mark.parametrize("kinds", [pair for pair in PAIRS if "valkey" not in pair], ids="-".join)
def test_arrays_arrive_in_the_snapshot_and_in_the_stream(start, kinds):
    master = start(kinds[0])
    master.client.pipeline(SAMPLE.fill(3000))
    replica = start(kinds[1], master=master)
    replica.catch_up(master)
    master("RESTORE", "restored", 0, master("DUMP", "key"))
    master.client.pipeline(map(str.split, SAMPLE.writes))
    replica.catch_up(master)
    assert replica("ARCOUNT", "restored") == 3000
    assert contents(replica.client, stored=True) == contents(master.client, stored=True)
    assert master.syncs == (1, 0)


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_valkey_replica_is_dropped_until_the_arrays_are_gone(start_pair, client, is_restored):
    master, replica = start_pair("russet", "valkey")
    master("SET", "before", 1)
    replica.catch_up(master)
    client("ARSET", "array", 0, "x")
    write = (
        ["RESTORE", "array", 0, client("DUMP", "array")]
        if is_restored
        else ["arset", "array", 0, "x"]
    )
    master.client.pipeline([write, ["SET", "after", 1]])
    eventually(lambda: "Can't handle RDB format version 14" in replica.log())
    assert f"Valkey cannot run {write[0].upper()}" in master.log()
    assert (replica.is_linked, replica("MGET", "before", "after")) == (False, [b"1", None])
    master("DEL", "array")
    replica.catch_up(master)
    assert replica("GET", "after") == b"1"


def test_only_a_command_counts_and_not_a_value_that_looks_like_one():
    write = encode_request([b"ARRING", b"key", b"1", b"x"])
    harmless = encode_request([b"SET", b"ARSET", write])
    assert (first_lacked(harmless), first_lacked(harmless + write)) == (None, "ARRING")
