"""pytest's fixtures and `--russet`. Nothing heavy is imported until one of them is used."""

import contextlib
import weakref
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from russet.testing.clock import Clock

if TYPE_CHECKING:
    from russet import Redis, Store
    from russet.asyncio import Redis as AsyncRedis
    from russet.testing.pytest_hooks import IsolatingHooks

_RUN = pytest.StashKey["IsolatingHooks"]()
_CLASS = pytest.StashKey[tuple["IsolatingHooks", contextlib.ExitStack]]()
_URLS = weakref.WeakKeyDictionary["Store", str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("russet")
    group.addoption(
        "--russet",
        action="store_true",
        help="send every redis-py and valkey-py client to a store that is emptied for each test",
    )
    group.addoption(
        "--russet-per-address",
        action="store_true",
        help="as --russet, with a store for each address",
    )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, Any]:
    """Before any conftest.py, and before pytest-django loads the settings."""
    _patch_run(early_config, early_config.known_args_namespace)
    return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """The earlier hook is missed if it is a conftest.py that loads this plugin."""
    _patch_run(config, config.option)


def _patch_run(config: pytest.Config, flags: Any) -> None:
    if _RUN in config.stash or not (flags.russet or flags.russet_per_address):
        return
    from russet.testing.pytest_hooks import patch_run

    config.stash[_RUN] = patch_run(config, per_address=flags.russet_per_address)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(
    item: pytest.Item, nextitem: pytest.Item | None
) -> Generator[None, Any, Any]:
    """Patch a class that `russet.patch()` decorates, from before its fixtures until after them."""
    kind, stash = getattr(item, "cls", None), item.config.stash
    if kind is None or not hasattr(kind, "_russet_patch"):
        return (yield)
    if _CLASS not in stash:
        from russet.testing.pytest_hooks import patch_class

        undo = contextlib.ExitStack()
        item.config.add_cleanup(undo.close)  # A run may stop in the middle of a class.
        stash[_CLASS] = undo.enter_context(patch_class(item.config, kind)), undo
        undo.callback(stash.__delitem__, _CLASS)
    try:
        return (yield)
    finally:
        if getattr(nextitem, "cls", None) is not kind:
            stash[_CLASS][1].close()


def _wider_patch(config: pytest.Config) -> "IsolatingHooks | None":
    return config.stash[_CLASS][0] if _CLASS in config.stash else config.stash.get(_RUN, None)


@pytest.fixture
def russet_clock(pytestconfig: pytest.Config) -> Iterator[Clock]:
    """The clock of `russet_store` and of patches' stores, which can be advanced, set and frozen."""
    clock = wider.clock if (wider := _wider_patch(pytestconfig)) else Clock()
    with clock._leading_patches():
        yield clock


@pytest.fixture
def russet_store(pytestconfig: pytest.Config, russet_clock: Clock) -> Iterator["Store"]:
    """An empty store in memory. With `--russet` or in a patched class, it is that patch's."""
    from russet import Store

    if wider := _wider_patch(pytestconfig):
        yield wider.routes.default
        return
    with Store(clock=russet_clock) as store:
        yield store


@pytest.fixture
def russet_redis(russet_store: "Store") -> "Redis":
    """A redis-py client of `russet_store`."""
    from russet import Redis

    return Redis(store=russet_store)


@pytest.fixture
def russet_async_redis(russet_store: "Store") -> "AsyncRedis":
    """A redis.asyncio client of `russet_store`, which works on any event loop."""
    from russet.asyncio import Redis

    return Redis(store=russet_store)


@pytest.fixture
def russet_url(russet_store: "Store") -> str:
    """A `redis://` URL of `russet_store` on loopback, for any client in any process."""
    if russet_store not in _URLS:  # With `--russet`, every test has the same store.
        _URLS[russet_store] = russet_store.serve()
    return _URLS[russet_store]


@pytest.fixture
def russet_patch(russet_store: "Store") -> Iterator["Store"]:
    """Every redis-py and valkey-py client goes to `russet_store`, whatever its address."""
    from russet.client.redirection import redirected

    with redirected(russet_store):
        yield russet_store
