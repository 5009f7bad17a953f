import socket
import ssl

import pytest
import trustme

from russet.engine.settings import ConfigError
from tests.support.servers import free_port
from tests.support.wire import OK, Error, SocketClient, rest_of


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def files(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "a.pem"
    )
    names = {"tls_cert_file": "a.pem", "tls_key_file": "a.pem", "tls_ca_cert_file": "ca.pem"}
    return {"dir": tmp_path, "tls_port": free_port(), **names}


class TlsClient(SocketClient):
    def __init__(self, files, trusted, signer=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trusted.configure_trust(context)
        if signer:
            signer.issue_cert("client", common_name="app").configure_cert(context)
        with socket.create_connection(("127.0.0.1", files["tls_port"]), 30) as plain:
            self.socket = context.wrap_socket(
                plain, server_hostname="localhost", suppress_ragged_eofs=False
            )
        self.stream = self.socket.makefile("rb")


def test_large_values_and_pipelines_pass_and_the_session_ends_in_order(serve, files, authority):
    serve(**files)
    value = bytes(range(256)) * 20_000
    with TlsClient(files, authority, authority) as client:
        assert client.pipeline([("SET", "k", value), *[("GET", "k")] * 3]) == [OK, *[value] * 3]
        client.write(b"PING\r\n" * 5000 + b"QUIT\r\n")
        assert rest_of(client) == b"+PONG\r\n" * 5000 + b"+OK\r\n"


@pytest.mark.parametrize(
    ("policy", "admitted"), [("yes", "own"), ("optional", "own none"), ("no", "own none other")]
)
def test_client_certificates_are_checked(serve, files, authority, policy, admitted):
    serve(**files, tls_auth_clients=policy)
    for name, signer in {"own": authority, "none": None, "other": trustme.CA()}.items():
        try:
            with TlsClient(files, authority, signer) as client:
                reply = client("PING")
        except (ssl.SSLError, ConnectionError):
            reply = None
        assert (reply == "PONG") == (name in admitted)


@pytest.mark.parametrize(
    ("field", "rules", "is_signed_in"),
    [
        ("CN", "app on", True),
        ("CN", "app off", False),
        ("CN", "x on", False),
        ("off", "app on", False),
    ],
)
def test_a_certificate_can_name_its_user(serve, files, authority, field, rules, is_signed_in):
    admin = serve(**files, tls_auth_clients_user=field).client()
    admin("ACL", "SETUSER", *rules.split(), "+acl")
    admin("CONFIG", "SET", "requirepass", "secret")
    with TlsClient(files, authority, authority) as client:
        reply = client("ACL", "WHOAMI")
    assert reply == (b"app" if is_signed_in else Error("NOAUTH Authentication required."))


def test_plain_text_on_the_tls_port_runs_nothing(serve, files):
    server = serve(**files)
    with SocketClient(files["tls_port"]) as client:
        client.send("SET", "k", "v")
        assert b"OK" not in rest_of(client)
    assert server.client()("EXISTS", "k") == 0


def test_the_versions_can_be_limited(serve, files, authority):
    serve(**files, tls_protocols="TLSv1.2")
    with TlsClient(files, authority, authority) as client:
        assert (client("PING"), client.socket.version()) == ("PONG", "TLSv1.2")


def test_a_certificate_is_renewed_by_setting_it_again(serve, files, authority):
    admin, renewer = serve(**files).client(), trustme.CA()
    renewer.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(
        files["dir"] / "a.pem"
    )
    assert admin("CONFIG", "SET", "tls-cert-file", "a.pem") == OK
    assert "Unable to update TLS" in admin("CONFIG", "SET", "tls-cert-file", "missing.pem").text
    with TlsClient(files, renewer, authority) as client:
        assert client("PING") == "PONG"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tls_key_file": ""}, "needs tls-cert-file and tls-key-file"),
        ({"tls_ca_cert_file": ""}, "needs tls-ca-cert-file"),
        ({"tls_ca_cert_file": "gone.pem"}, "gone.pem: No such file"),
        ({"tls_ciphers": "nonsense"}, "the ciphers 'nonsense'"),
    ],
)
def test_a_bad_set_up_is_named(serve, files, change, message):
    with pytest.raises(ConfigError, match=message):
        serve(**files | change)
