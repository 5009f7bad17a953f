"""redis-benchmark and the modes of redis-cli, on russet."""

import csv
import re
import subprocess

import pytest

from tests.support.servers import ServerProcess, peer_program
from tests.support.wire import info_fields, to_request


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("russet")
    with ServerProcess("russet", directory, maxmemory_policy="allkeys-lfu") as server:
        yield server


@pytest.fixture
def client(server):
    with server.client() as client:
        client.pipeline([["FLUSHALL"], ["CONFIG", "RESETSTAT"]])
        yield client


@pytest.fixture
def run(server):
    def run(program, *arguments, stdin=b""):
        command = [peer_program(program), "-p", str(server.port), *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=150)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    return run


@pytest.fixture
def one_of_each(client):
    client("SET", "small", "x")
    client("SET", "text", "x" * 5000)
    client("RPUSH", "queue", *range(300))
    client("HSET", "record", *range(40))
    client("SADD", "tags", *range(30))
    client("ZADD", "ranks", *range(20))
    client("XADD", "events", "*", "f", "v")


def test_benchmark_runs_its_default_tests_with_no_error(run, client):
    rows = list(csv.DictReader(run("redis-benchmark", "-n", 200, "--csv").splitlines()))
    tests = {row["test"].split()[0] for row in rows}
    assert tests >= {"PING_INLINE", "SET", "SPOP", "ZPOPMIN", "LRANGE_600", "MSET", "XADD"}
    assert info_fields(client, "stats")["total_error_replies"] == "0"
    assert client("GET", "counter:__rand_int__") == b"200"


def test_pipe_loads_every_request(run, client):
    requests = b"".join(to_request(["SET", f"key:{n}", n]) for n in range(20_000))
    assert "errors: 0, replies: 20000" in run("redis-cli", "--pipe", stdin=requests)
    assert client("DBSIZE") == 20_000


def test_scan_lists_the_keys_that_match(run, client):
    client("DEBUG", "POPULATE", 500)
    found = run("redis-cli", "--scan", "--pattern", "key:4?").split()
    assert sorted(found) == [f"key:{n}" for n in range(40, 50)]


@pytest.mark.usefixtures("one_of_each")
def test_bigkeys_finds_the_largest_of_each_type(run):
    found = re.findall(r'Biggest +\w+ found "(\w+)" has (\d+)', run("redis-cli", "--bigkeys"))
    sizes = {"text": 5000, "queue": 300, "record": 20, "tags": 30, "ranks": 10, "events": 1}
    assert {key: int(size) for key, size in found} == sizes


@pytest.mark.usefixtures("one_of_each")
def test_memkeys_and_keystats_report_what_memory_usage_does(run, client):
    found = re.findall(r'Biggest +\w+ found "(\w+)" has (\d+) bytes', run("redis-cli", "--memkeys"))
    assert len(found) == 6
    assert all(client("MEMORY", "USAGE", key) == int(size) for key, size in found)
    assert re.search(r'1 +[\d.]+K +string +"text"', run("redis-cli", "--keystats"))


@pytest.mark.usefixtures("one_of_each")
def test_hotkeys_puts_the_most_read_key_first(run, client):
    client.pipeline([["GET", "small"]] * 5000)
    assert (
        re.findall(r'hot key found .*keyname: "(\w+)"', run("redis-cli", "--hotkeys"))[0] == "small"
    )


@pytest.mark.usefixtures("one_of_each")
def test_stat_shows_keys_memory_clients_and_requests(server):
    command = [peer_program("redis-cli"), "-p", str(server.port), "--stat", "-i", "0.01"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            *_, line = (process.stdout.readline() for _ in range(4))
        finally:
            process.kill()
    assert re.match(r"7 +[\d.]+[BKM] +2 +0 +\d+ \(\+\d+\) +\d+", line)


def test_latency_takes_samples(run):
    least, most, _, samples = map(float, run("redis-cli", "--latency", "-i", 0.1).split())
    assert 0 <= least <= most
    assert samples >= 1


def test_eval_passes_keys_and_arguments(run, client, tmp_path):
    script = tmp_path / "add.lua"
    script.write_text("return {redis.call('INCRBY', KEYS[1], ARGV[1]), #KEYS, #ARGV}")
    assert run("redis-cli", "--eval", script, "n", "other", ",", 5).split() == ["5", "2", "1"]
    assert client("GET", "n") == b"5"
