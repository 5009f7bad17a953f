"""The versions and ciphers of TLS, for connections in either direction."""

import ssl

from russet.declare.settings import ConfigError, Settings
from russet.features.network import settings as network

_VERSIONS = {
    "tlsv1": ssl.TLSVersion.TLSv1,
    "tlsv1.1": ssl.TLSVersion.TLSv1_1,
    "tlsv1.2": ssl.TLSVersion.TLSv1_2,
    "tlsv1.3": ssl.TLSVersion.TLSv1_3,
}
_USUAL_CIPHERS = "DEFAULT"
"""OpenSSL's own list, which Redis leaves in place and Python narrows."""


def new_context(protocol: ssl._SSLMethod, settings: Settings) -> ssl.SSLContext:
    """As in Redis, these settings are checked only when TLS is used."""
    context = ssl.SSLContext(protocol)
    if names := settings[network.TLS_PROTOCOLS].lower().split():
        if not _VERSIONS.keys() >= set(names):
            raise ConfigError("tls-protocols: the versions are TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3")
        versions = [_VERSIONS[name] for name in names]
        context.minimum_version, context.maximum_version = min(versions), max(versions)
    ciphers = settings[network.TLS_CIPHERS] or _USUAL_CIPHERS
    try:
        context.set_ciphers(ciphers)
    except (ssl.SSLError, ValueError):
        raise ConfigError(f"TLS cannot use the ciphers {ciphers!r}: none is known") from None
    _check_suites(context, settings[network.TLS_SUITES])
    return context


def _check_suites(context: ssl.SSLContext, wanted: str) -> None:
    """`ssl` cannot turn off a suite of TLS 1.3, and a ban must not be ignored."""
    offered = {each["name"] for each in context.get_ciphers() if each["protocol"] == "TLSv1.3"}
    banned = offered.difference(map(str.strip, wanted.split(":")))
    if wanted and banned and context.maximum_version not in list(_VERSIONS.values())[:-1]:
        raise ConfigError(f"tls-ciphersuites: russet cannot turn off {', '.join(sorted(banned))}")
