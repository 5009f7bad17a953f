"""A patch as the decorator of a function or of a class of tests."""

import contextlib
import functools
import inspect
import unittest
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, TypeAlias

from russet.client.routes import Routes
from russet.testing.isolation import Isolation

Function: TypeAlias = Callable[..., Any]
Apply: TypeAlias = Callable[..., AbstractContextManager[Routes]]

PATCHED_CLASSES: dict[type, Isolation] = {}
"""Those whose tests are running now, under one patch that began before the class's set-up."""
_RUNNING_CASES: list[unittest.TestCase] = []
_IN_A_METHOD = ContextVar("_IN_A_METHOD", default=False)
"""A test that calls the one that it overrides keeps its store."""


def decorate_function(function: Function, around: Callable[[], AbstractContextManager[Any]]) -> Any:
    """The patch lasts while the body runs, which for a fixture is until its teardown ends."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate_function(function.__func__, around))
    if not callable(function) or type(function).__module__.startswith("_pytest."):
        raise TypeError(
            f"russet.patch() decorates a function or a class, not {function!r}; "
            "put it below other decorators, such as @pytest.fixture"
        )

    def call(*args: Any, **options: Any) -> Any:
        with around():
            return function(*args, **options)

    async def call_and_await(*args: Any, **options: Any) -> Any:
        with around():
            return await function(*args, **options)

    def generate(*args: Any, **options: Any) -> Any:
        with around():
            return (yield from function(*args, **options))

    async def generate_async(*args: Any, **options: Any) -> Any:
        with around():
            async with contextlib.aclosing(function(*args, **options)) as source:
                resume, sent = source.asend, None
                while True:
                    try:
                        item = await resume(sent)
                    except StopAsyncIteration:
                        return
                    try:
                        resume, sent = source.asend, (yield item)
                    except Exception as error:
                        resume, sent = source.athrow, error

    for is_of_kind, wrapper in (
        (inspect.iscoroutinefunction, call_and_await),
        (inspect.isgeneratorfunction, generate),
        (inspect.isasyncgenfunction, generate_async),
    ):
        if is_of_kind(function):
            return functools.wraps(function)(wrapper)
    return functools.wraps(function)(call)


def decorate_class(kind: Any, apply: Apply) -> Any:
    """Each test starts with what the class's set-up wrote. Subclasses are patched too."""
    kind._russet_patch = staticmethod(apply)
    _cover(kind)
    own = vars(kind).get("__init_subclass__")

    def cover_subclass(subclass: Any, /, **options: Any) -> None:
        _bound(own, kind, "__init_subclass__", None, subclass)(**options)
        _cover(subclass)

    kind.__init_subclass__ = classmethod(cover_subclass)
    return kind


@contextlib.contextmanager
def patched_class(kind: Any, *args: Any) -> Iterator[Routes]:
    with kind._russet_patch(*args) as routes:
        PATCHED_CLASSES[kind] = Isolation(routes)
        try:
            yield routes
        finally:
            del PATCHED_CLASSES[kind]


def _cover(kind: Any) -> None:
    """Each subclass needs wrappers of its own, since a mixin may come before its base's."""
    if issubclass(kind, unittest.TestCase):
        _cover_set_up(kind)
        # Django prepares and cleans up a test in `__call__`, around `run`.
        for name in ("__call__", "run", "debug"):
            setattr(kind, name, _covering_a_test(kind, name))
    else:
        _cover_methods(kind)
    for subclass in kind.__subclasses__():
        _cover(subclass)


def _bound(own: Any, kind: Any, name: str, instance: object, actual: type) -> Any:
    """The method that `kind` had, or else the next in the resolution order of `actual`."""
    if own is not None:
        return own.__get__(instance, actual)
    return getattr(super(kind, actual if instance is None else instance), name)


def _cover_methods(kind: Any) -> None:
    """The pytest plugin patches such a class as a whole. This is for any other caller."""

    @contextlib.contextmanager
    def around() -> Iterator[None]:
        patched = (*PATCHED_CLASSES, *map(type, _RUNNING_CASES))
        with contextlib.ExitStack() as stack:
            if not (_IN_A_METHOD.get() or any(issubclass(each, kind) for each in patched)):
                stack.enter_context(kind._russet_patch())
                stack.callback(_IN_A_METHOD.set, False)
                _IN_A_METHOD.set(True)
            yield

    for name in dir(kind):
        method = inspect.getattr_static(kind, name, None)
        if name.startswith("test") and inspect.isfunction(getattr(method, "__func__", method)):
            setattr(kind, name, decorate_function(method, around))


def _cover_set_up(kind: Any) -> None:
    own = vars(kind).get("setUpClass")

    def set_up_patched(actual: Any) -> None:
        # A subclass may call `Base.setUpClass()` by name, and nothing would end a patch of `Base`.
        if not any(issubclass(each, actual) for each in PATCHED_CLASSES):
            actual.enterClassContext(patched_class(actual))
        _bound(own, kind, "setUpClass", None, actual)()

    kind.setUpClass = classmethod(set_up_patched)


def _covering_a_test(kind: Any, name: str) -> Function:
    own = vars(kind).get(name)

    @functools.wraps(getattr(kind, name))
    def run(case: Any, /, *args: Any, **options: Any) -> Any:
        method = _bound(own, kind, name, case, type(case))
        if any(each is case for each in _RUNNING_CASES):
            return method(*args, **options)
        with contextlib.ExitStack() as stack:
            if (isolation := PATCHED_CLASSES.get(type(case))) is None:
                stack.enter_context(case._russet_patch())
            elif "setUpClass" in isolation:
                isolation.reset(["setUpClass"])
            elif not isolation.is_driven:
                isolation.keep_as("setUpClass", with_keys=True)
            _RUNNING_CASES.append(case)
            stack.callback(_RUNNING_CASES.remove, case)
            return method(*args, **options)

    return run
