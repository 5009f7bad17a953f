"""What `make dist` builds works from outside the checkout. `make check-dist` runs this."""

import os
import signal
import socket
import ssl
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest
import redis
import trustme

import russet
from tests.support.servers import ServerProcess, free_port
from tests.support.waiting import eventually
from tests.support.wire import SocketClient

pytestmark = pytest.mark.timeout(3600)

ROOT = Path(__file__).parents[2]
BINARY = ROOT / "dist" / "russet-server"
EMBEDDED = """
import importlib.resources, russet
package = importlib.resources.files("russet")
assert (package / "py.typed").is_file() and (package / "_core/__init__.pyi").is_file()
print(russet.Redis("data").incr("n"))
"""


class Installed(ServerProcess):
    """It runs with no PATH, and so finds no Python."""

    def __init__(self, program, directory, *arguments, environment=(), **settings):
        super().__init__("russet", directory, *arguments, **settings)
        self.program = [str(program)]
        self.environment = {"HOME": str(directory.parent), "PATH": "", **dict(environment)}

    def launch(self, **popen):
        return super().launch(env=self.environment, **popen)


def output(*command, cwd):
    return subprocess.check_output(command, cwd=cwd, text=True, env={"HOME": str(cwd), "PATH": ""})


def serve_write_restart_read(program, place):
    assert russet.__version__ in output(program, "--version", cwd=place)
    server = Installed(program, place / "served", appendonly="yes")
    for expected in (1, 2):
        with server, server.client() as client:
            assert client("EVAL", "return redis.call('incr', cjson.decode('\"n\"'))", 0) == expected
    with server:
        assert server.stop() == 0


@pytest.mark.parametrize("source", ["wheel", "archive", "git"])
def test_the_package_installs_and_works(tmp_path, source):
    pattern = {"wheel": "*.whl", "archive": "*.tar.gz"}.get(source)
    target = next(BINARY.parent.glob(pattern)) if pattern else f"git+{ROOT.as_uri()}"
    programs = tmp_path / "venv" / "bin"
    environment = {name: value for name, value in os.environ.items() if name != "PYO3_PYTHON"}
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    subprocess.run([programs / "pip", "install", "--quiet", target], check=True, env=environment)
    serve_write_restart_read(programs / "russet-server", tmp_path)
    assert russet.__version__ in output(programs / "russet", "--version", cwd=tmp_path)
    for expected in "1\n", "2\n":
        assert output(programs / "python", "-c", EMBEDDED, cwd=tmp_path) == expected


def test_the_binary_works(tmp_path):
    serve_write_restart_read(BINARY, tmp_path)


def test_the_binary_is_the_server_and_loads_no_other_python(tmp_path):
    with Installed(BINARY, tmp_path / "data") as server:
        assert redis.Redis("127.0.0.1", server.port).info()["process_id"] == server.process.pid
        mapped = [each.path for each in psutil.Process(server.process.pid).memory_maps()]
        assert all(path.startswith(str(tmp_path)) for path in mapped if "python" in path)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0


def test_binaries_unpack_side_by_side(tmp_path):
    environment = {"HOME": str(tmp_path)}
    starts = [subprocess.Popen([BINARY, "--version"], env=environment) for _ in range(4)]
    assert [start.wait(120) for start in starts] == [0] * 4


def test_the_binary_explains_a_cache_that_it_cannot_write():
    run = subprocess.run([BINARY], env={"HOME": os.devnull}, capture_output=True, text=True)
    assert (run.returncode, "XDG_CACHE_HOME" in run.stderr) == (1, True)


def test_the_binary_daemonizes_and_loads_more_code_later(tmp_path):
    pid_file, metrics = tmp_path / "russet.pid", free_port()
    server = Installed(BINARY, tmp_path / "data", daemonize="yes", pidfile=pid_file)
    assert server.launch().process.wait(60) == 0
    try:
        with server.client() as client:
            client("CONFIG", "SET", "metrics-port", metrics)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"redis_up 1" in opener.open(f"http://127.0.0.1:{metrics}/metrics").read()
    finally:
        os.kill(int(pid_file.read_text()), signal.SIGTERM)
    eventually(lambda: not pid_file.exists())


def test_the_binary_tells_systemd_that_it_is_ready(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address := str(tmp_path / "notify"))
        manager.settimeout(60)
        environment = {"NOTIFY_SOCKET": address}
        with Installed(BINARY, tmp_path / "data", environment=environment, supervised="systemd"):
            assert b"READY=1" in manager.recv(1000)


def test_the_binary_speaks_tls(tmp_path):
    authority, pem, port = trustme.CA(), tmp_path / "server.pem", free_port()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    files = {"tls_cert_file": pem, "tls_key_file": pem, "tls_auth_clients": "no"}
    trust = {"ssl_ca_data": authority.cert_pem.bytes().decode(), "ssl_cert_reqs": ssl.CERT_REQUIRED}
    with Installed(BINARY, tmp_path / "data", tls_port=port, **files):
        assert redis.Redis("127.0.0.1", port, ssl=True, **trust).ping()


def test_the_binary_is_a_sentinel_through_a_link(tmp_path):
    with Installed(BINARY, tmp_path / "master") as master:
        (file := tmp_path / "sentinel.conf").write_text(
            f"sentinel monitor main 127.0.0.1 {master.port} 1\n"
        )
        (link := tmp_path / "redis-sentinel").symlink_to(BINARY)
        with Installed(link, tmp_path / "sentinel", file) as sentinel:
            watched = redis.Sentinel([("127.0.0.1", sentinel.port)])
            assert watched.master_for("main").set("k", 1)


def test_binaries_form_a_cluster(tmp_path):
    with (
        Installed(BINARY, tmp_path / "a", cluster_enabled="yes") as first,
        Installed(BINARY, tmp_path / "b", cluster_enabled="yes") as second,
        SocketClient(first.port) as a,
        SocketClient(second.port) as b,
    ):
        a("CLUSTER", "ADDSLOTSRANGE", 0, 8191), b("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
        a("CLUSTER", "MEET", "127.0.0.1", second.port)
        eventually(lambda: all(b"cluster_state:ok" in node("CLUSTER", "INFO") for node in (a, b)))
        with russet.connect(f"redis://127.0.0.1:{first.port}") as cluster:
            assert [cluster.incr(key) for key in "abc"] == [1, 1, 1]
