"""TLS over memory buffers, so that the poller reads and writes these sockets like any other."""

import logging
import ssl
from pathlib import Path
from typing import Any

from russet.configuration.reading import located
from russet.declare.replies import raw
from russet.declare.settings import ConfigError, Settings
from russet.features.acl.access import Access
from russet.features.network import settings as network
from russet.features.network.tls_policy import new_context
from russet.kernel.engine import Connection

log = logging.getLogger("russet")

_VERIFICATION = {"no": ssl.CERT_NONE, "optional": ssl.CERT_OPTIONAL, "yes": ssl.CERT_REQUIRED}
_RECORD_SIZE = 16384
_USUAL_DH_GROUP = Path(__file__).with_name("ffdhe3072.pem")
"""The DHE ciphers need a group, and `ssl` cannot have OpenSSL choose one. This is RFC 7919's, from
`openssl genpkey -genparam -algorithm DH -pkeyopt group:ffdhe3072`."""


def server_context(settings: Settings) -> ssl.SSLContext:
    context = new_context(ssl.PROTOCOL_TLS_SERVER, settings)
    context.verify_mode = _VERIFICATION[settings[network.TLS_AUTH_CLIENTS]]
    context.options |= ssl.OP_NO_RENEGOTIATION
    if not settings[network.TLS_PREFER_SERVER_CIPHERS]:
        context.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE
    if not settings[network.TLS_SESSION_CACHING]:
        context.options |= ssl.OP_NO_TICKET
        context.num_tickets = 0
    _load_files(context, settings)
    return context


def _load_files(context: ssl.SSLContext, settings: Settings) -> None:
    certificate, key, authorities, directory, parameters = (
        located(settings, setting)
        for setting in (
            *(network.TLS_CERT_FILE, network.TLS_KEY_FILE),
            *(network.TLS_CA_FILE, network.TLS_CA_DIRECTORY, network.TLS_DH_FILE),
        )
    )
    if not (certificate and key):
        raise ConfigError("TLS needs tls-cert-file and tls-key-file")
    if context.verify_mode != ssl.CERT_NONE and not (authorities or directory):
        raise ConfigError("TLS needs tls-ca-cert-file or tls-ca-cert-dir, or tls-auth-clients no")
    subject = f"{certificate} with the key {key}"
    try:
        # With no password at all, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(certificate, key, lambda: settings[network.TLS_KEY_PASSWORD])
        if authorities or directory:
            subject = str(authorities or directory)
            context.load_verify_locations(authorities, directory)
        subject = str(parameters or _USUAL_DH_GROUP)
        context.load_dh_params(subject)
    except OSError as error:
        raise ConfigError(f"TLS cannot use {subject}: {error.strerror or error}") from None


class Session:
    """One client's. The handshake happens as its first bytes are decrypted."""

    def __init__(self, context: ssl.SSLContext, connection: Connection) -> None:
        self._newcomer: Connection | None = connection
        """Until the handshake is over."""
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._stream = context.wrap_bio(self._incoming, self._outgoing, server_side=True)

    def decrypt(self, ciphertext: bytes) -> tuple[bytes, bool]:
        """The plaintext so far, and whether that is the end of it."""
        self._incoming.write(ciphertext)
        records, has_ended = [], True
        try:
            if self._newcomer:
                self._stream.do_handshake()
                self._identify(self._newcomer)
                self._newcomer = None
            while record := self._stream.read(_RECORD_SIZE):
                records.append(record)
        except ssl.SSLWantReadError:
            has_ended = False
        except ssl.SSLError as error:
            log.info("Closing a TLS connection: %s", error.reason or error)
        return b"".join(records), has_ended

    def _identify(self, connection: Connection) -> None:
        """The certificate is empty unless an authority that the server trusts has signed it."""
        if connection.engine.settings[network.TLS_USER_FIELD] == "cn":
            certificate: dict[str, Any] = self._stream.getpeercert() or {}
            subject = (pair for part in certificate.get("subject", ()) for pair in part)
            if name := next((value for field, value in subject if field == "commonName"), None):
                connection.engine.part(Access).sign_in_by_certificate(connection, raw(name))

    def encrypt(self, plaintext: bytes, is_last: bool) -> bytes:
        """What to send, which may be the handshake or an alert even with no plaintext."""
        try:
            if plaintext:
                self._stream.write(plaintext)
            if is_last:
                self._stream.unwrap()
        except ssl.SSLError:
            pass  # The session is broken, or the client has not answered the farewell: it is over.
        return self._outgoing.read()
