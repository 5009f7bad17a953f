"""`russet backup`."""

import argparse
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from russet.cli.access import add_access_options
from russet.cli.display import as_safe
from russet.cli.endings import ending
from russet.cli.layout_options import add_layout_options
from russet.cli.progress import progress
from russet.cli.shell.download import STANDARD_OUTPUT, Identity, destination, download
from russet.cli.shell.session import Session
from russet.cli.target import Target, read_store, server_target, url_target
from russet.kernel.info import human_size
from russet.store.backups import back_up
from russet.store.targets import directory_of, is_url


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Write the data of one instant as an RDB file, while others write."
    parser.add_argument(
        "target",
        metavar="TARGET",
        help="a store's directory, a Unix socket, or a URL such as redis://host:6379",
    )
    parser.add_argument("file", metavar="FILE", help="the file to write, or - for standard output")
    parser.add_argument(
        "--shard", action="store_true", help="from a cluster's node, take that node's keys alone"
    )
    add_access_options(parser)
    add_layout_options(parser)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    with ending("backup"):
        if is_url(options.target):
            size = _from_server(url_target(options.target), options)
        elif Path(options.target).is_socket():
            size = _from_server({"unix_socket_path": options.target}, options)
        else:
            size = _from_store(_directory(options.target), options.file, options)
        if options.file != STANDARD_OUTPUT:
            print(f"Wrote {as_safe(options.file)} ({human_size(size)})")


def _directory(word: str) -> Path:
    try:
        directory = directory_of(word)
    except TypeError:
        raise ValueError(f"for a server, write redis://{word}") from None
    if directory is None:
        raise ValueError("a store in memory has no directory: give the value of its `url`")
    return directory


def _from_server(place: Target, options: argparse.Namespace) -> int:
    target = server_target(place, options) | {"db": 0}
    with closing(Session(target, protocol=2, follows_redirections=False)) as session:
        server = Identity.of(session)
        if server.is_cluster_node and not options.shard:
            raise ValueError(
                "this is a node of a cluster, and holds only its own shard: "
                "back up one node of each shard with --shard"
            )
        return download(session, server, options.file)


def _from_store(directory: Path, name: str, options: argparse.Namespace) -> int:
    if name == STANDARD_OUTPUT:  # A pipe could not start again when the store changes hands.
        with destination(name) as output, tempfile.TemporaryDirectory() as scratch:
            size = _from_store(directory, f"{scratch}/backup.rdb", options)
            with Path(scratch, "backup.rdb").open("rb") as file:
                shutil.copyfileobj(file, output)
            return size
    with read_store(directory, options) as store, progress(f"Backing up {directory}") as advance:
        return back_up(store._open_backend, name, advance)
