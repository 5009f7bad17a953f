import socket
import ssl
from contextlib import suppress

import pytest
import trustme

from russet.declare.settings import ConfigError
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


def ciphers_accepted_at(port):
    def accepts(name):
        context.set_ciphers(name)
        with socket.create_connection(("127.0.0.1", port), 30) as plain, suppress(OSError):
            context.wrap_socket(plain).close()
            return True
        return False

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("ALL:eNULL:!PSK:!SRP")
    names = [each["name"] for each in context.get_ciphers() if each["protocol"] != "TLSv1.3"]
    return set(filter(accepts, names))


@pytest.mark.parametrize("key_type", trustme.KeyType)
@pytest.mark.parametrize("ciphers", [None, "DHE+AESGCM:ECDHE+CHACHA20"])
def test_tls_1_2_takes_the_ciphers_that_redis_takes(
    serve, start_server, files, authority, key_type, ciphers
):
    certificate = authority.issue_cert("localhost", key_type=key_type)
    certificate.private_key_and_cert_chain_pem.write_to_path(files["dir"] / "a.pem")
    ours = files | {"tls_auth_clients": "no"} | ({"tls_ciphers": ciphers} if ciphers else {})
    serve(**ours)
    start_server("redis", **ours | {"tls_port": (port := free_port())})
    assert ciphers_accepted_at(files["tls_port"]) == ciphers_accepted_at(port) != set()


def test_the_usual_suites_of_tls_1_3_may_be_spelt_out(serve, files, authority):
    suites = "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
    serve(**files, tls_ciphersuites=suites)
    with TlsClient(files, authority, authority) as client:
        assert (client("PING"), client.socket.version()) == ("PONG", "TLSv1.3")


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
        ({"tls_protocols": "SSLv3"}, "the versions are TLSv1, "),
        ({"tls_ciphersuites": "TLS_AES_256_GCM_SHA384"}, "cannot turn off TLS_AES_128_GCM_SHA256"),
    ],
)
def test_a_bad_set_up_is_named(serve, files, change, message):
    with pytest.raises(ConfigError, match=message):
        serve(**files | change)
