"""Starting a keeper.

It is the host's interpreter in isolated mode and without `site`, so that none of the host's code
runs in it. Descriptor 3 is its channel, and 4 holds `keeper.lock`.
"""

import contextlib
import importlib.util
import os
import sys
from pathlib import Path

from russet._core import __version__, start_detached
from russet.kernel.unpatched import socket
from russet.platform.files import OPEN_DESCRIPTORS
from russet.store.inheritance import NO_FORK
from russet.store.keeper.channel import Channel
from russet.store.keywords import Texts
from russet.store.shared_directory import SharedDirectory

CHANNEL, CLAIM = 3, 4

_PROGRAM = f"""\
import os, sys
os.closerange({CLAIM + 1}, 1 + max(map(int, os.listdir("{OPEN_DESCRIPTORS}"))))
sys.path += sys.argv[3:]
from russet.store.keeper.process import main
main(sys.argv[2])"""
_PACKAGES = ("russet", "h11", "prometheus_client")


def can_launch() -> bool:
    """Not in a frozen program, nor in one that embeds Python: its executable is something else."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    return is_python and not getattr(sys, "frozen", False)


def launch(shared: SharedDirectory) -> Channel | None:
    """There is no channel if another process has started one, or is looking whether any has."""
    options = ["-I", "-S", *["-B"] * sys.dont_write_bytecode, "-c", _PROGRAM]
    argv = [sys.executable, *options, "russet-keeper", str(shared.data.locate()), *_import_paths()]
    environment = [f"{name}={value}" for name, value in os.environ.copy().items()]
    with NO_FORK, contextlib.ExitStack() as passed:
        if not (claim := shared.claim_for_keeper()):
            return None
        passed.enter_context(claim)
        nowhere = passed.enter_context(Path(os.devnull).open("r+b", buffering=0))
        ours, theirs = socket.socketpair()
        passed.enter_context(theirs)
        with contextlib.ExitStack() as unless_started:
            unless_started.enter_context(ours)
            files = nowhere, nowhere, nowhere, theirs, claim
            start_detached(argv, environment, [file.fileno() for file in files])
            unless_started.pop_all()
        return Channel(ours)


def launch_as_first_owner(shared: SharedDirectory, texts: Texts) -> bool:
    """Have a keeper load the data as any owner would, and say whether one was started."""
    if not (channel := launch(shared)):
        return False
    with contextlib.closing(channel):
        channel.send({"version": __version__, "texts": texts})
    return True


def _import_paths() -> list[str]:
    specs = (importlib.util.find_spec(name) for name in _PACKAGES)
    origins = (spec.origin for spec in specs if spec and spec.origin)
    return list(dict.fromkeys(str(Path(origin).absolute().parents[1]) for origin in origins))
