"""`russet.patch`."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

from russet.client.redirection import redirected
from russet.client.routes import Routes, read_address
from russet.store.owner import Clock
from russet.store.store import Store
from russet.testing.clock import time_of_patches
from russet.testing.decorators import decorate_class, decorate_function

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


class Patch:
    """It can be used any number of times, and makes its stores anew for each."""

    def __init__(
        self, store: Store | None, addresses: Mapping[str, Store], per_address: bool
    ) -> None:
        for each in (*([] if store is None else [store]), *addresses.values()):
            if not isinstance(each, Store):
                hint = "; as a decorator, write @russet.patch()" * callable(each)
                raise TypeError(f"patch takes a russet.Store, not {each!r}{hint}")
        self._store, self._per_address = store, per_address
        self._fixed = {read_address(written): each for written, each in addresses.items()}
        self._entered: list[contextlib.ExitStack] = []

    def __enter__(self) -> Store:
        with contextlib.ExitStack() as stack:
            store = stack.enter_context(self._applied()).default
            self._entered.append(stack.pop_all())
        return store

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __call__(self, target: Decorated) -> Decorated:
        if inspect.isclass(target):
            return cast(Decorated, decorate_class(target, self._applied))
        return cast(Decorated, decorate_function(target, self._applied))

    def start(self) -> Store:
        """Begin as `with` does, until `stop`."""
        return self.__enter__()

    def stop(self) -> None:
        if self._entered:
            self._entered.pop().close()

    @contextlib.contextmanager
    def _applied(self, clock: Clock | None = None) -> Iterator[Routes]:
        make = functools.partial(Store, clock=clock or time_of_patches)
        routes = Routes(self._store, self._fixed, make=make, per_address=self._per_address)
        with contextlib.closing(routes), redirected(routes):
            yield routes


def patch(
    store: Store | None = None,
    *,
    addresses: Mapping[str, Store] | None = None,
    per_address: bool = False,
) -> Patch:
    """Send every redis-py and valkey-py client in this process to `store`, or to a new empty one.

    It is a context manager that gives the store, and a decorator of functions and test classes.
    `addresses` has other stores for some addresses, such as `"cache:6379"`. With `per_address`,
    every address but `localhost:6379` gets a new store of its own.
    """
    return Patch(store, addresses or {}, per_address)
