"""`russet.Store`."""

import threading
import weakref
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self
from urllib.parse import quote

from russet.engine.network_settings import show_address
from russet.engine.settings import ConfigError, Settings
from russet.store import backups
from russet.store.directory import DirectoryHome
from russet.store.exits import refuse_after_exit, spare_daemons_at_exit
from russet.store.following import Progress
from russet.store.forks import follow_forks
from russet.store.home import ADMISSION, Home, MemoryHome, close_all
from russet.store.host import Clock
from russet.store.keywords import read_keywords
from russet.store.link import Link
from russet.store.log_records import hold_back_log_records
from russet.store.targets import Target, directory_of
from russet.store.weak_group import WeakGroup

follow_forks()
hold_back_log_records()
spare_daemons_at_exit()

_BY_DIRECTORY: "weakref.WeakValueDictionary[Path, DirectoryHome]" = weakref.WeakValueDictionary()


class Store:
    """A Redis in this process: in memory, or durable in the directory `path`.

    Every store of one directory, in any process, holds the same data. Keywords are redis.conf's
    settings, with `_` for `-`. `clock` gives Unix seconds, and is `time.time` by default.
    """

    def __init__(
        self,
        path: Target = None,
        *,
        clock: Clock | None = None,
        **settings: object,
    ) -> None:
        refuse_after_exit()
        if clock is not None and not (callable(clock) and isinstance(clock(), int | float)):
            raise TypeError("clock must be a function that gives Unix seconds, as time.time does")
        self._texts, self._clock = read_keywords(settings), clock
        self._directory = directory_of(path)
        writes_files = self._texts.get("appendonly") == "yes" or self._texts.get("save")
        if writes_files and not self._directory:
            raise ConfigError("a store in memory writes no file; give it a directory")
        self._links = WeakGroup[Link]()
        self._is_resting = False
        self._closer: int | None = None
        """The thread in `_rest`, where a handler of what that logs must not open it again."""
        self._home: Home = (
            _home_of(self._directory) if self._directory else MemoryHome(self._texts, clock)
        )
        with self._home.lock:
            self._enter()
        self._reach_agreement()

    def __repr__(self) -> str:
        return f"russet.Store({str(self._directory or ':memory:')!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        """Libraries copy a client's settings, and the copy must reach the same data."""
        return self

    @property
    def socket_path(self) -> str:
        """A Unix socket that only this user can open. A directory's is the same at every start."""
        return str(self._open_home().socket_path())

    @property
    def url(self) -> str:
        """The socket, as redis-py's `from_url` takes it."""
        return f"unix://{quote(self.socket_path)}"

    def serve(self, port: int = 0, host: str = "127.0.0.1") -> str:
        """Listen on a TCP port too, any free one for 0, and give its URL."""
        owner = self._open_home().host
        if owner is None:
            raise OSError(f"another process owns {self!r}, and only it can serve; use `url`")
        try:
            port = owner.start().server().listen_tcp(int(port), host)
        except ConfigError as error:
            raise OSError(str(error)) from None
        return f"redis://{show_address((host, port))}"

    def wait_for_sync(self, timeout: float | None = None) -> None:
        """With `replicaof`: wait for all that the master has now, or raise `TimeoutError`."""
        self._progress().wait(timeout)

    def replication_lag(self) -> int:
        """With `replicaof`: ask the master, and give the bytes of its stream that are still to run.

        While the link is down, this raises `ConnectionError` with the cause.
        """
        return self._progress().lag()

    def backup(self, file: backups.FileName) -> None:
        """Write the data of one instant as an RDB file, whole or not at all, while others write."""
        backups.back_up(self._open_home, file)

    def restore(self, file: backups.FileName) -> None:
        """Replace every key and function with those of an RDB file, all or nothing."""
        backups.restore(self._open_home, file)

    def offline(self) -> AbstractContextManager[None]:
        """Within this block clients lose their connections and are refused, as in an outage."""
        return self._open_home().offline()

    def close(self) -> None:
        """End its clients' connections. The last store of some data also releases that."""
        with self._home.lock:
            self._is_resting = False
            self._leave()

    def _leave(self) -> None:
        if self._finalizer.detach():
            _close(self._home, self._links)

    def _enter(self) -> None:
        if isinstance(self._home, DirectoryHome):
            self._home.join(self._texts, self._clock)
        self._finalizer = weakref.finalize(self, _finalize, self._home, self._links)
        self._is_resting = False

    def _reach_agreement(self) -> None:
        """It may wait long for another process, so no lock is held, and Ctrl-C works."""
        if isinstance(self._home, DirectoryHome):
            try:
                self._home.agree_with_owner(self._texts, self._clock)
            except BaseException:
                self._rest()
                raise

    def _open_home(self) -> Home:
        if self._is_resting:
            refuse_after_exit()
            if self._closer == threading.get_ident():
                raise ConnectionRefusedError(f"{self!r} is closing")
            with self._home.lock:
                if self._is_resting:
                    self._enter()
            self._reach_agreement()
        if not self._finalizer.alive:
            raise ConnectionRefusedError(f"{self!r} is closed")
        return self._home

    def _progress(self) -> Progress:
        owner = self._open_home().host
        settings = owner.engine.settings if owner else Settings.parse(self._texts)
        return Progress(self._open_link, settings)

    def _open_link(self) -> Link:
        link = self._open_home().open_link()
        self._links.add(link)
        return link

    def _rest(self) -> None:
        """Hold no thread, lock or descriptor until a client connects again."""
        if self._directory:
            self._closer = threading.get_ident()
            try:
                with self._home.lock:
                    self._is_resting = True
                    self._leave()
            finally:
                self._closer = None
        elif self._home.host:
            close_all(self._links)
            self._home.host.stop()


def _home_of(directory: Path) -> DirectoryHome:
    with ADMISSION:
        return _BY_DIRECTORY.setdefault(directory, DirectoryHome(directory))


def _close(home: Home, links: WeakGroup[Link]) -> None:
    close_all(links)
    home.close()


def _finalize(home: Home, links: WeakGroup[Link]) -> None:
    """The collector may call this anywhere, on the store's own threads and in a command too."""
    is_own_thread = threading.current_thread().name.startswith("russet-")
    if is_own_thread or (home.host and not home.host.is_mine_to_stop):
        threading.Thread(target=_close, args=(home, links), name="russet-close").start()
    else:
        _close(home, links)
