"""What `Cache.cached` makes of a function or a method."""

import functools
import types
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeAlias, TypeVar, overload

from russet.patterns._call_keys import is_method

P = ParamSpec("P")
Rest = ParamSpec("Rest")
Result_co = TypeVar("Result_co", covariant=True)
Done_co = TypeVar("Done_co", covariant=True)

Function: TypeAlias = Callable[..., Any]


class Cached(Protocol[P, Result_co, Done_co]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Result_co: ...
    def delete(self, *args: P.args, **kwargs: P.kwargs) -> Done_co: ...
    def redis_key(self, *args: P.args, **kwargs: P.kwargs) -> str: ...

    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...
    @overload
    def __get__(
        self: "Cached[Concatenate[Any, Rest], Result_co, Done_co]", instance: object, owner: type, /
    ) -> "Cached[Rest, Result_co, Done_co]": ...


def make_cached(original: Any, wrap: Callable[[Function], Function]) -> Any:
    """`wrap` gives a function that has `delete` and `redis_key`. A method's are bound with it."""
    if isinstance(original, staticmethod):
        return staticmethod(wrap(original.__func__))
    if isinstance(original, classmethod):
        return _Method(wrap(original.__func__), binds_class=True)
    return _Method(wrap(original), binds_class=False) if is_method(original) else wrap(original)


class _Method:
    def __init__(self, function: Any, *, binds_class: bool) -> None:
        functools.update_wrapper(self, function)
        self._function, self._binds_class = function, binds_class
        # With these, `inspect` sees a coroutine function as one.
        self.__code__, self.__defaults__, self.__kwdefaults__ = function.__code__, None, None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        first = (owner or type(instance)) if self._binds_class else instance
        if first is None:
            return self._function
        # A bound method shows the attributes of its function, so each binding gets its own.
        unbound = self._function
        function: Any = types.FunctionType(
            unbound.__code__, unbound.__globals__, closure=unbound.__closure__
        )
        functools.update_wrapper(function, unbound)
        function.delete = functools.partial(unbound.delete, first)
        function.redis_key = functools.partial(unbound.redis_key, first)
        return types.MethodType(function, first)
