"""What a server that has a process to itself does with it."""

import contextlib
import logging
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable, Iterator

from russet.configuration.reading import located
from russet.declare.settings import ConfigError, Settings
from russet.features.network.settings import MAX_CLIENTS
from russet.server.process_settings import PIDFILE, SUPERVISED

log = logging.getLogger("russet")

_RESERVED_DESCRIPTORS = 32


class Supervisor:
    """The service manager, if the settings name one and the environment shows it."""

    def __init__(self, settings: Settings) -> None:
        wanted = settings[SUPERVISED]
        self._socket = os.environ.get("NOTIFY_SOCKET", "") if wanted in ("systemd", "auto") else ""
        self._is_upstart = wanted in ("upstart", "auto") and "UPSTART_JOB" in os.environ
        self.is_present = bool(self._socket) or self._is_upstart
        self.name = "upstart" if self._is_upstart else "systemd" if self._socket else "no"
        if wanted in ("systemd", "upstart") and not self.is_present:
            log.warning("supervised is %s, but that did not start this process", wanted)

    def report_ready(self) -> None:
        self._notify(b"STATUS=Ready to accept connections\nREADY=1\n")
        if self._is_upstart:
            signal.raise_signal(signal.SIGSTOP)

    def report_stopping(self) -> None:
        self._notify(b"STOPPING=1\n")

    def _notify(self, message: bytes) -> None:
        if not self._socket:
            return
        address = "\0" + self._socket[1:] if self._socket.startswith("@") else self._socket
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.sendto(message, address)
        except OSError as error:
            log.warning("Cannot notify systemd: %s", error)


def daemonize() -> Callable[[], None]:
    """Go on in a child, and give the function by which it lets go of the terminal.

    The parent waits for that, so that a failed start still shows its message and its status.
    """
    from_child, to_parent = os.pipe()
    sys.stdout.flush()
    if os.fork():
        os.close(to_parent)
        os._exit(0 if os.read(from_child, 1) else 1)
    os.close(from_child)
    os.setsid()

    def detach() -> None:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for standard in range(3):
            os.dup2(nowhere, standard)
        with contextlib.suppress(BrokenPipeError):
            os.write(to_parent, b".")
        os.close(to_parent)
        os.close(nowhere)

    return detach


@contextlib.contextmanager
def pid_file(settings: Settings) -> Iterator[None]:
    """Failing to write it is no reason not to serve: the stock file names /var/run."""
    if path := located(settings, PIDFILE):
        try:
            path.write_text(f"{os.getpid()}\n")
        except OSError as error:
            log.warning("Cannot write the pid file %s: %s", path, error.strerror)
            path = None
    try:
        yield
    finally:
        if path:
            with contextlib.suppress(OSError):
                path.unlink()


def fit_descriptor_limit(settings: Settings) -> None:
    """Raise the limit to fit `maxclients`, now and after each change, or else lower that."""
    if (possible := _make_room(settings[MAX_CLIENTS])) < 1:
        raise ConfigError("the limit on open files is too low to serve any client; see ulimit -n")
    if possible < settings[MAX_CLIENTS]:
        log.warning("maxclients is reduced to %d by the limit on open files (ulimit -n)", possible)
        settings[MAX_CLIENTS] = possible

    def follow() -> None:
        if (possible := _make_room(settings[MAX_CLIENTS])) < settings[MAX_CLIENTS]:
            raise ValueError(
                "The operating system is not able to handle the specified number of clients, "
                f"try with {possible}"
            )

    settings.watch(follow, MAX_CLIENTS)


def _make_room(clients: int) -> int:
    """Give how many of the clients fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = clients + _RESERVED_DESCRIPTORS
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return clients
    with contextlib.suppress(ValueError, OSError):
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _RESERVED_DESCRIPTORS
