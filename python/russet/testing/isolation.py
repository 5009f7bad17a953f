"""One patch for many tests, with its stores put back to a known state before each.

The stores themselves stay, so a worker or a subscriber that serves many tests keeps its connection.
"""

import contextlib
from collections.abc import Hashable, Iterable, Iterator

from russet.client.routes import Routes
from russet.store.addresses import Address
from russet.store.store import Store
from russet.testing.contents import Contents


class Isolation:
    """A *layer* is what some set-up, such as a fixture, has changed in the stores.

    Only stores that the patch has made are touched, and never one that its caller gave it.
    """

    def __init__(self, routes: Routes) -> None:
        self._routes = routes
        self._layers: dict[Hashable, dict[Address, Contents]] = {}
        self.is_driven = False
        """Whether the pytest plugin decides when to reset."""
        with Store() as new:
            self._blank = Contents.of(new)

    def __contains__(self, name: Hashable) -> bool:
        return name in self._layers

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._layers)

    def keep_as(self, name: Hashable, *, with_keys: bool) -> None:
        """Make a layer of all that the stores hold."""
        self._layers[name] = layer = self._changes({})
        for change in () if with_keys else layer.values():
            change.keys.clear()

    @contextlib.contextmanager
    def recording(self, name: Hashable) -> Iterator[None]:
        before = {address: Contents.of(store) for address, store in self._stores()}
        yield
        self._layers[name] = self._changes(before)

    def forget(self, name: Hashable) -> None:
        del self._layers[name]

    def reset(self, names: Iterable[Hashable]) -> None:
        """Leave nothing in the stores but these layers."""
        layers = [self._layers[name] for name in names]
        self._routes.replace_closed()
        for address, store in self._stores():
            contents = self._blank
            for layer in layers:
                contents |= layer.get(address, Contents())
            contents.put_into(store)

    def _changes(self, before: dict[Address, Contents]) -> dict[Address, Contents]:
        return {
            address: Contents.of(store).since(before.get(address, self._blank))
            for address, store in self._stores()
        }

    def _stores(self) -> list[tuple[Address, Store]]:
        return [each for each in list(self._routes.made.items()) if not each[1]._is_closed]
