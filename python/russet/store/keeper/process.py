"""The keeper's program. It ends with its last guest, and for no signal but SIGKILL."""

import contextlib
import gc
import logging
import logging.handlers
import os
import resource
import signal
from collections.abc import Callable
from pathlib import Path

from russet._core import __version__
from russet.assembly.standard import standard_catalog
from russet.kernel.threads import Event, Thread
from russet.kernel.unpatched import socket
from russet.persistence.layout import OWN_FILES
from russet.server.log import LineFormat
from russet.store.keeper.channel import Channel
from russet.store.keeper.heir import Heir
from russet.store.keeper.launch import CHANNEL, CLAIM
from russet.store.owner import Owner
from russet.store.shared_directory import SharedDirectory
from russet.store.takeover import start_owner, wait_for_ownership

log = logging.getLogger("russet")

_MEANT_FOR_THE_APPLICATION = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_LIMITS = (
    *(resource.RLIMIT_NOFILE, resource.RLIMIT_FSIZE, resource.RLIMIT_CPU),
    *(resource.RLIMIT_AS, resource.RLIMIT_DATA),
)
_LARGEST_LOG = 1 << 20


def main(directory: str) -> None:
    _detach()
    channel, path = Channel(socket.socket(fileno=CHANNEL)), Path(directory)
    # Opening a directory that has been removed since would make it anew.
    if os.path.samestat(os.fstat(CLAIM), (path / OWN_FILES / "keeper.lock").stat()):
        shared = SharedDirectory(path)
        # The store's user may not be able to read the package, and an upgrade may replace it.
        standard_catalog().import_all()
        _become_user_of(shared)
        _start_logging(path / OWN_FILES / "keeper.log")
        try:
            _Keeper(shared).run(channel)
        except Exception as error:
            log.error("The keeper stops: %s", error, exc_info=not isinstance(error, OSError))
    os._exit(0)  # Its last user is waiting, and taking the data apart would take long.


class _Keeper:
    def __init__(self, shared: SharedDirectory) -> None:
        self._shared, self._is_done, self._has_data = shared, Event(), False

    def run(self, channel: Channel) -> None:
        Thread("russet-lookout", self._outlast_guests)
        with contextlib.closing(channel):
            owner = self._prepare(channel)()
            owner.on_close = self._is_done.set  # After SHUTDOWN, a guest starts another keeper.
            gc.freeze()  # What exists now lives for ever, so collections need not walk it.
            with contextlib.suppress(OSError):
                channel.send("serving")
        log.info("The keeper is serving")
        self._is_done.wait()
        owner.close(save=not self._shared.data.is_removed)
        with contextlib.suppress(OSError):
            self._shared.forget_terms_if_alone()  # A killed user's locks go one by one.

    def _prepare(self, channel: Channel) -> Callable[[], Owner]:
        shared, orders = self._shared, channel.receive()
        if orders["version"] != __version__:
            raise OSError(f"it is russet {__version__}, and the program has {orders['version']}")
        if "texts" not in orders:
            heir = Heir(shared, channel)
            self._has_data = True
            return heir.take_over
        wait_for_ownership(shared)
        self._has_data = True
        return lambda: start_owner(shared, orders["texts"], None, is_keeper=True)

    def _outlast_guests(self) -> None:
        self._shared.outlast_guests()
        if not self._has_data:
            os._exit(0)
        with contextlib.suppress(OSError):
            self._shared.forget_terms_if_alone()  # The next opener may come before this has ended.
        self._is_done.set()


def _detach() -> None:
    for name in _MEANT_FOR_THE_APPLICATION:
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.chdir("/")
    # It serves other processes too, and outlives the one whose soft limits it has.
    for limit in _LIMITS:
        _, most = resource.getrlimit(limit)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (most, most))


def _become_user_of(shared: SharedDirectory) -> None:
    """A keeper that root starts outlives it, and serves the store's own user."""
    if user := shared.data.user:
        os.setgroups([])
        os.setgid(user.gid)
        os.setuid(user.uid)


def _start_logging(path: Path) -> None:
    handler = logging.handlers.RotatingFileHandler(
        path, maxBytes=_LARGEST_LOG, backupCount=1, encoding="utf-8", delay=True
    )
    handler.setFormatter(LineFormat())
    logging.raiseExceptions = False
    logging.root.addHandler(handler)
    logging.root.setLevel(logging.INFO)
