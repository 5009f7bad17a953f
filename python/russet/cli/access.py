"""The options with which a subcommand logs in to a server. They are named as redis-cli's are."""

import argparse
import os
from typing import Any


def add_access_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("access")
    group.add_argument("--user", help="an ACL user")
    group.add_argument(
        "-a", "--password", "--pass", help="safer in the variable REDISCLI_AUTH, which ps hides"
    )
    group.add_argument("--tls", action="store_true", help="connect with TLS")
    group.add_argument("--cacert", metavar="FILE", help="the certificates to trust")
    group.add_argument("--cert", metavar="FILE", help="this client's certificate")
    group.add_argument("--key", metavar="FILE", help="this client's private key")


def client_options(options: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `redis.Redis`."""
    keywords = {
        "username": options.user,
        "password": options.password or os.environ.get("REDISCLI_AUTH") or None,
    }
    if options.tls or options.cacert or options.cert:
        keywords |= {
            "ssl": True,
            "ssl_ca_certs": options.cacert,
            "ssl_certfile": options.cert,
            "ssl_keyfile": options.key,
        }
    return keywords
