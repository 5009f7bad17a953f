"""What a master or a log has accepted is not held to this server's limits for clients."""

import pytest

from tests.persistence.opened import Opened
from tests.support.wire import Error, to_request

MEGABYTE = 1 << 20
LARGE = b"x" * (MEGABYTE + 1)
LIMITS = {
    "proto_max_bulk_len": "1mb",
    "client_query_buffer_limit": "1mb",
    "client_output_buffer_limit": "normal 512kb 0 0",
    "maxmemory": "1",
    "min_replicas_to_write": 1,
}
GROWTH = [
    ["SETBIT", "bit", 8 * MEGABYTE, 1],
    ["BITFIELD", "field", "SET", "u8", f"#{MEGABYTE}", 1, "GET", "u8", 8 * MEGABYTE],
    ["SETRANGE", "range", MEGABYTE, "x"],
    ["APPEND", "appended", "x"],
    ["EVAL", "return redis.call('SETBIT', KEYS[1], ARGV[1], 1)", 1, "scripted", 8 * MEGABYTE],
]
WRITES = [
    ["SET", "appended", LARGE[1:]],
    *GROWTH,
    *(["MULTI"], ["SET", "whole", LARGE], ["GETSET", "whole", LARGE], ["EXEC"]),
]
KEYS = ["bit", "field", "range", "appended", "scripted", "whole"]


def lengths(client):
    return [client("STRLEN", key) for key in KEYS]


def test_a_log_is_not_bound(tmp_path):
    (tmp_path / "appendonly.aof").write_bytes(b"".join(map(to_request, WRITES)))
    with Opened(tmp_path, appendonly="yes", **LIMITS) as client:
        assert lengths(client) == [len(LARGE)] * len(KEYS)


def test_a_master_is_not_bound(start):
    master = start("redis")
    replica = start(master=master, **LIMITS)
    replica.catch_up(master)
    master.client.pipeline(WRITES)
    replica.catch_up(master)
    assert lengths(replica) == [len(LARGE)] * len(KEYS)
    assert master.syncs == (1, 0)


@pytest.mark.parametrize("request_", GROWTH, ids=lambda words: words[0])
def test_a_client_is_bound(client, request_):
    client.pipeline([["CONFIG", "SET", "proto-max-bulk-len", "1mb"], WRITES[0]])
    assert isinstance(client(*request_), Error)
