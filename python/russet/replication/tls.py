"""TLS for the connections that a server opens to other servers."""

import ssl

from russet.configuration.reading import located
from russet.declare.settings import ConfigError, Settings
from russet.features.network import settings as network
from russet.features.network.tls_policy import new_context


def client_context(settings: Settings) -> ssl.SSLContext:
    """As in Redis, a peer's certificate must be signed by an authority, but may have any name."""
    context = new_context(ssl.PROTOCOL_TLS_CLIENT, settings)
    context.check_hostname = False
    authorities = located(settings, network.TLS_CA_FILE)
    directory = located(settings, network.TLS_CA_DIRECTORY)
    if not (authorities or directory):
        raise ConfigError("TLS to another server needs tls-ca-cert-file or tls-ca-cert-dir")
    certificate, key, password = (
        (network.TLS_CLIENT_CERT_FILE, network.TLS_CLIENT_KEY_FILE, network.TLS_CLIENT_KEY_PASSWORD)
        if settings[network.TLS_CLIENT_CERT_FILE]
        else (network.TLS_CERT_FILE, network.TLS_KEY_FILE, network.TLS_KEY_PASSWORD)
    )
    subject = str(authorities or directory)
    try:
        context.load_verify_locations(authorities, directory)
        if path := located(settings, certificate):
            subject = f"{path} with its key"
            context.load_cert_chain(path, located(settings, key), lambda: settings[password])
    except OSError as error:
        raise ConfigError(f"TLS cannot use {subject}: {error.strerror or error}") from None
    return context
