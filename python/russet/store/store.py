"""`russet.Store`."""

import contextlib
import weakref
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from russet._core import monotonic
from russet.assembly.held_code import hold_code
from russet.assembly.standard import standard_catalog
from russet.declare.replies import raw
from russet.declare.settings import ConfigError
from russet.features.network.settings import show_address
from russet.kernel.threads import Thread, is_own_thread
from russet.kernel.unpatched import thread
from russet.store.addresses import Address, tcp_address, unix_address
from russet.store.backend import ADMISSION, Backend, MemoryBackend, close_all
from russet.store.exits import DURABLE, refuse_after_exit, spare_daemons_at_exit
from russet.store.forks import follow_forks
from russet.store.inheritance import NO_FORK
from russet.store.keywords import read_keywords
from russet.store.link import Link, ask
from russet.store.log_records import hold_back_log_records
from russet.store.owner import Clock
from russet.store.targets import FileName, Target, directory_of
from russet.store.weak_group import WeakGroup

if TYPE_CHECKING:
    from russet.store.following import Progress

follow_forks()
hold_back_log_records()
spare_daemons_at_exit()

_BY_DIRECTORY = weakref.WeakValueDictionary[Path, Backend]()
_ANNOUNCED = weakref.WeakKeyDictionary["Store", set[Address]]()
_ADVERTISED: set["Store"] = set()
"""A client that has only the URL keeps no store alive, so this does."""
_SECONDS_TO_ANSWER = 30.0


