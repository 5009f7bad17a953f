"""The server or the embedded store that a subcommand talks to, named by redis-cli's flags."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from redis.connection import SSLConnection, parse_url

import russet
from russet.cli.access import add_access_options, client_options

Target = dict[str, Any]
"""The keywords for `redis.Redis`."""


def add_target_options(parser: argparse.ArgumentParser) -> None:
    """The parser must have been made with `add_help=False`, since -h names the host."""
    parser.add_argument("--help", action="help", help="show this message")
    group = parser.add_argument_group("where to connect")
    group.add_argument("-h", dest="host", default="127.0.0.1", help="default: %(default)s")
    group.add_argument("-p", dest="port", type=port, default=6379, help="default: %(default)s")
    places = group.add_mutually_exclusive_group()
    places.add_argument("-s", dest="socket", help="a Unix socket, or an embedded store's directory")
    places.add_argument("--store", type=Path, metavar="DIR", help="an embedded store's directory")
    places.add_argument("-u", dest="url", type=_url, help="redis://user:password@host:port/db")
    group.add_argument("-n", dest="db", type=int, help="the database")
    group.add_argument("-t", dest="timeout", type=seconds, help="seconds to wait for a connection")
    add_access_options(parser)


@contextlib.contextmanager
def opened_target(options: argparse.Namespace) -> Iterator[Target]:
    """A store that no application has open is served by this process meanwhile."""
    target: Target = {"host": options.host, "port": options.port, "db": 0}
    target |= {
        "unix_socket_path": options.socket,
        "socket_connect_timeout": options.timeout or None,
    }
    target |= options.url or {}
    target |= {name: value for name, value in client_options(options).items() if value}
    if options.db is not None:
        target["db"] = options.db
    directory = options.store
    if options.socket and Path(options.socket).is_dir():
        directory = Path(options.socket)
    if directory is None:
        yield target
        return
    if not any((directory / name).exists() for name in (".russet", "appendonlydir", "dump.rdb")):
        raise FileNotFoundError(f"there is no store in {directory}")
    with russet.Store._opened(directory, {}, is_visit=True) as store:
        yield target | {"unix_socket_path": store.socket_path}


def describe(target: Target) -> str:
    return str(target["unix_socket_path"] or f"{target['host']}:{target['port']}")


def port(word: str) -> int:
    if not 0 < (number := int(word)) < 2**16:
        raise ValueError(word)
    return number


def seconds(word: str) -> float:
    if not 0 <= (number := float(word)) < 2**31:
        raise ValueError(word)
    return number


def _url(url: str) -> Target:
    try:
        parts = parse_url(url.replace("valkey", "redis", url.startswith("valkey")))  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    found = {
        name: parts[name]
        for name in ("host", "port", "db", "username", "password")
        if name in parts
    }
    uses_tls = parts.get("connection_class") is SSLConnection
    return found | {"unix_socket_path": parts.get("path"), "ssl": uses_tls}
