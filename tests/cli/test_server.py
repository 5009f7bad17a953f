import os
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.servers import ServerProcess, free_port, server_command
from tests.support.waiting import eventually
from tests.support.wire import OK, SocketClient, info_fields, rest_of


def run(directory, *arguments):
    command = [*server_command("russet"), *map(str, arguments)]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=60)


def test_the_version_is_in_the_form_that_tools_look_for(tmp_path):
    assert " v=8.8.0 " in run(tmp_path, "--version").stdout


@pytest.mark.parametrize("daemonize", ["no", "yes"])
def test_a_port_in_use_is_one_line_and_a_failure(tmp_path, daemonize):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run(tmp_path, "--port", port, "--daemonize", daemonize)
    message = f"russet-server: cannot listen on 127.0.0.1:{port}: Address already in use\n"
    assert (result.returncode, result.stdout, result.stderr) == (1, "", message)


def test_a_bad_flag_is_one_line_and_a_failure(tmp_path):
    result = run(tmp_path, "--prot", 0)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "did you mean 'port'?" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_shuts_down_cleanly(start_server, number):
    server = start_server(pidfile="pid", unixsocket="s", io_threads=4)
    assert (server.directory / "pid").read_text() == f"{server.process.pid}\n"
    server.process.send_signal(number)
    assert server.process.wait(60) == 0
    assert not list(server.directory.iterdir())
    assert server.log().count("io-threads") == 1
    assert "Traceback" not in server.log()


def test_shutdown_sends_earlier_replies_and_runs_nothing_more(start_server):
    server = start_server()
    with server.client() as client:
        client.write(b"PING\r\nSHUTDOWN NOSAVE\r\nPING\r\n")
        assert rest_of(client) == b"+PONG\r\n"
    assert server.process.wait(60) == 0


def test_a_daemon_is_ready_when_its_parent_ends(tmp_path):
    port = free_port()
    flags = ("--daemonize", "yes", "--pidfile", "pid", "--logfile", "log", "--save", "")
    assert run(tmp_path, "--port", port, *flags).returncode == 0
    daemon = psutil.Process(int((tmp_path / "pid").read_text()))
    try:
        with SocketClient(port) as client:
            assert info_fields(client)["process_id"] == str(daemon.pid)
        assert "Ready to accept connections" in (tmp_path / "log").read_text()
    finally:
        daemon.terminate()
    eventually(lambda: not (tmp_path / "pid").exists())


def test_systemd_is_told_of_the_start_and_the_stop(tmp_path):
    server = ServerProcess("russet", tmp_path / "data", supervised="systemd", daemonize="yes")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "n"))
        manager.settimeout(60)
        try:
            server.launch(env={**os.environ, "NOTIFY_SOCKET": str(tmp_path / "n")})
            assert b"READY=1\n" in manager.recv(100)
            assert server.stop() == 0
            assert manager.recv(100) == b"STOPPING=1\n"
        finally:
            server.kill()


def test_maxclients_is_fitted_to_the_descriptor_limit(tmp_path):
    server = ServerProcess("russet", tmp_path / "data")
    try:
        server.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 132)))
        with server.client() as client:
            assert client("CONFIG", "GET", "maxclients") == [b"maxclients", b"100"]
            assert client("CONFIG", "SET", "maxclients", 101).text.endswith("try with 100")
            assert client("CONFIG", "SET", "maxclients", 50) == OK
    finally:
        server.kill()


def test_a_link_named_redis_sentinel_starts_a_sentinel(tmp_path):
    (link := tmp_path / "redis-sentinel").symlink_to(Path(sys.executable).parent / "russet-server")
    (file := tmp_path / "sentinel.conf").write_text("")
    server = ServerProcess("russet", tmp_path / "data", file)
    server.program = [link]
    with server, server.client() as client:
        assert client("ROLE") == [b"sentinel", []]


def test_with_an_empty_dbfilename_no_snapshot_is_read_or_written(start_server):
    server = start_server(dbfilename="", appendonly="yes")
    with server.client() as client:
        assert client("SET", "k", 1) == OK
        assert "dbfilename is empty" in client("SAVE").text
    assert server.stop() == 0
    assert [path.name for path in server.directory.iterdir()] == ["appendonlydir"]
    with server.start().client() as client:
        assert client("GET", "k") == b"1"
