import contextlib
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest
import redis

import russet
from tests.support.servers import free_port, peer_program
from tests.support.waiting import eventually


def free_ports(count):
    """The first of several in a row."""
    for _ in range(100):
        first = free_port()
        with contextlib.suppress(OSError), contextlib.ExitStack() as sockets:
            for port in range(first, first + count):
                sockets.enter_context(socket.create_server(("127.0.0.1", port)))
                sockets.enter_context(socket.create_server(("127.0.0.1", port + 10000)))
            return first
    raise OSError("no free ports")


@pytest.fixture
def up(tmp_path):
    started = []

    def start(*arguments):
        command = [
            sys.executable,
            "-m",
            "russet.cli.main",
            "cluster",
            "up",
            "--dir",
            tmp_path / "c",
        ]
        command += map(str, arguments)
        started.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        )
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            for child in psutil.Process(process.pid).children():
                child.kill()
            process.kill()
        process.communicate()


def read_until(process, text):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if text in line:
            return "".join(lines)
    pytest.fail(f"it ended without {text!r}:\n{''.join(lines)}")


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def failure_of(process):
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 1
    return output


def test_cluster_is_started_supervised_stopped_and_kept(up):
    port, flags = free_ports(6), ["--", "--repl-diskless-sync-delay", 0]
    supervisor = up("--port", port, *flags)
    assert read_until(supervisor, "Ready").count("  replica of") == 3
    with russet.connect(f"redis://127.0.0.1:{port}") as cluster:
        cluster.mset_nonatomic({f"key{number}": number for number in range(30)})
    assert "another process is writing" in failure_of(up())

    os.kill(redis.Redis("127.0.0.1", port).info()["process_id"], signal.SIGKILL)
    read_until(supervisor, f"127.0.0.1:{port} ended with status -9")
    eventually(lambda: len(psutil.Process(supervisor.pid).children()) == 6)
    servers = psutil.Process(supervisor.pid).children()
    supervisor.send_signal(signal.SIGINT)
    assert supervisor.wait(120) == 0
    assert not any(server.is_running() for server in servers)

    assert "has --masters 3, not 4" in failure_of(up("--masters", 4))
    supervisor = up(*flags)
    read_until(supervisor, "Ready")
    with russet.connect(f"redis://127.0.0.1:{port}") as cluster:
        values = cluster.mget_nonatomic([f"key{number}" for number in range(30)])
    assert list(map(int, values)) == list(range(30))
    supervisor.terminate()
    assert supervisor.wait(120) == 0


@pytest.mark.parametrize("kind", ["russet", "redis", "valkey"])
def test_nodes_shut_down_cleanly_when_it_is_killed(up, tmp_path, kind):
    server = [] if kind == "russet" else ["--server", peer_program(f"{kind}-server")]
    supervisor = up("--port", port := free_ports(2), "--masters", 2, "--replicas", 0, *server)
    read_until(supervisor, "Ready")
    nodes = psutil.Process(supervisor.pid).children()
    try:
        assert len(nodes) == 2
        supervisor.kill()
        eventually(lambda: not any(map(is_alive, nodes)), 60)
    finally:
        for node in filter(is_alive, nodes):
            node.kill()
    assert "SIGTERM" in (tmp_path / "c" / str(port) / "server.log").read_text()


def test_server_that_has_the_port_is_left_alone(up, start_server):
    stranger = start_server("redis", cluster_enabled="yes")
    output = failure_of(up("--port", stranger.port, "--masters", 1, "--replicas", 0))
    assert "did not start" in output
    assert "in use" in output
    assert redis.Redis("127.0.0.1", stranger.port).cluster("INFO")["cluster_slots_assigned"] == "0"