class Store:
    """A Redis in this process: in memory, or durable in the directory `path`.

    Every store of one directory, in any process, holds the same data. Keywords are redis.conf's
    settings, with `_` for `-`. `clock` gives Unix seconds, and is `time.time` by default.
    With `keeper=None` the data moves to a process of its own once it is shared; with `True` it is
    there from the start, and with `False` it stays in one of the program's processes.
    """

    def __init__(
        self,
        path: Target = None,
        *,
        clock: Clock | None = None,
        keeper: bool | None = None,
        **settings: object,
    ) -> None:
        self._open(path, {"clock": clock, "keeper": keeper, **settings})

    @classmethod
    def _opened(cls, path: Target, keywords: Mapping[str, Any], **manner: Any) -> Self:
        store = cls.__new__(cls)
        store._open(path, keywords, **manner)
        return store

    def _open(
        self,
        path: Target,
        keywords: Mapping[str, Any],
        *,
        is_visit: bool = False,
        is_newest: bool = True,
        patience: float | None = None,
    ) -> None:
        """A tool's visit neither moves the data to a keeper nor keeps one running.

        Unless it `is_newest`, its settings count only if no process has the store open. `patience`
        is a client's time-out, in seconds.
        """
        refuse_after_exit()
        settings = dict(keywords)
        clock, keeper = settings.pop("clock", None), settings.pop("keeper", None)
        if clock is not None and not (callable(clock) and isinstance(clock(), int | float)):
            raise TypeError("clock must be a function that gives Unix seconds, as time.time does")
        if not isinstance(keeper, bool | None):
            raise TypeError("keeper must be True, False or None")
        with ADMISSION:  # Looking a setting up may import its feature.
            texts = read_keywords(settings)
        directory = directory_of(path)
        self._directory, self._texts, self._clock, self._keeper = directory, texts, clock, keeper
        self._is_visit, self._patience = is_visit, patience
        if not directory and (texts.get("appendonly") == "yes" or texts.get("save")):
            raise ConfigError("a store in memory writes no file; give it a directory")
        if keeper and (clock or not directory):
            raise ConfigError("keeper=True needs a directory, and a keeper cannot call a clock")
        self._links = WeakGroup[Link]()
        self._is_resting = False
        self._closer: int | None = None
        """The thread in `_rest`, where a handler of what that logs must not open it again."""
        self._backend: Backend = (
            _backend_of(self._directory) if self._directory else MemoryBackend(self._texts, clock)
        )
        with self._backend.lock:
            self._enter()
        with ADMISSION:
            hold_code("store")
        if directory:
            DURABLE.add(self)
        self._meet_owner(is_newest)
        for port in filter(None, (int(texts.get(name, 0)) for name in ("port", "tls-port"))):
            _announce(self, tcp_address("localhost", port))
        if unix_socket := texts.get("unixsocket"):
            _announce(self, unix_address(unix_socket))

    def __repr__(self) -> str:
        return f"russet.Store({str(self._directory or ':memory:')!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        """Libraries copy a client's settings, and the copy must reach the same data."""
        return self

    def __copy__(self) -> Self:
        return self

    def __getstate__(self) -> tuple[Path, dict[str, Any]]:
        if not self._directory:
            raise TypeError("a store in memory cannot be pickled; give it a directory, or pass url")
        return self._directory, {"keeper": self._keeper, **self._texts}

    def __setstate__(self, state: tuple[Path, dict[str, Any]]) -> None:
        self._open(*state, is_newest=False)

    @property
    def socket_path(self) -> str:
        """A Unix socket that only this user can open. A directory's is the same at every start."""
        backend = self._open_backend()
        backend.listen()
        self._advertise(unix_address(path := str(backend.address)))
        return path

    @property
    def url(self) -> str:
        """The socket, as redis-py's `from_url` takes it."""
        return f"unix://{quote(self.socket_path)}"

    def serve(self, port: int = 0, host: str = "127.0.0.1") -> str:
        """Listen on a TCP port too, any free one for 0, and give its URL."""
        if owner := self._open_backend().owner:
            with contextlib.suppress(ConnectionRefusedError):  # The data may just have moved.
                owner.start().server()
        port = self._ask_owner(OSError, b"SERVE", host, str(int(port)))
        self._advertise(tcp_address(host, port))
        return f"redis://{show_address((host, port))}"

    def wait_for_sync(self, timeout: float | None = None) -> None:
        """With `replicaof`: wait for all that the master has now, or raise `TimeoutError`."""
        self._progress().wait(timeout)

    def replication_lag(self) -> int:
        """With `replicaof`: ask the master, and give the bytes of its stream that are still to run.

        While the link is down, this raises `ConnectionError` with the cause.
        """
        return self._progress().lag()

    def backup(self, file: FileName) -> None:
        """Write the data of one instant as an RDB file, whole or not at all, while others write."""
        with ADMISSION:
            from russet.store.backups import back_up
        back_up(self._open_backend, file)

    def restore(self, file: FileName) -> None:
        """Replace every key and function with those of an RDB file, all or nothing."""
        with ADMISSION:
            from russet.store.backups import restore
        restore(self._open_backend, file)

    def offline(self) -> AbstractContextManager[None]:
        """Within this block clients lose their connections and are refused, as in an outage."""
        return self._open_backend().offline()

    def close(self) -> None:
        """End its clients' connections. The last store of some data also releases that."""
        with self._backend.lock:
            self._is_resting = False
            self._leave()

    @property
    def _is_closed(self) -> bool:
        return not (self._is_resting or self._finalizer.alive)

    @property
    def _is_offline(self) -> bool:
        return self._backend._outages > 0

    def _advertise(self, address: Address) -> None:
        _ADVERTISED.add(self)
        self._backend.is_advertised = True
        _announce(self, address)

    def _leave(self) -> None:
        _ADVERTISED.discard(self)
        if self._finalizer.detach():
            _close(self._backend, self._links)

    def _enter(self) -> None:
        self._backend.join(self._texts, self._clock, self._keeper, self._is_visit)
        self._finalizer = weakref.finalize(self, _finalize, self._backend, self._links)
        self._is_resting = False

    def _meet_owner(self, is_newest: bool) -> None:
        """It may wait long for another process, so no lock is held, and Ctrl-C works."""
        try:
            changes = self._backend.meet_owner(self._texts, self._clock, self._patience)
            if changes and is_newest:
                words = (word for change in changes.items() for word in change)
                self._ask_owner(ConfigError, b"CONFIGURE", *words)
        except BaseException:
            self._rest()
            raise

    def _ask_owner(self, refusal: type[Exception], subject: bytes, *words: str) -> Any:
        deadline = monotonic() + (self._patience or _SECONDS_TO_ANSWER)
        with contextlib.closing(self._open_link()) as link:
            try:
                return ask(
                    link, [b"CLIENT", subject, *map(raw, (self._backend.key, *words))], deadline
                )
            except ConnectionRefusedError as error:
                raise refusal(str(error).removeprefix("ERR ")) from None

    def _open_backend(self) -> Backend:
        if self._is_resting:
            refuse_after_exit()
            if self._closer == thread.get_ident():
                raise ConnectionRefusedError(f"{self!r} is closing")
            with self._backend.lock:
                if self._is_resting:
                    self._enter()
            self._meet_owner(is_newest=False)
        if not self._finalizer.alive:
            raise ConnectionRefusedError(f"{self!r} is closed")
        return self._backend

    def _progress(self) -> "Progress":
        with ADMISSION:
            from russet.store.following import Progress
        owner = self._open_backend().owner
        settings = owner.engine.settings if owner else standard_catalog().parse(self._texts)
        return Progress(self._open_link, settings)

    def _open_link(self) -> Link:
        link = self._open_backend().open_link()
        self._links.add(link)
        return link

    def _rest(self) -> None:
        """Hold no thread, lock or descriptor until a client connects again."""
        if self._directory:
            self._closer = thread.get_ident()
            try:
                with self._backend.lock:
                    self._is_resting = True
                    self._leave()
            finally:
                self._closer = None
        elif self._backend.owner:
            _ADVERTISED.discard(self)
            close_all(self._links)
            self._backend.owner.stop()


def store_at(address: Address) -> Store | None:
    """The store that has given out this address. A closed one has no claim to its port."""
    closed = None
    for reference in _ANNOUNCED.keyrefs():
        if (store := reference()) and address in _ANNOUNCED[store]:
            if not store._is_closed:
                return store
            closed = store
    return closed if isinstance(address, str) else None


def _announce(store: Store, address: Address) -> None:
    _ANNOUNCED.setdefault(store, set()).add(address)


def _backend_of(directory: Path) -> Backend:
    with ADMISSION:
        from russet.store.directory import DirectoryBackend

        return _BY_DIRECTORY.setdefault(directory, DirectoryBackend(directory))


def _close(backend: Backend, links: WeakGroup[Link]) -> None:
    close_all(links)
    backend.close()


def _finalize(backend: Backend, links: WeakGroup[Link]) -> None:
    """The collector may call this anywhere, on the store's own threads and in a command too."""
    host = backend.owner
    if is_own_thread() or NO_FORK.is_mine or (host and not host.is_mine_to_stop):
        Thread("russet-close", partial(_close, backend, links), daemon=False)
    else:
        _close(backend, links)
