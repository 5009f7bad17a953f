import pytest

from russet.assembly.standard import standard_catalog
from russet.kernel.engine import Engine
from tests.support.wire import OK, EngineClient, info_fields

REQUESTS = [
    "GET HZ",
    "GET H[z] hz nothing",
    "GET key-load-dela?",
    "GET key-load-delay",
    "SET hz 10 timeout",
    "SET Nope 1",
    "SET hz 10 HZ 10",
    "SET HZ x",
    "SET hz x nope 1",
    "SET Daemonize no",
    "SET dir .",
    "SET port 65536",
    "SET protected-mode maybe",
    "SET loglevel loud",
    "SET hash-max-ziplist-value 1x",
    "SET client-query-buffer-limit 1",
    "SET maxmemory-clients 200%",
    "SET shutdown-on-sigint soon",
    "SET latency-tracking-info-percentiles 101",
    "SET client-output-buffer-limit normal",
    "REWRITE",
]


@pytest.mark.parametrize("words", REQUESTS)
def test_config_answers_as_redis_does(client, reference, words):
    assert client("CONFIG", *words.split()) == reference("CONFIG", *words.split())


def test_defaults_are_those_of_redis(client, reference):
    theirs = reference("CONFIG", "GET", "*")
    differing = {
        name.decode()
        for name, value in zip(theirs[::2], theirs[1::2], strict=True)
        if client("CONFIG", "GET", name) != [name, value]
    }
    assert differing == {"port", "bind", "dir", "save", "enable-debug-command"}


def test_every_setting_takes_back_the_value_that_it_shows(client):
    for name in standard_catalog().setting_names:
        setting = standard_catalog().setting(name)
        if not (setting.immutable or setting.protected):
            shown = client("CONFIG", "GET", name)
            assert (client("CONFIG", "SET", *shown), client("CONFIG", "GET", name)) == (OK, shown)


def test_a_refused_value_changes_nothing(client):
    assert "only the default" in client("CONFIG", "SET", "hz", 5, "rdma-port", 1).text
    assert client("CONFIG", "GET", "hz") == [b"hz", b"10"]


@pytest.mark.parametrize(("given", "kept"), [(0, b"1"), (9000, b"500")])
def test_hz_is_brought_into_range(client, given, kept):
    assert client("CONFIG", "SET", "hz", given) == OK
    assert client("CONFIG", "GET", "hz") == [b"hz", kept]


@pytest.mark.parametrize(
    ("who", "address", "allowed"),
    [
        ("no", "127.0.0.1:1", False),
        ("local", "127.0.0.1:1", True),
        ("local", "[::1]:1", True),
        ("local", "/run/s:0", True),
        ("local", "192.0.2.1:1", False),
        ("local", "[fe80::1%eth0]:1", False),
        ("yes", "192.0.2.1:1", True),
    ],
)
def test_guards_go_by_the_client_s_address(who, address, allowed):
    guards = dict.fromkeys(("enable-debug-command", "enable-protected-configs"), who)
    client = EngineClient(Engine(standard_catalog().parse(guards), standard_catalog()))
    client.connection.address = address
    assert (client("DEBUG", "SLEEP", 0) == OK) == allowed
    assert (client("CONFIG", "SET", "dbfilename", "other.rdb") == OK) == allowed


def test_resetstat_clears_the_statistics(client):
    client.pipeline([("GET", "k"), ("NOPE",), ("CONFIG", "RESETSTAT")])
    fields = info_fields(client, "all")
    assert [name for name in fields if "stat_" in name] == ["cmdstat_config|resetstat"]
    assert fields["keyspace_misses"] == fields["total_connections_received"] == "0"
