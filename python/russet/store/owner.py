"""The owner's side of a store: an engine in this process, with what it needs to run there."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from russet._core import PythonTime, ShieldedLock, monotonic, purge_memory
from russet.assembly.standard import standard_catalog
from russet.declare.contributions import Phase
from russet.declare.replies import CommandError
from russet.declare.settings import Settings
from russet.kernel.engine import Connection, Engine, Shutdown
from russet.kernel.threads import Thread
from russet.store.driver import Driver
from russet.store.listening import Listening, Sockets
from russet.store.local_link import LocalLink
from russet.store.waiting import pause
from russet.store.weak_group import WeakGroup

if TYPE_CHECKING:
    from russet.persistence.data import Persistence
    from russet.persistence.log_writer import LogWriter

Clock = Callable[[], float]

_LONGEST_WAIT_IN_A_FINALIZER = 0.05
_WORTH_FREEING = 1 << 20
_LONGEST_WAIT_FOR_FREEING = 2.0


class Owner:
    def __init__(self, settings: Settings, clock: Clock | None, *, is_keeper: bool = False) -> None:
        self.engine = Engine(
            settings, standard_catalog(), clock=None if is_keeper else clock or PythonTime()
        )
        if not is_keeper:
            self.engine.expect_host()
        self.engine.run_phase(Phase.CONFIGURE)
        self.engine.on_shutdown.append(self._close_on_command)
        self._driver: Driver | None = None
        self.links = WeakGroup[LocalLink]()
        self.persistence: Persistence | None = None
        """That of a store with a directory."""
        self.has_moved = False
        """The data is another process's now, and so are its clients."""
        self._refusal = ""
        self._is_inherited = False
        self._lifecycle = ShieldedLock()
        self.on_close: Callable[[], object] = lambda: None

    @property
    def is_mine_to_stop(self) -> bool:
        """Whether this thread can close it without waiting for itself."""
        driver = self._driver
        is_driver = driver is not None and driver.thread.is_current
        return not (is_driver or self.engine.lock.is_mine)

    def start(self) -> Driver:
        with self._lifecycle:
            if self._refusal:
                raise ConnectionRefusedError(self._refusal)
            self._driver = self._driver or Driver(self.engine)
            return self._driver

    def stop(self) -> None:
        """End the thread and close the sockets. The data stays, and `start` may follow."""
        with self._lifecycle:
            driver, self._driver = self._driver, None
            if driver:
                driver.stop()
            with self.engine.lock:
                for part in self.engine.parts():
                    part.rest()

    def close(self, *, save: bool = True) -> None:
        with self._lifecycle:
            if self._refusal:
                return
            self._refusal = "the store is closed"
            try:
                with self.engine.lock:
                    self.engine.on_shutdown.remove(self._close_on_command)
                    if self.engine.busy:  # An overdue script may never end, so it is undone.
                        save = False
                        self.engine.shut_down(Shutdown(save=False))
                self.stop()
                if save:
                    with self.engine.working():
                        self.engine.shut_down(Shutdown())
            except CommandError as error:
                raise OSError(f"the store's data could not be saved: {error}") from None
            finally:
                if not self.has_moved:
                    self.engine.close()
                    self.on_close()
        self._free_data()

    def _free_data(self) -> None:
        """The collector cannot see this memory, and so might leave a closed engine for long."""
        engine, keyspace = self.engine, self.engine.keyspace
        with engine.lock:
            if engine.busy or not engine.has_host or keyspace.used_memory < _WORTH_FREEING:
                return
            keyspace.flush(None, True)
        deadline = monotonic() + _LONGEST_WAIT_FOR_FREEING
        while keyspace.stats()["lazyfree_pending_objects"] and monotonic() < deadline:
            pause(0.001)
        purge_memory()

    def listen(self, sockets: Sockets) -> None:
        """Listen on the store's sockets, from now until `stop`."""
        with self._lifecycle:
            server = self.start().server()
            with self.engine.lock:
                self.engine.part(Listening).begin(server, sockets)

    def open_link(self) -> LocalLink | None:
        """There is none once the data has moved."""
        if not self.has_moved and (self._refusal or self._driver is None):
            self.start()
        return self.engine.lock.run_for_host(self._add_link)

    def _add_link(self) -> LocalLink | None:
        if self.has_moved:
            return None
        self.links.add(link := LocalLink(self))
        return link

    def dismiss(self, connection: Connection) -> None:
        """Close a connection. A finalizer may call this, in the middle of a command too."""
        lock = self.engine.lock
        if connection.released or self._is_inherited:
            return
        if lock.is_mine or not lock.run_within(_LONGEST_WAIT_IN_A_FINALIZER, connection.close):
            self.engine.timers.post(connection.close)

    @property
    def log_writer(self) -> "LogWriter | None":
        return self.persistence.log.writer if self.persistence else None

    def retry_log(self) -> None:
        with self.engine.lock:
            if writer := self.log_writer:
                writer.retry()

    def explain_loss(self) -> ConnectionResetError:
        """Why a connection has ended."""
        if (writer := self.log_writer) and writer.failure:
            return ConnectionResetError(f"a write may not be on disk: {writer.failure}")
        return ConnectionResetError("the store closed the connection")

    @property
    def is_offline(self) -> bool:
        return Connection.abort in self.engine.on_connect

    def set_offline(self, offline: bool) -> None:
        with self.engine.lock:
            if not offline:
                self.engine.on_connect.remove(Connection.abort)
                return
            self.engine.on_connect.append(Connection.abort)
            for connection in list(self.engine.connections.values()):
                connection.abort()

    def check_is_ours(self) -> None:
        if self._is_inherited:
            raise ConnectionResetError("the connection belongs to the parent process")

    def disown(self) -> None:
        """In a forked child: never touch the engine again, and keep none of its descriptors."""
        self._is_inherited = True
        for connection in self.engine.connections.values():
            connection.closing = True
        # Their owners will close these numbers one day, so the numbers must stay taken.
        with Path(os.devnull).open("rb") as nothing:
            for part in self.engine.parts():
                part.disown()
                for descriptor in part.descriptors():
                    os.dup2(nothing.fileno(), descriptor, inheritable=False)

    def _close_on_command(self) -> None:
        for connection in list(self.engine.connections.values()):
            connection.close()
        Thread("russet-close", partial(self.close, save=False), daemon=False)
