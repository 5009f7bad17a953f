import contextlib
import json
import re
import socket
import subprocess
import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

import russet
from tests.support.servers import free_port, system_program
from tests.support.waiting import eventually

ON_THE_DASHBOARD = """
    blocked_clients commands_duration_seconds_total commands_processed_total commands_total
    connected_clients connected_slaves db_keys db_keys_expiring evicted_keys_total
    expired_keys_total keyspace_hits_total keyspace_misses_total memory_fragmentation_ratio
    memory_max_bytes memory_used_bytes memory_used_rss_bytes net_input_bytes_total
    net_output_bytes_total total_system_memory_bytes up uptime_in_seconds
"""
ABOUT_THE_PROGRAM = "redis_(exporter|target|last_key_groups_scrape|instance)_"
STEADY = "redis_(db_keys|config_|slowlog_|latency_spike|sentinel_master_(?!last)|cluster_slots)"
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(port, path="/metrics", host="127.0.0.1"):
    with LOOPBACK.open(f"http://{host}:{port}{path}", timeout=30) as response:
        return response.read().decode()


def scrape(port):
    return {
        (sample.name.removeprefix("redis_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(fetch(port))
        for sample in family.samples
    }


def series(text):
    """Each sample's value, by its name, its family's type and its labels."""
    return {
        (sample.name, family.type, frozenset(sample.labels.items())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if not re.match(ABOUT_THE_PROGRAM, sample.name)
    }


def assert_like_the_exporter(server, port):
    """Ours are read last, so they include the commands that the exporter has sent."""
    web = free_port()
    flags = [f"-redis.addr=127.0.0.1:{server.port}", f"-web.listen-address=127.0.0.1:{web}"]
    command = [system_program("prometheus-redis-exporter"), "-redis-only-metrics", *flags]

    def exported():
        with contextlib.suppress(OSError):
            return fetch(web)

    with subprocess.Popen(command) as exporter:
        try:
            theirs = series(eventually(exported, 60))
        finally:
            exporter.kill()
    ours = series(fetch(port))
    # The exporter takes each line of INFO keysizes for a number, and exports it as 0.
    theirs = {key: value for key, value in theirs.items() if value or "_distrib_" not in key[0]}
    assert theirs["redis_up", "gauge", frozenset()] == 1
    assert theirs.keys() - ours.keys() == set()
    steady = [key for key in theirs if re.match(STEADY, key[0]) or ("cmd", "set") in key[2]]
    assert {key: ours[key] for key in steady} == {key: theirs[key] for key in steady}


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def served(port):
    with russet.Redis(metrics_port=port, maxmemory="64mb") as client:
        yield client


def test_the_figures_are_those_of_info(served, port):
    served.set("a", 1), served.set("b", 1, ex=100), served.get("a"), served.get("none")
    found = scrape(port)
    assert {name for name, *_ in found} >= set(ON_THE_DASHBOARD.split())
    assert (found["db_keys", "db0"], found["db_keys_expiring", "db0"]) == (2, 1)
    assert (found["commands_total", "get"], found["keyspace_hits_total",]) == (2, 1)
    assert (found["memory_max_bytes",], found["aof_last_write_status",]) == (64 << 20, 1)


def test_latency_is_a_summary_and_a_histogram(served, port):
    for _ in range(7):
        served.get("a")
    found = scrape(port)
    quantiles = [key[2] for key in found if key[:2] == ("latency_percentiles_usec", "get")]
    assert quantiles == ["50", "99", "99.9"]
    assert found["latency_percentiles_usec_count", "get"] == 7
    assert found["commands_latencies_usec_bucket", "get", "+Inf"] == 7
    assert (
        found["commands_latencies_usec_sum", "get"] == found["latency_percentiles_usec_sum", "get"]
    )
    served.config_set("latency-tracking", "no")
    assert "latenc" not in fetch(port).replace("latency_spike", "")


def test_a_counter_keeps_its_type_whatever_its_name(served, port):
    text = fetch(port)
    assert "# TYPE redis_total_error_replies counter\nredis_total_error_replies 0" in text
    assert "# TYPE redis_evicted_keys_total counter\nredis_evicted_keys_total 0" in text
    assert "# TYPE redis_rdb_saves_total gauge\nredis_rdb_saves_total 0" in text


def test_a_server_gives_all_that_the_exporter_would(start_server, port):
    server = start_server(metrics_port=port, databases=3, appendonly="yes")
    with server.client() as client:
        client.pipeline([("SELECT", 1), ("SET", "a", "b", "EX", 9999), ("INCR", "a")])
        client("CONFIG", "SET", "slowlog-log-slower-than", 0, "latency-monitor-threshold", 1)
        client("DEBUG", "SLEEP", 0.002)
        client("CONFIG", "SET", "slowlog-log-slower-than", -1, "latency-monitor-threshold", 0)
    assert_like_the_exporter(server, port)
    keys = {key[1]: value for key, value in scrape(port).items() if key[0] == "db_keys"}
    assert keys == {"db0": 0, "db1": 1, "db2": 0}


def test_no_key_or_value_shows(served, port):
    served.set("secret-key", "secret-value")
    served.client_setname("secret-name")
    pipe = served.pipeline(transaction=False).incr("secret-key").execute_command("secret-command")
    pipe.eval("return {err = redis.call('get', KEYS[1]) .. ' is wrong'}", 1, "secret-key")
    pipe.execute(raise_on_error=False)
    assert "secret" not in fetch(port)
    assert scrape(port)["errors_total", "ERR"] == 2


def test_it_is_off_by_default_and_follows_its_settings(port):
    with russet.Store() as store:
        client = russet.Redis(store=store)
        store.serve()
        assert client.config_get("metrics-port") == {"metrics-port": "0"}
        client.config_set("metrics-port", port)
        assert "redis_up 1" in fetch(port)
        client.config_set("bind", "127.0.0.2")
        assert "redis_up 1" in fetch(port, host="127.0.0.2")
        with pytest.raises(OSError, match="refused"):
            fetch(port)


@pytest.mark.parametrize("junk", [b"", b"PING\r\n\r\n", b"GET /" + b"x" * 100_000])
def test_a_bad_request_loses_only_its_connection(served, port, junk):
    with socket.create_connection(("127.0.0.1", port)) as stranger:
        with contextlib.suppress(ConnectionError):
            stranger.sendall(junk)
        assert "redis_up 1" in fetch(port)
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(port, "/")


def test_a_replica_and_its_master_report_their_link(start_server, port):
    master = start_server(metrics_port=port, repl_diskless_sync_delay=0)
    theirs = free_port()
    replica = start_server(metrics_port=theirs, replicaof=("127.0.0.1", master.port))
    eventually(lambda: scrape(theirs)["master_link_up", "127.0.0.1", str(master.port)])
    lag = "connected_slave_lag_seconds", "127.0.0.1", str(replica.port), "online"
    eventually(lambda: lag in scrape(port))
    assert_like_the_exporter(master, port)
    assert_like_the_exporter(replica, theirs)


def test_a_node_reports_the_health_of_its_cluster(start_server, port):
    assert_like_the_exporter(start_server(metrics_port=port, cluster_enabled="yes"), port)
    found = scrape(port)
    assert (found["cluster_state",], found["cluster_known_nodes",]) == (0, 1)
    assert [key for key in found if key[0] == "db_keys"] == [("db_keys", "db0")]


def test_a_sentinel_reports_its_masters(start_server, port, tmp_path):
    address = "127.0.0.1", str(start_server("redis").port)
    (file := tmp_path / "sentinel.conf").write_text(f"sentinel monitor main {' '.join(address)} 1")
    assert_like_the_exporter(start_server("russet", file, "--sentinel", metrics_port=port), port)
    assert 'role="master"' not in fetch(port)
    assert scrape(port)["sentinel_master_status", ":".join(address), "main", "ok"] == 1


def test_prometheus_scrapes_it(served, port, tmp_path):
    served.mset({"a": 1, "b": 2, "c": 3})
    job = {"job_name": "russet", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    settings = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    web = free_port()
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command = [system_program("prometheus"), *flags, f"--web.listen-address=127.0.0.1:{web}"]

    def keys():
        with contextlib.suppress(OSError):
            answer = json.loads(fetch(web, "/api/v1/query?query=sum(redis_db_keys)"))
            return [result["value"][1] for result in answer["data"]["result"]]

    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            assert eventually(keys, 90) == ["3"]
        finally:
            prometheus.kill()
