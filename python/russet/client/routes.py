"""Which store, if any, takes a connection that is meant for a server."""

import contextlib
import weakref
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from russet.features.network.confinement import Confinement
from russet.store.addresses import Address, tcp_address, unix_address
from russet.store.store import Store, store_at

DEFAULT_PORT = 6379
DEFAULT_ADDRESS = tcp_address("localhost", DEFAULT_PORT)


class Routes:
    """A store for every address. It makes those that it is not given, when they are first used.

    Its stores connect to nothing but other stores, as for MIGRATE or REPLICAOF.
    """

    def __init__(
        self,
        default: Store | None = None,
        fixed: Mapping[Address, Store] | None = None,
        *,
        make: Callable[[], Store] = Store,
        per_address: bool = False,
    ) -> None:
        self.made: dict[Address, Store] = {}
        self._default, self._fixed = default, fixed or {}
        self._make, self._per_address = make, per_address
        self._confinements = weakref.WeakSet[Confinement]()
        for given in filter(None, (default, *self._fixed.values())):
            self._confine(given)
        if default is None:  # Now, or a forked child would make one that its parent lacks.
            self._made_for(DEFAULT_ADDRESS)

    @property
    def default(self) -> Store:
        """That of every address that has no other."""
        return self._default or self._made_for(DEFAULT_ADDRESS)

    def store_for(self, address: Address) -> Store:
        if store := self._fixed.get(address):
            return store
        has_its_own = self._per_address and address != DEFAULT_ADDRESS
        return self._made_for(address) if has_its_own else self.default

    def replace_closed(self) -> None:
        for address, store in list(self.made.items()):
            if store._is_closed:
                self.made[address] = self._confine(self._make())

    def close(self) -> None:
        for store in list(self.made.values()):
            store.close()
        for confinement in list(self._confinements):
            confinement.holders.discard(self)

    def _confine(self, store: Store) -> Store:
        with contextlib.suppress(ConnectionRefusedError):  # A closed store connects to nothing.
            if host := store._open_backend().owner:
                with host.engine.lock:
                    confinement = host.engine.part(Confinement)
                    confinement.permits = _is_of_a_store
                    confinement.holders.add(self)
                self._confinements.add(confinement)
        return store

    def _made_for(self, address: Address) -> Store:
        # Of two threads that race, both get the store that was entered first.
        return self.made.get(address) or self.made.setdefault(address, self._confine(self._make()))


def _is_of_a_store(host: str, port: int) -> bool:
    return store_at(tcp_address(host, port)) is not None


IN_FORCE: list[Routes] = []
"""Those of the patches that have begun and not ended, for every thread. The last one counts."""


def routes_in_force() -> Routes | None:
    latest = IN_FORCE[-1:]
    return latest[0] if latest else None


def destination(connection: Any) -> Store | None:
    """`None` lets a connection go where it says: outside a patch, or to a store's own address.

    A connection class with `russet_routes` follows those while no patch is in force.
    """
    routes: Routes | None = routes_in_force() or getattr(connection, "russet_routes", None)
    if routes is None or store_at(address := address_of(connection)):
        return None
    return routes.store_for(address)


def address_of(connection: Any) -> Address:
    if path := getattr(connection, "path", None):
        return unix_address(path)
    return tcp_address(getattr(connection, "host", None), getattr(connection, "port", DEFAULT_PORT))


def read_address(written: str) -> Address:
    """From `host`, `host:port`, a socket's path or a URL."""
    if written.startswith(("/", ".")):
        return unix_address(written)
    try:
        parts = urlsplit(written if "://" in written else f"//{written}")
        if parts.scheme == "unix":
            return unix_address(unquote(parts.path))
        return tcp_address(unquote(parts.hostname or ""), parts.port or DEFAULT_PORT)
    except ValueError:
        raise ValueError(
            f"{written!r} is not an address: write host:port, a URL or the path of a socket"
        ) from None
