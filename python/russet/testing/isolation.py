"""One patch for many tests, with its stores put back to a known state before each.

The stores themselves stay, so a worker or a subscriber that serves many tests keeps its connection.
"""

import contextlib
from collections.abc import Hashable, Iterable, Iterator

from russet.client.routes import Routes
from russet.store.addresses import Address
from russet.store.store import Store
from russet.testing.contents import Contents
from russet.testing.layers import Layer, Recording, put_layers


class Isolation:
    """It keeps the layers of each set-up, such as a fixture, under a name.

    Only stores that the patch has made are touched, and never one that its caller gave it.
    """

    def __init__(self, routes: Routes) -> None:
        self._routes = routes
        self._layers: list[tuple[Hashable, dict[Address, Layer]]] = []
        """In the order of their making. A set-up that another interrupts has more than one."""
        self._laid: list[dict[Address, Layer]] = []
        """Those that are in the stores now."""
        self._running: list[Hashable] = []
        self._recordings: dict[Address, Recording] = {}
        self.is_driven = False
        """Whether the pytest plugin decides when to reset."""
        with Store() as new:
            self._blank = Contents.of(new)

    def __contains__(self, name: Hashable) -> bool:
        return any(name == each for each in self)

    def __iter__(self) -> Iterator[Hashable]:
        return (name for name, _ in self._layers)

    @property
    def is_recording(self) -> bool:
        return bool(self._running)

    def keep_as(self, name: Hashable, *, with_keys: bool) -> None:
        """Make a layer of all that the stores hold."""
        layers = {address: self._whole(store) for address, store in self._stores()}
        for layer in () if with_keys else layers.values():
            layer.change.keys.clear()
        self._layers.append((name, layers))

    @contextlib.contextmanager
    def recording(self, name: Hashable, *, is_in_a_test: bool) -> Iterator[None]:
        """If it `is_in_a_test`, the stores hold that test's writes too, which are no part of it."""
        if self._running:
            self._finish_recordings()
        self._running.append(name)
        try:
            self._begin_recordings(is_in_a_test)
            yield
        finally:
            self._finish_recordings()
            self._running.pop()
            if self._running:
                self._begin_recordings(is_in_a_test)

    def forget(self, name: Hashable) -> None:
        self._layers = [each for each in self._layers if each[0] != name]

    def reset(self, names: Iterable[Hashable]) -> None:
        """Leave nothing in the stores but these layers."""
        wanted = set(names)
        self._laid = [layers for name, layers in self._layers if name in wanted]
        self._routes.replace_closed()
        for address, store in self._stores():
            put_layers(store, self._blank, self._laid_at(address))

    def _begin_recordings(self, is_in_a_test: bool) -> None:
        self._recordings = {
            address: Recording(store, self._laid_at(address), is_in_a_test=is_in_a_test)
            for address, store in self._stores()
        }

    def _finish_recordings(self) -> None:
        recordings, self._recordings = self._recordings, {}
        recorded = {each.store: each.finish() for each in recordings.values()}
        layers = {
            address: recorded.get(store) or self._whole(store) for address, store in self._stores()
        }
        self._layers.append((self._running[-1], layers))
        self._laid.append(layers)

    def _whole(self, store: Store) -> Layer:
        return Layer(Contents.of(store).since(self._blank))

    def _laid_at(self, address: Address) -> list[Layer]:
        return [layers[address] for layers in self._laid if address in layers]

    def _stores(self) -> list[tuple[Address, Store]]:
        return [each for each in list(self._routes.made.items()) if not each[1]._is_closed]
