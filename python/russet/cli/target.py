"""The server or the embedded store that a subcommand talks to, named by redis-cli's flags."""

import argparse
import contextlib
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from redis.connection import SSLConnection, parse_url

import russet
from russet.cli.access import add_access_options, client_options
from russet.cli.layout_options import add_layout_options

Target = dict[str, Any]
"""The keywords for `redis.Redis`."""

_DEFAULTS: Target = {"host": "127.0.0.1", "port": 6379, "db": 0}
_DEFAULTS |= {"unix_socket_path": None, "socket_connect_timeout": None}
_SECONDS_TO_TAKE_SEAT = 1


def add_target_options(parser: argparse.ArgumentParser) -> None:
    """The parser must have been made with `add_help=False`, since -h names the host."""
    parser.add_argument("--help", action="help", help="show this message")
    group = parser.add_argument_group("where to connect")
    group.add_argument("-h", dest="host", default="127.0.0.1", help="default: %(default)s")
    group.add_argument("-p", dest="port", type=port, default=6379, help="default: %(default)s")
    places = group.add_mutually_exclusive_group()
    places.add_argument("-s", dest="socket", help="a Unix socket, or what --store takes")
    places.add_argument(
        "--store", type=Path, metavar="PATH", help="an embedded store's directory, or an RDB file"
    )
    places.add_argument("-u", dest="url", type=_url, help="redis://user:password@host:port/db")
    group.add_argument("-n", dest="db", type=int, help="the database")
    group.add_argument("-t", dest="timeout", type=seconds, help="seconds to wait for a connection")
    add_access_options(parser)
    add_layout_options(parser)


@contextlib.contextmanager
def opened_target(options: argparse.Namespace, *, only_reads: bool = False) -> Iterator[Target]:
    """A store that no application has open, or an RDB file, is served by this process meanwhile."""
    place: Target = {"host": options.host, "port": options.port}
    place |= {"unix_socket_path": options.socket, "socket_connect_timeout": options.timeout or None}
    target = server_target(place | (options.url or {}), options)
    if options.db is not None:
        target["db"] = options.db
    if (path := path_of(options)) is None:
        yield target
    elif path.is_file():
        from russet.cli.snapshot_view import view_snapshot  # It loads the whole engine.

        with view_snapshot(path) as store:
            yield target | {"unix_socket_path": store.socket_path, "password": None}
    elif only_reads:
        with read_store(path, options) as store:
            yield target | {"unix_socket_path": store.socket_path}
    else:
        from russet.cli.closed_directory import serve_directory
        from russet.store.occupancy import has_users

        with contextlib.ExitStack() as stack:
            if has_users(path):
                socket = stack.enter_context(visit_store(path)).socket_path
            else:
                socket = stack.enter_context(serve_directory(path, options))
            yield target | {"unix_socket_path": socket}


def path_of(options: argparse.Namespace) -> Path | None:
    """The directory or the RDB file that the flags name, if any."""
    if options.socket and (Path(options.socket).is_dir() or Path(options.socket).is_file()):
        return Path(options.socket)
    return Path(options.store) if options.store else None


@contextlib.contextmanager
def read_store(directory: Path, options: argparse.Namespace) -> Iterator["russet.Store"]:
    """The store itself if it is open, and otherwise a copy of its data."""
    from russet.cli.closed_directory import view_directory  # It loads the whole engine.
    from russet.store.occupancy import has_users

    with contextlib.ExitStack() as stack:
        store = None
        try:
            if not has_users(directory):
                store = stack.enter_context(view_directory(directory, options))
        except OSError:
            if not has_users(directory):  # An application may have opened it meanwhile.
                raise
        yield store or stack.enter_context(visit_store(directory))


def visit_store(directory: Path) -> contextlib.AbstractContextManager["russet.Store"]:
    """Join a store that has just been seen open, with the settings of those who have it."""
    from russet.persistence.layout import OWN_FILES, USERS_LOCK

    own_files, deadline = directory / OWN_FILES, time.monotonic() + _SECONDS_TO_TAKE_SEAT
    with (own_files / USERS_LOCK).open("rb") as presence:
        fcntl.flock(presence, fcntl.LOCK_SH)  # If the others leave now, their settings stay.
        # A first opener must get to load the data, since it alone knows how.
        while not (own_files / "handover").exists() and time.monotonic() < deadline:
            time.sleep(0.005)
        return russet.Store._opened(directory, {}, is_visit=True)


def server_target(place: Target, options: argparse.Namespace) -> Target:
    """A place, with the defaults for what it leaves out, and the options for logging in."""
    return _DEFAULTS | place | {name: v for name, v in client_options(options).items() if v}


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
        return url_target(url)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def url_target(url: str) -> Target:
    parts = parse_url(url.replace("valkey", "redis", url.startswith("valkey")))  # type: ignore[no-untyped-call]
    found = {
        name: parts[name]
        for name in ("host", "port", "db", "username", "password")
        if name in parts
    }
    uses_tls = parts.get("connection_class") is SSLConnection
    return found | {"unix_socket_path": parts.get("path"), "ssl": uses_tls}
