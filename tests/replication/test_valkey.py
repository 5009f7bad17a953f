"""What Valkey cannot hold is never lost in silence on the way to it."""

import pytest

from russet._core import encode_request
from russet.replication.valkey import first_lacked
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("write", "lacked"),
    [
        ("arset key 0 x", "ARSET"),
        ("RESTORE key 0 ARRAY", "RESTORE"),
        ("XADD stream IDMP producer request * a b", "XCFGSET"),
        ("XNACK stream group FAIL IDS 1 1-1", "XNACK"),
    ],
)
def test_a_valkey_replica_is_dropped_until_the_data_is_gone(start_pair, client, write, lacked):
    master, replica = start_pair("russet", "valkey")
    master("XADD", "stream", "1-1", "a", "b")
    master("XGROUP", "CREATE", "stream", "group", 0)
    master("XREADGROUP", "GROUP", "group", "consumer", "STREAMS", "stream", ">")
    master("SET", "before", 1)
    replica.catch_up(master)
    client("ARSET", "array", 0, "x")
    words = [client("DUMP", "array") if word == "ARRAY" else word for word in write.split()]
    master.client.pipeline([words, ["SET", "after", 1]])
    eventually(lambda: "Can't handle RDB format version 14" in replica.log())
    assert f"Valkey cannot run {lacked}" in master.log()
    assert (replica.is_linked, replica("MGET", "before", "after")) == (False, [b"1", None])
    master("DEL", words[1])
    replica.catch_up(master)
    assert replica("GET", "after") == b"1"


def test_only_a_command_counts_and_not_a_value_that_looks_like_one():
    write = encode_request([b"ARRING", b"key", b"1", b"x"])
    harmless = encode_request([b"SET", b"ARSET", write])
    assert (first_lacked(harmless), first_lacked(harmless + write)) == (None, "ARRING")
