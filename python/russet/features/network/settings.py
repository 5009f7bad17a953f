"""Where a server listens. Replication and the cluster read these too; the server follows them."""

from russet.declare.setting_types import Boolean, Choice, Integer, Octal, Text, Words
from russet.declare.settings import Setting

_MOST_ADDRESSES = 16


def show_address(address: tuple[str, int]) -> str:
    host, port = address[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class _Addresses(Words):
    def parse(self, text: str) -> tuple[str, ...]:
        if len(addresses := super().parse(text)) > _MOST_ADDRESSES:
            raise ValueError("Too many bind addresses specified.")
        return addresses


PORT = Setting("port", Integer(0, 65535), 6379, "The TCP port; 0 for none.")
METRICS_PORT = Setting(
    "metrics-port", Integer(0, 65535), 0, "The port of Prometheus's `/metrics`; 0 for none."
)
BIND = Setting(
    "bind",
    _Addresses(),
    ("127.0.0.1", "-::1"),
    "The addresses to listen on. One that starts with `-` may be missing from the host.",
)
BIND_SOURCE_ADDRESS = Setting(
    "bind-source-addr", Text(), "", "The address from which other servers are connected to."
)
SOCKET_MARK = Setting(
    "socket-mark-id",
    Integer(0, 2**32 - 1),
    0,
    "On Linux, the mark of the packets that clients are sent; 0 is none. It needs CAP_NET_ADMIN.",
    immutable=True,
)
TCP_BACKLOG = Setting(
    "tcp-backlog",
    Integer(0, 2**31 - 1),
    511,
    "How many connections may wait to be accepted.",
    immutable=True,
)
TCP_KEEPALIVE = Setting(
    "tcp-keepalive",
    Integer(0, 2**31 - 1),
    300,
    "Seconds of silence before the kernel probes a client; 0 for never.",
)
UNIX_SOCKET = Setting("unixsocket", Text(), "", "The path of a Unix socket.", immutable=True)
UNIX_SOCKET_MODE = Setting(
    "unixsocketperm", Octal(0, 0o777), 0, "The Unix socket's mode; 0 leaves it.", immutable=True
)
UNIX_SOCKET_GROUP = Setting(
    "unixsocketgroup", Text(), "", "The Unix socket's group.", immutable=True, hidden=True
)
MAX_CLIENTS = Setting("maxclients", Integer(1, 2**32 - 1), 10000, "The most clients at once.")
TIMEOUT = Setting(
    "timeout",
    Integer(0, 2**31 - 1),
    0,
    "Seconds after which an idle client is closed; 0 for never.",
)
PROTECTED_MODE = Setting(
    "protected-mode", Boolean(), True, "Refuse other hosts while no password is needed."
)

TLS_PORT = Setting("tls-port", Integer(0, 65535), 0, "The TLS port; 0 for none.")
TLS_CERT_FILE = Setting("tls-cert-file", Text(), "", "The server's certificate.", reloads=True)
TLS_KEY_FILE = Setting("tls-key-file", Text(), "", "The certificate's key.", reloads=True)
TLS_KEY_PASSWORD = Setting("tls-key-file-pass", Text(), "", "The key's password.", secret=True)
TLS_CLIENT_CERT_FILE = Setting(
    "tls-client-cert-file", Text(), "", "Another certificate, for connecting to other servers."
)
TLS_CLIENT_KEY_FILE = Setting("tls-client-key-file", Text(), "", "That certificate's key.")
TLS_CLIENT_KEY_PASSWORD = Setting(
    "tls-client-key-file-pass", Text(), "", "That key's password.", secret=True
)
TLS_CA_FILE = Setting(
    "tls-ca-cert-file", Text(), "", "The authorities that sign peers' certificates.", reloads=True
)
TLS_CA_DIRECTORY = Setting(
    "tls-ca-cert-dir", Text(), "", "A hashed directory of such authorities.", reloads=True
)
TLS_DH_FILE = Setting("tls-dh-params-file", Text(), "", "Diffie-Hellman parameters.", reloads=True)
TLS_AUTH_CLIENTS = Setting(
    "tls-auth-clients", Choice("no", "yes", "optional"), "yes", "Whether clients need certificates."
)
TLS_USER_FIELD = Setting(
    "tls-auth-clients-user",
    Choice("off", "cn"),
    "off",
    "With `cn`, a client is signed in as the user that its certificate's common name names.",
)
TLS_PROTOCOLS = Setting("tls-protocols", Text(), "", "The versions; 1.2 and 1.3 if empty.")
TLS_CIPHERS = Setting("tls-ciphers", Text(), "", "The ciphers for TLS 1.2, in OpenSSL's notation.")
TLS_SUITES = Setting(
    "tls-ciphersuites", Text(), "", "The suites for TLS 1.3, which must include OpenSSL's defaults."
)
TLS_PREFER_SERVER_CIPHERS = Setting(
    "tls-prefer-server-ciphers", Boolean(), False, "Choose a cipher by the server's order."
)
TLS_SESSION_CACHING = Setting(
    "tls-session-caching", Boolean(), True, "Give clients tickets to resume sessions with."
)
TLS_CONTEXT_SETTINGS = (
    *(TLS_CERT_FILE, TLS_KEY_FILE, TLS_KEY_PASSWORD, TLS_DH_FILE),
    *(TLS_CA_FILE, TLS_CA_DIRECTORY, TLS_AUTH_CLIENTS),
    *(TLS_PROTOCOLS, TLS_CIPHERS, TLS_PREFER_SERVER_CIPHERS),
    *(TLS_SUITES, TLS_SESSION_CACHING),
)
