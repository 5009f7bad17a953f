"""Where a store's data is, as one process sees it. Every `Store` of it shares one backend."""

import contextlib
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from russet._core import ShieldedLock
from russet.assembly.standard import standard_catalog
from russet.store.keywords import Texts
from russet.store.link import Link
from russet.store.openers import Openers
from russet.store.owner import Clock, Owner
from russet.store.resuming_link import ResumingLink
from russet.store.socket_link import SocketLink
from russet.store.socket_paths import MemorySocket
from russet.store.waiting import pause
from russet.store.weak_group import WeakGroup

_NEED_A_LOOP = frozenset({"port", "tls-port", "unixsocket", "metrics-port"})
_INHERITED: list[Owner] = []
"""A forked child keeps its parent's engines: taking them apart could touch what they share."""

BACKENDS: WeakGroup["Backend"] = WeakGroup()
ADMISSION = ShieldedLock()
"""Held throughout a fork. It is held to add to `BACKENDS`, so that a child knows of every one, and
for a late import, since a child that is forked during an import waits for it for ever."""


class Backend(ABC):
    def __init__(self) -> None:
        self.lock = ShieldedLock()
        self.owner: Owner | None = None
        """`None` while another process owns the data."""
        self.is_advertised = False
        """Whether a store has given out an address of it."""
        self._links = WeakGroup[Link]()
        self._outages = 0
        with ADMISSION:
            BACKENDS.add(self)

    @property
    @abstractmethod
    def address(self) -> Path:
        """That of the owner's socket, which may not be listened on yet."""

    @property
    @abstractmethod
    def key(self) -> str:
        """What shows the owner that a request comes from a process that has opened the store."""

    @abstractmethod
    def listen(self) -> None:
        """See to it that clients can reach `address`."""

    @abstractmethod
    def _reach_owner(self, deadline: float) -> Link:
        """Connect to the current owner. It may take long."""

    @abstractmethod
    def close(self) -> None: ...

    def join(self, texts: Texts, clock: Clock | None, keeper: bool | None, is_visit: bool) -> None:  # noqa: B027 (it is optional)
        """Open it for one more store, or raise and leave it as it was."""

    def meet_owner(self, texts: Texts, clock: Clock | None, seconds: float | None) -> Texts:
        """Wait for an owner, and give the settings that it must change, or raise if it cannot."""
        return {}

    def open_link(self) -> Link:
        if self._outages:
            raise ConnectionRefusedError("the store is offline")
        owner = self.owner
        link = owner.open_link() if owner else None
        if link:
            self._links.add(link)
        return link or self.new_guest_link()

    def new_guest_link(self) -> ResumingLink:
        self._links.add(link := ResumingLink(self._reach_owner))
        return link

    def open_plain_link(self) -> Link:
        """One to the owner of the moment, which does not resume. It waits while the data loads."""
        if self._outages:
            raise ConnectionRefusedError("the store is offline")
        owner = self.owner
        return (owner.open_link() if owner else None) or self._reach_owner(math.inf)

    @contextlib.contextmanager
    def offline(self) -> Iterator[None]:
        owner = self.owner
        self._outages += 1
        if owner:
            owner.set_offline(True)
        try:
            close_all(self._links)
            yield
        finally:
            self._outages -= 1
            if owner:
                owner.set_offline(False)

    def prepare_for_fork(self) -> None:  # noqa: B027 (it is optional)
        """Called in the parent, before any lock is taken."""

    def continue_in_child(self) -> None:
        self.lock = ShieldedLock()
        owner, self.owner = self.owner, None
        if owner:
            _INHERITED.append(owner)
            owner.disown()


class MemoryBackend(Backend):
    """A forked child reaches it through the parent's socket."""

    def __init__(self, texts: Texts, clock: Clock | None) -> None:
        self._socket, self._key = MemorySocket(), os.urandom(16).hex()
        super().__init__()
        with ADMISSION:
            self.owner = Owner(standard_catalog().parse({"port": "0", "save": "", **texts}), clock)
        self.owner.engine.part(Openers).key = self._key
        try:
            # Otherwise the first client starts the thread, which is slow on a busy machine.
            if not _NEED_A_LOOP.isdisjoint(texts):
                self.owner.start().server()
            elif "replicaof" in texts:
                self.owner.start()
        except BaseException:
            self.close()
            raise

    @property
    def address(self) -> Path:
        return self._socket.path

    @property
    def key(self) -> str:
        return self._key

    def listen(self) -> None:
        with self.lock:
            if self.owner:
                self.owner.listen(self._socket)

    def close(self) -> None:
        BACKENDS.discard(self)
        if self.owner:
            self.owner.close(save=False)

    def prepare_for_fork(self) -> None:
        # If this fails, the child is told so when it first uses the store.
        with contextlib.suppress(OSError, ValueError):
            if self.owner and self.owner.is_mine_to_stop:
                self.listen()

    def _reach_owner(self, deadline: float) -> Link:
        try:
            return SocketLink.to(self.address)
        except BlockingIOError:
            pause(0.002)
            raise TimeoutError("the parent process has too many clients to accept") from None
        except OSError as error:
            raise ConnectionRefusedError(
                "this store lives in the memory of a parent process, which has closed it or ended; "
                "give the store a directory to share it for longer"
            ) from error


def close_all(links: WeakGroup[Link]) -> None:
    for link in links:
        links.discard(link)
        link.close()
