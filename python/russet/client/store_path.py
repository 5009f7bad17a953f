"""How a pool's settings name its store."""

from contextlib import suppress
from typing import Any, Self

from russet.store.store import Store


class StorePath(str):
    """The path of a store's socket, which also keeps the store open.

    Libraries such as RQ copy a pool's settings to another process, as a pickle or as source code,
    and make a client from them there. So the store is not a setting of its own.
    """

    store: Store

    def __new__(cls, store: Store) -> Self:
        path = super().__new__(cls, store._backend.address)
        path.store = store
        return path

    def __repr__(self) -> str:
        """For source code. A store in memory listens only once it has been asked to."""
        with suppress(ConnectionRefusedError):  # It has been closed.
            self.store._backend.listen()
        return super().__repr__()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.store,)


def store_of(pool: Any) -> Store | None:
    path = pool.connection_kwargs.get("path")
    return path.store if isinstance(path, StorePath) else None
