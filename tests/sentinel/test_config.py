"""sentinel.conf, as people and Sentinels write it."""

import subprocess
from random import Random

import pytest

from russet.configuration.reading import parse_lines
from russet.declare.settings import ConfigError
from russet.sentinel import config
from russet.sentinel.machine import Sentinel
from tests.support.sentinels import SentinelProcess
from tests.support.servers import server_command

MONITOR = "sentinel monitor shop 127.0.0.1 6379 2\n"
A, B = "a" * 40, "b" * 40


def loaded(content):
    sentinel = Sentinel(0, Random(1), 26379)
    config.load(sentinel, parse_lines(content, "sentinel.conf"))
    return sentinel


def test_order_case_and_old_spellings_do_not_matter():
    clean = f"""{MONITOR}sentinel down-after-milliseconds shop 500
        sentinel known-replica shop ::1 6380
        sentinel known-sentinel shop 127.0.0.1 26380 {B}
        sentinel config-epoch shop 4
        sentinel master-reboot-down-after-period shop 0
        sentinel deny-scripts-reconfig yes
        sentinel current-epoch 4
        sentinel myid {A}"""
    messy = f"""SENTINEL Config-Epoch shop 4\r
        \tsentinel   known-slave "shop" ::1 6380\r
        sentinel known-replica shop 0:0:0:0:0:0:0:1 6380
        sentinel known-sentinel shop 127.0.0.1 26379 {A}
        sentinel known-sentinel shop 127.0.0.1 26380 {B}
        sentinel known-sentinel shop 127.0.0.1 0 {"c" * 40}
        sentinel known-sentinel shop 127.0.0.1 26382
        sentinel primary-reboot-down-after-period shop 0
        Sentinel DOWN-AFTER-MILLISECONDS shop 500
        SENTINEL deny-scripts-reconfig YES
        {MONITOR}sentinel myid {A}"""
    assert config.lines_of(loaded(messy)) == config.lines_of(loaded(clean))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sentinel", "unknown option"),
        ("sentinel down-after-miliseconds shop 1", "did you mean 'down-after-milliseconds'"),
        ("sentinel down-after-milliseconds 1000", "write `sentinel down-after-milliseconds MASTER"),
        ("sentinel down-after-milliseconds shop 1s", "found '1s'"),
        ("sentinel failover-timeout shoq 1000", "names the master 'shoq'"),
        ("sentinel monitor shop 127.0.0.1 6380 2", "monitored twice"),
        ("sentinel monitor b localhost 6379 2", "resolve-hostnames yes"),
        ("sentinel monitor b 127.0.0.1 65536 2", "Invalid port"),
        ("sentinel monitor b 127.0.0.1 6379 0", "quorum"),
        ("sentinel auth-pass\xa0shop\xa0secret", "after 'auth-pass', not a no-break space$"),
        ("sentinel myid short", "40 letters"),
        ("sentinel current-epoch -1", "whole number"),
    ],
)
def test_mistake_is_named_with_its_line(line, cause):
    with pytest.raises(ConfigError, match=f"line 2: .*{cause}"):
        loaded(MONITOR + line)


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        ("", ["--sentinel"], "needs a file"),
        (MONITOR, ["sentinel.conf"], "start with --sentinel"),
        (
            f"{MONITOR}sentinel notification-script shop gone.sh",
            ["sentinel.conf", "--sentinel"],
            "gone.sh is missing or not executable",
        ),
    ],
)
def test_start_is_refused_with_the_cause(tmp_path, content, arguments, cause):
    (tmp_path / "sentinel.conf").write_text(content)
    command = [*server_command("russet"), *arguments, "--port", "0", "--unixsocket", "socket"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert cause in ended.stderr


@pytest.mark.parametrize("kind", ["redis", "russet"])
def test_a_file_from_a_template_is_read_as_redis_reads_it(start_sentinel, start_server, kind):
    master = start_server("redis")
    sentinel = start_sentinel(
        kind,
        f"sentinel monitor shop 127.0.0.1 0{master.port} +2",
        'sentinel down-after-milliseconds shop "05000\\r"',
        *(f'sentinel {name} ""' for name in ("announce-port", "announce-ip", "current-epoch")),
        *(f'sentinel {name} shop ""' for name in ("parallel-syncs", "auth-pass", "config-epoch")),
        'sentinel rename-command shop CONFIG ""',
    )
    if kind == "russet":  # Redis cannot read what it saves of an empty password.
        sentinel.kill()
        sentinel.start()
    names = ("port", "quorum", "down-after-milliseconds", "config-epoch", "parallel-syncs")
    assert [int(sentinel.master()[name]) for name in names] == [master.port, 2, 5000, 0, 0]


@pytest.mark.parametrize("line", ["replicaof 127.0.0.1 {}", "cluster-enabled yes"])
def test_a_line_that_is_meant_for_a_data_server_is_passed_over(start_sentinel, shared_redis, line):
    sentinel = start_sentinel("russet", line.format(shared_redis.port))
    assert sentinel("MASTERS") == []
    assert f"{line.split()[0]} has no effect" in sentinel.log()


def test_saved_master_wins_over_an_included_one_and_comments_stay(tmp_path, start_server):
    first, second = start_server("redis"), start_server("redis")
    (tmp_path / "seed.conf").write_text(f"sentinel monitor shop 127.0.0.1 {first.port} 2\n")
    sentinel = SentinelProcess("russet", tmp_path / "s", "# Mine", f"include {tmp_path}/seed.conf")
    sentinel.file.write_bytes(b"\xef\xbb\xbf" + sentinel.file.read_bytes().replace(b"\n", b"\r\n"))
    with sentinel:
        hello = f"127.0.0.1,{first.port},{A},1,shop,127.0.0.1,{second.port},1"
        with sentinel.client() as client:
            assert client("PUBLISH", "__sentinel__:hello", hello) == 1
        sentinel.kill()
        assert sentinel.start().master_port() == second.port
    assert b"# Mine\r\n" in sentinel.file.read_bytes()


def test_each_line_is_saved_where_it_stands(start_sentinel, shared_redis):
    lines = [
        "# Patience",
        "sentinel down-after-milliseconds shop 30000",
        f"sentinel monitor shop 127.0.0.1 {shared_redis.port} 2",
        "# The other one",
        f"sentinel monitor till 127.0.0.1 {shared_redis.port} 2",
        "sentinel down-after-milliseconds till 5000",
    ]
    sentinel = start_sentinel("russet", *lines)
    sentinel("SET", "till", "down-after-milliseconds", 7000)
    lines[-1] = lines[-1].replace("5000", "7000")
    assert sentinel.file.read_text().splitlines()[2:8] == lines
