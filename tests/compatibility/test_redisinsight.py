"""What RedisInsight needs of a server, as read from its source."""

import pytest

from tests.support.wire import Error, info_fields

NUMBERS = {
    "server": ["uptime_in_seconds", "uptime_in_days"],
    "clients": ["connected_clients"],
    "memory": ["used_memory", "number_of_cached_scripts"],
    "cpu": ["used_cpu_sys", "used_cpu_user"],
    "replication": ["master_repl_offset"],
    "stats": [
        *("instantaneous_ops_per_sec", "instantaneous_input_kbps", "instantaneous_output_kbps"),
        *("keyspace_hits", "keyspace_misses"),
        *("total_commands_processed", "total_connections_received"),
    ],
}


@pytest.fixture
def client(either):
    with either.client() as client:
        yield client


def test_it_finds_a_standalone_server_that_is_ready(client):
    assert isinstance(client("CLUSTER", "INFO"), Error)
    assert isinstance(client("SENTINEL", "MASTERS"), Error)
    fields = info_fields(client)
    assert (fields["redis_mode"], fields["role"], fields["loading"]) == (
        "standalone",
        "master",
        "0",
    )
    assert int(fields["redis_version"].partition(".")[0]) >= 8
    assert all(module[0] == b"name" for module in client("MODULE", "LIST"))
    assert client("CONFIG", "GET", "databases") == [b"databases", b"16"]


def test_the_overview_finds_each_figure_under_its_heading(client):
    client.pipeline([["SET", "a", 1], ["SET", "b", 1, "EX", 600]])
    sections = {}
    for block in client("INFO").decode().split("\r\n\r\n"):
        heading, *lines = block.splitlines()
        sections[heading.removeprefix("# ").lower()] = dict(line.split(":", 1) for line in lines)
    for section, names in NUMBERS.items():
        assert all(float(sections[section][name]) >= 0 for name in names)
    assert sections["memory"]["maxmemory_policy"] == "noeviction"
    assert sections["keyspace"]["db0"].startswith("keys=2,expires=1,avg_ttl=")


def test_the_browser_can_list_and_size_keys_by_type(client):
    client.pipeline([["HSET", "user:1", "name", "x" * 500], ["SET", "user:2", 1]])
    listing = client("SCAN", 0, "MATCH", "user:*", "COUNT", 500, "TYPE", "hash")
    assert listing == [b"0", [b"user:1"]]
    assert client("MEMORY", "USAGE", "user:1", "SAMPLES", 0) > 500
    assert client.pipeline([["TYPE", "user:1"], ["TTL", "user:1"]]) == ["hash", -1]
    assert client("HTTL", "user:1", "FIELDS", 1, "name") == [-1]


def test_the_workbench_can_sort_commands(client):
    assert {b"blpop", b"xread"} <= set(client("ACL", "CAT", "blocking"))
    assert {b"flushall", b"keys"} <= set(client("ACL", "CAT", "dangerous"))
    get, unknown = client("COMMAND", "INFO", "get", "graph.query")
    assert (get[:3], unknown) == ([b"get", 2, ["readonly", "fast"]], None)
    assert {b"get", b"eval"} <= {command[0] for command in client("COMMAND")}


def test_the_analysis_reads_limits_by_their_old_names_and_lists_users_and_clients(client):
    for name in (
        b"hash-max-ziplist-entries",
        b"zset-max-ziplist-entries",
        b"set-max-intset-entries",
    ):
        assert client("CONFIG", "GET", name) in ([name, b"128"], [name, b"512"])
    assert b" nopass " in client("ACL", "LIST")[0]
    for line in client("CLIENT", "LIST").decode().splitlines():
        assert {"id", "addr", "name", "db"} <= dict(f.split("=", 1) for f in line.split(" ")).keys()


def test_the_profiler_gets_a_time_a_database_an_address_and_quoted_words(either, client):
    with either.client() as monitor:
        assert monitor("MONITOR") == "OK"
        client("SET", "a b", 'say "hi"')
        time, database, address, words = monitor.read().split(" ", 3)
    assert (float(time) > 0, database, address[:10]) == (True, "[0", "127.0.0.1:")
    assert words == r'"SET" "a b" "say \"hi\""'
