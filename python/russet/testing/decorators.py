"""A patch as the decorator of a function or of a class of tests."""

import contextlib
import functools
import inspect
import unittest
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

from russet.client.routes import Routes
from russet.testing.isolation import Isolation

Function: TypeAlias = Callable[..., Any]
Apply: TypeAlias = Callable[..., AbstractContextManager[Routes]]

PATCHED_CLASSES: dict[type, Isolation] = {}
"""Those whose tests are running now, under one patch that began before the class's set-up."""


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
    if issubclass(kind, unittest.TestCase):
        _cover_test_case(kind)
    else:
        _cover_methods(kind)
    return kind


@contextlib.contextmanager
def patched_class(kind: Any, *args: Any) -> Iterator[Routes]:
    with kind._russet_patch(*args) as routes:
        PATCHED_CLASSES[kind] = Isolation(routes)
        try:
            yield routes
        finally:
            del PATCHED_CLASSES[kind]


def _cover_methods(kind: Any) -> None:
    """The pytest plugin patches such a class as a whole. This is for any other caller."""

    def around() -> AbstractContextManager[Any]:
        is_patched = any(issubclass(each, kind) for each in PATCHED_CLASSES)
        return contextlib.nullcontext() if is_patched else kind._russet_patch()

    for name in dir(kind):
        method = inspect.getattr_static(kind, name)
        if name.startswith("test") and inspect.isfunction(getattr(method, "__func__", method)):
            setattr(kind, name, decorate_function(method, around))


def _cover_test_case(kind: Any) -> None:
    _cover_set_up(kind)
    # Django prepares and cleans up a test in `__call__`, around `run`.
    for name in ("__call__", "run", "debug"):
        setattr(kind, name, _covering_a_test(getattr(kind, name)))
    inherited = inspect.getattr_static(kind, "__init_subclass__")

    def cover_subclass(subclass: Any, /, **options: Any) -> None:
        inherited.__get__(None, subclass)(**options)
        if "setUpClass" in vars(subclass):
            _cover_set_up(subclass)

    kind.__init_subclass__ = classmethod(cover_subclass)


def _cover_set_up(kind: Any) -> None:
    set_up = inspect.getattr_static(kind, "setUpClass")

    def set_up_patched(actual: Any) -> None:
        if actual not in PATCHED_CLASSES:
            actual.enterClassContext(patched_class(actual))
        set_up.__get__(None, actual)()

    kind.setUpClass = classmethod(set_up_patched)


def _covering_a_test(method: Function) -> Function:
    @functools.wraps(method)
    def run(case: Any, /, *args: Any, **options: Any) -> Any:
        if vars(case).get("_russet_is_running"):
            return method(case, *args, **options)
        with contextlib.ExitStack() as stack:
            if (isolation := PATCHED_CLASSES.get(type(case))) is None:
                stack.enter_context(case._russet_patch())
            elif "setUpClass" in isolation:
                isolation.reset(["setUpClass"])
            elif not isolation.is_driven:
                isolation.keep_as("setUpClass", with_keys=True)
            case._russet_is_running = True
            stack.callback(delattr, case, "_russet_is_running")
            return method(case, *args, **options)

    return run
