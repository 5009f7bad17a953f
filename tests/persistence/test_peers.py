"""A directory can pass from a running peer to russet, and back."""

import subprocess

import pytest

from russet.persistence.errors import DataError
from tests.differential.rounds import LIMITS, draw_round
from tests.persistence.contents import contents, fill
from tests.persistence.opened import Opened, copy_of, files_in, finish_jobs
from tests.support.servers import peer_program
from tests.support.wire import OK, Error

WRITING_FAMILIES = [
    *("bitmaps", "geo", "hashes", "hyperloglogs", "keys", "lists", "scripts", "sets", "sort"),
    *("sorted_sets", "streams", "strings", "transactions"),
]
LOGGED = {"appendonly": "yes", **LIMITS["small"]}


@pytest.fixture
def clock():
    """The peers go by the real one."""


def is_accepted(checker, path):
    return subprocess.run([peer_program(checker), path], capture_output=True).returncode == 0


def run_generated_commands(client, seed):
    """Each family writes to a database of its own, which the later ones do not empty."""
    for number, family in enumerate(WRITING_FAMILIES):
        for exchange in draw_round(100 * seed + number, [family]).exchanges:
            # The peers disagree on the counts that XSETID leaves behind.
            if not {b"FLUSHALL", b"XSETID"} & {*exchange.request}:
                client(*exchange.request)
        client.pipeline([["RESET"], ["SWAPDB", 0, number + 2]])


@pytest.mark.parametrize(
    ("peer", "field_deadlines", "signature"),
    [
        ("redis", True, b"REDIS0012"),
        ("redis", False, b"REDIS0011"),
        ("valkey", False, b"REDIS0011"),
    ],
)
def test_a_peer_loads_a_snapshot(
    open_data, start_server, directory, peer, field_deadlines, signature
):
    with open_data(list_compress_depth=1, maxmemory_policy="allkeys-lfu") as client:
        fill(client, field_deadlines=field_deadlines)
        assert client("SAVE") == OK
        written = contents(client)
    assert (directory / "dump.rdb").read_bytes().startswith(signature)
    assert is_accepted(f"{peer}-check-rdb", directory / "dump.rdb")
    with start_server(peer, directory=directory, sanitize_dump_payload="yes").client() as theirs:
        assert contents(theirs) == written


@pytest.mark.parametrize("peer", ["redis", "valkey"])
@pytest.mark.parametrize("preamble", ["yes", "no"])
def test_a_peer_loads_a_rewritten_log(open_data, start_server, directory, peer, preamble):
    with open_data(appendonly="yes", aof_use_rdb_preamble=preamble) as client:
        fill(client)
        client("BGREWRITEAOF")
        client.pipeline([["MULTI"], ["SPOP", "set:large"], ["EXPIRE", "same", 900], ["EXEC"]])
        client.finish_jobs()
        written = contents(client)
    assert is_accepted(f"{peer}-check-aof", directory / "appendonlydir/appendonly.aof.manifest")
    with start_server(peer, directory=directory, appendonly="yes").client() as theirs:
        assert contents(theirs) == written


@pytest.mark.parametrize(("peer", "seed"), [("redis", 0), ("valkey", 7)])
def test_the_log_of_generated_commands_rebuilds_the_data(
    open_data, start_server, directory, peer, seed
):
    with open_data(**LOGGED) as client:
        run_generated_commands(client, seed)
        written = contents(client)
    assert contents(open_data(copy_of(directory), **LOGGED)) == written
    with start_server(peer, directory=directory, **LOGGED).client() as theirs:
        assert contents(theirs) == written


@pytest.mark.parametrize("peer", ["redis", "valkey"])
@pytest.mark.parametrize("preamble", ["yes", "no"])
def test_a_peers_log_loads_as_it_does_there(open_data, start_server, directory, peer, preamble):
    server = start_server(peer, directory=directory, **LOGGED, aof_use_rdb_preamble=preamble)
    with server.client() as theirs:
        fill(theirs)
        theirs("BGREWRITEAOF")
        finish_jobs(theirs)
        run_generated_commands(theirs, seed=5)
        assert theirs("DEBUG", "LOADAOF") == OK
        written = contents(theirs)
    assert server.stop() == 0
    assert contents(open_data(**LOGGED)) == written


@pytest.mark.parametrize("peer", ["redis", "valkey"])
def test_payloads_pass_both_ways(open_data, start_server, peer):
    ours = open_data()
    with start_server(peer).client() as theirs:
        fill(theirs, field_deadlines=peer == "redis")
        written = contents(theirs)
        for source, target in ((theirs, ours), (ours, theirs)):
            for key in source("KEYS", "*"):
                deadline, dumped = max(source("PEXPIRETIME", key), 0), source("DUMP", key)
                assert target("RESTORE", key, deadline, dumped, "ABSTTL", "REPLACE") == OK
            assert contents(target)["databases"]["0"] == written["databases"]["0"]


@pytest.mark.parametrize(("source", "target"), [("valkey", "redis"), ("redis", "valkey")])
def test_one_peers_payload_is_logged_so_that_the_other_reads_it(
    open_data, start_server, directory, source, target
):
    with start_server(source).client() as theirs, open_data(appendonly="yes") as ours:
        fill(theirs)
        for key in ("timed:small", "stream", "same"):
            assert ours("RESTORE", key, 900_000, theirs("DUMP", key)) == OK
        written = contents(ours)
    with start_server(target, directory=directory, appendonly="yes").client() as theirs:
        assert contents(theirs) == written


@pytest.mark.parametrize(
    ("request_", "name"),
    [
        (["VADD", "odd", "VALUES", 2, 1, 2, "element"], "the module type vectorset"),
    ],
)
def test_a_type_that_russet_lacks_is_refused_by_name(start_server, directory, request_, name):
    server = start_server("redis", directory=directory, appendonly="yes")
    with server.client() as redis:
        assert redis.pipeline([request_, ["SAVE"]]) == [1, OK]
    server.stop()
    before = files_in(directory)
    with pytest.raises(DataError, match=f'does not support {name} \\(key "odd"\\)'):
        Opened(directory)
    with pytest.raises(DataError, match=f"the command {request_[0]} fails"):
        Opened(directory, appendonly="yes")
    assert files_in(directory) == before


def test_redis_without_its_module_refuses_a_bloom_filter(open_data, start_server, directory):
    with open_data() as client:
        assert not isinstance(client.pipeline([["BF.ADD", "bloom", "a"], ["SAVE"]])[1], Error)
    with pytest.raises(AssertionError, match="MBbloom--"):
        start_server("redis", directory=directory)
