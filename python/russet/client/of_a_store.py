"""What the sync and the asyncio client add to redis-py's alike."""

from types import SimpleNamespace
from typing import Any, Self

from russet.client.routes import address_of, destination
from russet.client.store_path import store_of
from russet.store.store import Store, store_at


class OfAStore:
    connection_pool: Any
    _own_store: Store | None

    @property
    def store(self) -> Store:
        """The store that holds this client's data."""
        pool = self.connection_pool
        routes = getattr(pool.connection_class, "russet_routes", None)
        model = SimpleNamespace(**pool.connection_kwargs, russet_routes=routes)
        if not (store := store_of(pool) or destination(model) or store_at(address_of(model))):
            raise AttributeError("this client's connection_pool leads to no store in this process")
        return store

    def __copy__(self) -> Self:
        copy = type(self).__new__(type(self))
        vars(copy).update(vars(self))
        for name in ("_shortcut", "response_callbacks"):  # A native base may hold these.
            setattr(copy, name, getattr(self, name))
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        """It pickles as its store's path and its options, and connects when it is next used."""
        is_single = getattr(self, "single_connection_client", None) or vars(self).get("connection")
        return _revive, (type(self), self.connection_pool, bool(is_single))


def _revive(kind: type[OfAStore], pool: Any, is_single: bool) -> OfAStore:
    """A subclass's own arguments are not known, so it is set up as russet's class would be."""
    ours: Any = next(base for base in kind.__mro__ if OfAStore in base.__bases__)
    client: Any = kind.__new__(kind)
    ours.__init__(client, connection_pool=pool, single_connection_client=is_single)
    client.auto_close_connection_pool, client._own_store = True, store_of(pool)
    return client  # type: ignore[no-any-return]
