import errno
import stat

import psutil
import pytest
import redis

from russet.declare.settings import ConfigError
from russet.kernel.unpatched import socket
from tests.support.servers import free_port
from tests.support.wire import OK, SocketClient, rest_of


def pings(**where):
    with redis.Redis(**where) as client:
        return client.ping()


def test_a_closed_server_leaves_no_descriptor_and_no_socket_file(serve, tmp_path):
    before = psutil.Process().num_fds()
    server = serve(unixsocket="s", dir=tmp_path)
    assert server.client()("PING") == "PONG"
    server.close()
    assert psutil.Process().num_fds() <= before
    assert not (tmp_path / "s").exists()


def test_a_server_can_start_again(server):
    assert server.client()("SET", "k", "v") == OK
    server.on_loop(server.server.close)
    server.start()
    assert server.client()("GET", "k") == b"v"


def test_a_unix_socket_gets_its_mode(serve, tmp_path):
    serve(unixsocket=tmp_path / "s", unixsocketperm=640)
    assert pings(unix_socket_path=str(tmp_path / "s"))
    assert stat.S_IMODE((tmp_path / "s").stat().st_mode) == 0o640


def test_only_a_stale_socket_is_replaced(server, serve, tmp_path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(tmp_path / "s"))
    server.server.listen_unix(tmp_path / "s")
    (tmp_path / "file").write_text("precious")
    for name in ("s", "file"):
        with pytest.raises(ConfigError, match="Address already in use"):
            serve().server.listen_unix(tmp_path / name)
    assert pings(unix_socket_path=str(tmp_path / "s"))
    assert (tmp_path / "file").read_text() == "precious"


def test_an_ipv6_address_is_passed_over_on_a_kernel_without_ipv6(serve, monkeypatch):
    def create_server(address, *, family=socket.AF_INET, real=socket.create_server, **options):
        if family == socket.AF_INET6:
            raise OSError(errno.EAFNOSUPPORT, "Address family not supported by protocol")
        return real(address, **options)

    monkeypatch.setattr(socket, "create_server", create_server)
    serve(bind="127.0.0.1 ::1", port=(port := free_port()))
    assert pings(host="127.0.0.1", port=port)


def test_ipv6_clients_are_served(server):
    try:
        port = server.server.listen_tcp(0, "::1")
    except ConfigError:
        pytest.skip("this host has no IPv6 loopback")
    with redis.Redis("::1", port) as client:
        assert client.client_info()["laddr"] == f"[::1]:{port}"


def test_an_optional_address_may_be_missing(serve, monkeypatch):
    create_server = socket.create_server

    def without_ipv6(address, **options):
        if ":" in address[0]:
            raise OSError(99 if psutil.LINUX else 49, "missing")
        return create_server(address, **options)

    monkeypatch.setattr(socket, "create_server", without_ipv6)
    serve(bind="127.0.0.1 -::1", port=(port := free_port()))
    assert pings(host="127.0.0.1", port=port)
    with pytest.raises(ConfigError, match=r"cannot listen on \[::1\]"):
        serve(bind="127.0.0.1 ::1", port=free_port())


def test_the_port_can_be_changed_while_running(serve):
    old = free_port()
    client, new = serve(port=old).client(), free_port()
    assert client("CONFIG", "SET", "port", new) == OK
    assert pings(host="127.0.0.1", port=new)
    socket.create_server(("127.0.0.1", old)).close()


def test_a_port_that_is_taken_leaves_everything_as_it_was(serve):
    client = serve(port=(port := free_port())).client()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = client("CONFIG", "SET", "hz", 50, "port", taken.getsockname()[1])
    assert error.text.endswith(
        "argument 'port') - Unable to listen on this port. Check server logs."
    )
    assert client("CONFIG", "GET", "hz") == [b"hz", b"10"]
    with SocketClient(port) as other:
        assert other("PING") == "PONG"


def test_addresses_can_be_changed_while_running(serve):
    client = serve(port=(port := free_port())).client()
    assert client("CONFIG", "SET", "bind", "") == OK
    socket.create_server(("127.0.0.1", port)).close()
    assert client("CONFIG", "SET", "bind", "localhost") == OK
    assert pings(host="127.0.0.1", port=port)


@pytest.mark.parametrize("way_out", [("protected-mode", "no"), ("requirepass", "secret")])
def test_protected_mode_refuses_other_hosts(server, monkeypatch, way_out):
    admin = server.client()
    assert admin("PING") == "PONG"
    monkeypatch.setattr("russet.server.server.is_local", lambda address: False)
    assert rest_of(server.client()).startswith(b"-DENIED Redis is running in protected mode")
    assert admin("CONFIG", "SET", *way_out) == OK
    assert server.client()("RESET") == "RESET"
