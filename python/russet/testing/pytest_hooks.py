"""A patch that lasts for many of pytest's tests: a whole run, or a decorated class."""

import contextlib
import functools
import sys
from collections.abc import Generator, Hashable, Iterator
from typing import Any

import pytest

from russet.client.redirection import begin_redirection, end_redirection
from russet.client.routes import Routes
from russet.store.store import Store
from russet.testing.clock import Clock
from russet.testing.decorators import PATCHED_CLASSES, patched_class
from russet.testing.isolation import Isolation

_IMPORTS = "imports"


class IsolatingHooks:
    """Each test starts with what its own fixtures of a wider scope wrote, and no other key."""

    def __init__(self, routes: Routes, isolation: Isolation, clock: Clock) -> None:
        self.routes, self.clock = routes, clock
        self._isolation = isolation
        isolation.is_driven = True
        self._requested: list[str] = []
        self._names: dict[Hashable, str] = {}
        """Of the fixtures whose layers go only to the tests that name them."""
        self._has_stale_layer = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, Any]:
        if _IMPORTS not in self._isolation:
            self._isolation.keep_as(_IMPORTS, with_keys=False)
        self._requested = list(getattr(item, "fixturenames", ()))
        self.clock.reset()
        self._reset()
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, Any]:
        if request.scope == "function":
            self._drop_stale_layer()
            self._requested = []  # The test's own writes begin, so nothing is reset from here on.
            return (yield)
        # One that `getfixturevalue` asks for gives no sign of which later tests use it.
        if fixturedef.argname in self._requested:
            self._drop_stale_layer()
            self._names[fixturedef] = fixturedef.argname
        with self._isolation.recording(fixturedef, is_in_a_test=not self._requested):
            return (yield)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self._names.pop(fixturedef, None)
        if fixturedef in self._isolation:
            self._isolation.forget(fixturedef)
            self._has_stale_layer = True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, Any]:
        self._requested = []
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None, Any, Any]:
        self.routes.replace_closed()
        return (yield)

    def _drop_stale_layer(self) -> None:
        """When a fixture's parameter changes, its teardown comes after the next test has begun."""
        if self._has_stale_layer and self._requested and not self._isolation.is_recording:
            self._reset()

    def _reset(self) -> None:
        self._has_stale_layer = False
        self._isolation.reset(
            layer
            for layer in self._isolation
            if layer not in self._names or self._names[layer] in self._requested
        )


def patch_run(config: pytest.Config, *, per_address: bool) -> IsolatingHooks:
    """If the process ends with the run, its exit hooks and daemon threads stay patched."""
    clock = Clock()
    routes = Routes(make=functools.partial(Store, clock=clock), per_address=per_address)
    begin_redirection(routes)

    def end() -> None:
        if not _is_last_work_of_process(config):
            end_redirection(routes)
            routes.close()

    config.add_cleanup(end)
    config.pluginmanager.register(hooks := IsolatingHooks(routes, Isolation(routes), clock))
    return hooks


@contextlib.contextmanager
def patch_class(config: pytest.Config, kind: type) -> Iterator[IsolatingHooks]:
    with patched_class(kind, clock := Clock()) as routes:
        config.pluginmanager.register(hooks := IsolatingHooks(routes, PATCHED_CLASSES[kind], clock))
        try:
            yield hooks
        finally:
            config.pluginmanager.unregister(hooks)


def _is_last_work_of_process(config: pytest.Config) -> bool:
    """Not so for a program or a test that calls `pytest.main`."""
    program = vars(sys.modules["__main__"])
    is_script = any(name.endswith("console_main") for name in program)
    is_pytest = is_script or program.get("__package__") == "pytest"
    is_outermost = list(config.invocation_params.args) == sys.argv[1:]
    return (is_pytest and is_outermost) or hasattr(config, "workerinput")
