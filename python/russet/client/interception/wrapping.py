"""Wrapping the methods of another library's classes."""

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

Method: TypeAlias = Callable[..., Any]

_WRAPPERS = weakref.WeakSet[Method]()


def wrap(owner: type | None, names: str, wrapper: Method) -> None:
    """Have `wrapper(method, self, ...)` called for each named method, and wrap none twice.

    A name that `owner` lacks belongs to another version of the library, and is passed over.
    """
    if not isinstance(owner, type):
        return
    for name in names.split():
        method = inspect.getattr_static(owner, name, None)
        if inspect.isfunction(method) and not _is_wrapped(method):
            wrapped = _around(method, wrapper)
            _WRAPPERS.add(wrapped)
            setattr(owner, name, wrapped)


def _is_wrapped(method: Method) -> bool:
    """A mock that was on a method takes the wrapper away with it, so this asks the method."""
    return inspect.unwrap(method, stop=_WRAPPERS.__contains__) in _WRAPPERS


def _around(method: Method, wrapper: Method) -> Method:
    def call(self: object, /, *args: Any, **options: Any) -> Any:
        return wrapper(method, self, *args, **options)

    async def call_and_await(self: object, /, *args: Any, **options: Any) -> Any:
        return await wrapper(method, self, *args, **options)

    return functools.wraps(method)(call_and_await if inspect.iscoroutinefunction(method) else call)
