"""The key of a call to a cached function: the function's name, what it carries, and the arguments.

Functions of one name differ in what they carry: the variables that they close over, the object that
they are bound to, the arguments of a partial. What of that has a text goes into the key, as a
digest. The rest, such as a connection or a list that may change, can be compared only within this
process. It is kept as a witness, and a second function with the same digest but other witnesses is
refused.
"""

import contextlib
import copyreg
import functools
import inspect
import types
from collections.abc import Callable, Iterable
from typing import Any

from russet.patterns._caller import Server
from russet.patterns._first_seen import FirstSeen, Same
from russet.patterns._key_text import (
    NO_TEXT,
    Written,
    attributes,
    digest_of,
    full_name,
    instance_text,
    is_constant,
    key_text,
    text_if_any,
)

_DEPTH = 2  # Reaches `shop.settings.rate`, but not all of a program that `shop` refers to.

_first_seen: dict[Server, FirstSeen] = {}


def key_by_arguments(function: Any, server: Server, cache_name: str) -> Callable[..., str]:
    """Calls that mean the same, whether by position, keyword or default, have the same key."""
    signature = _signature(function)
    parameters = list(signature.parameters.values())
    # Other defaults are in each key, as arguments.
    textless = {each.name: each.default for each in parameters if not text_if_any(each.default)}

    def take_survey() -> _Survey:
        survey = _Survey()
        survey.add_callable(function, with_defaults=False)
        survey.add_all(textless.items())
        return survey

    survey = take_survey()
    name, variables = survey.texts[0], survey.variables
    first_prefix = _prefix(survey, server, cache_name)

    @functools.cache
    def prefix() -> str:
        """A variable may be given its value between the decoration and the first call."""
        if all(_content(cell) is value for cell, value in variables):
            return first_prefix
        return _prefix(take_survey(), server, cache_name)

    takes_self = is_method(function) and next(iter(signature.parameters), None) == "self"

    def as_argument(parameter: inspect.Parameter, value: Any) -> Any:
        if parameter.kind is parameter.VAR_POSITIONAL:
            return list(value)
        if parameter.name in textless and value is parameter.default:
            return Written("default()")
        if takes_self and parameter.name == "self":
            return Written(instance_text(value))
        return value

    def key_of(*args: Any, **kwargs: Any) -> str:
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        start = prefix()
        try:
            return start + key_text(list(map(as_argument, parameters, call.arguments.values())))
        except NO_TEXT as error:
            raise TypeError(f"cannot make a cache key for {name} ({error}): pass key=") from None

    return key_of


def format_name(serializer: Any) -> str:
    """A module's name, or else a digest of its two functions and what they carry."""
    if inspect.ismodule(serializer):
        return serializer.__name__
    survey = _Survey()
    survey.add_callable(serializer.dumps)
    survey.add_callable(serializer.loads)
    return digest_of(survey.texts)


def is_method(function: object) -> bool:
    """Whether this is an unbound function that was defined in the body of a class."""
    if not inspect.isfunction(function):
        return False
    outer = function.__qualname__.rpartition(".")[0]
    return bool(outer) and not outer.endswith(">")


def _signature(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # Some built-in functions and descriptors do not tell.
        return inspect.signature(lambda *args, **kwargs: None)


def _prefix(survey: "_Survey", server: Server, cache_name: str) -> str:
    if server not in _first_seen:
        server.when_gone(lambda: _first_seen.pop(server, None))
    name, *carried = survey.texts
    prefix = f"{name}<{digest_of(carried)}>" if carried else name
    first_seen = _first_seen.setdefault(server, FirstSeen())
    if not first_seen.agrees((cache_name, name), prefix, survey.witnesses):
        raise TypeError(
            f"cache {cache_name!r} cannot tell this {name} from an earlier one: pass key= with a"
            " function whose keys differ from the other's, or use a Cache of another name"
        )
    return prefix


class _Survey:
    """What tells one callable from another. The first of `texts` is its name."""

    def __init__(self, visited: Iterable[object] = (), depth: int = _DEPTH) -> None:
        self.texts: list[str] = []
        self.witnesses: list[object] = []
        self.variables: list[tuple[types.CellType, object]] = []
        self._visited, self._depth = list(visited), depth

    def add_callable(self, function: Any, *, with_defaults: bool = True) -> None:
        if isinstance(function, functools.partial):
            self.add_callable(function.func, with_defaults=with_defaults)
            self.add_all([*enumerate(function.args), *sorted(function.keywords.items())])
        elif inspect.ismethod(function):
            self.add_callable(function.__func__, with_defaults=with_defaults)
            self._add("self", function.__self__)
        elif "__wrapped__" in dir(function):
            self.add_callable(function.__wrapped__, with_defaults=with_defaults)
            self._add_decorator(function)
        elif inspect.isfunction(function):
            self.texts.append(full_name(function))
            self._add_body(function, with_defaults=with_defaults)
        elif _is_named_code(function):
            self.texts.append(full_name(function))
            if "<locals>" in function.__qualname__:
                self.witnesses.append(Same(function))
            if not isinstance(getattr(function, "__self__", None), types.ModuleType | None):
                self._add("self", function.__self__)
        else:
            self.texts.append(full_name(type(function)))
            self._add("self", function)

    def add_all(self, variables: Iterable[tuple[object, object]]) -> None:
        for name, value in variables:
            self._add(name, value)

    def _add(self, name: object, value: Any) -> None:
        if inspect.ismodule(value):
            self.texts.append(f"{name}={value.__name__}")
        elif _is_code(value):
            self._add_code(name, value)
        else:
            text = text_if_any(value)
            if not (text and is_constant(value)):
                self.witnesses.append(Same(value))
            if text is None:
                self._add_parts(name, value)
            elif text not in ("[]", "{}"):  # These are there to be filled, and say nothing.
                self.texts.append(f"{name}={text}")

    def _add_code(self, name: object, code: object) -> None:
        for number, earlier in enumerate(self._visited):
            if code is earlier:
                self.texts.append(f"{name}=#{number}")
                return
        self._visited.append(code)
        self.texts.append(f"{name}=")
        self.add_callable(code)

    def _add_parts(self, name: object, value: Any) -> None:
        parts = _Survey(self._visited, self._depth - 1)
        if name != "self" and hasattr(type(value), "close"):
            parts.add_all(_address_of(value))
            if not parts.texts:
                return
        elif self._depth:
            parts.add_all(sorted(attributes(value).items()) or _recipe_of(value))
            if isinstance(value, dict):
                parts.add_all((text_if_any(key), item) for key, item in list(value.items()))
            elif isinstance(value, list | tuple):
                parts.add_all(enumerate(value))
        self.texts.append(f"{name}={full_name(type(value))}({digest_of(parts.texts)})")

    def _add_body(self, function: types.FunctionType, *, with_defaults: bool) -> None:
        code = function.__code__
        self.witnesses += [_code_digest(code), list(map(text_if_any, vars(function).values()))]
        if code.co_name == "<lambda>":
            self.texts.append(_code_digest(code))
        if is_method(function) and "<locals>" in function.__qualname__:
            self.witnesses.append(Same(function))  # Many classes may have its class's name.
        if with_defaults:
            self.add_all(enumerate(function.__defaults__ or ()))
            self.add_all((function.__kwdefaults__ or {}).items())
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                value = cell.cell_contents
            except ValueError:  # It is not assigned yet, as the name of a recursive function is.
                if name not in (code.co_name, "__class__"):
                    self.witnesses.append(Same(cell))
            else:
                self.variables.append((cell, value))
                self._add(name, value)

    def _add_decorator(self, wrapper: Any) -> None:
        """One that uses `wraps` leaves the key as it is, so all that it carries is a witness."""
        layer = _Survey([*self._visited, wrapper, wrapper.__wrapped__], self._depth)
        if inspect.isfunction(wrapper):
            layer._add_body(wrapper, with_defaults=True)
        else:
            layer.texts.append(full_name(type(wrapper)))
            layer.add_all(each for each in attributes(wrapper).items() if each[0][:2] != "__")
        self.witnesses += [layer.texts, layer.witnesses]


def _content(cell: types.CellType) -> object:
    with contextlib.suppress(ValueError):
        return cell.cell_contents
    return cell


def _address_of(connection: object) -> list[tuple[str, str]]:
    """Its other attributes differ in each process, and would keep those apart."""
    public = (each for each in attributes(connection).items() if not each[0].startswith("_"))
    return sorted((name, value) for name, value in public if isinstance(value, str))


def _recipe_of(value: object) -> list[tuple[object, object]]:
    """What pickle would make it from: a built-in object, such as a pattern, has no attributes."""
    reduce = copyreg.dispatch_table.get(type(value), lambda value: value.__reduce_ex__(4))
    with contextlib.suppress(Exception):
        return [] if isinstance(value, dict | list | tuple) else list(enumerate(reduce(value)[1:3]))
    return []


def _is_named_code(value: object) -> bool:
    """`isroutine` also accepts any object that has `__get__`."""
    return inspect.isclass(value) or (inspect.isroutine(value) and hasattr(value, "__qualname__"))


def _is_code(value: object) -> bool:
    return (
        _is_named_code(value)
        or isinstance(value, functools.partial)
        or (callable(value) and "__wrapped__" in dir(value))
    )


def _code_digest(code: types.CodeType) -> str:
    """What the code does, wherever in a file it stands."""
    constants = [
        _code_digest(each) if inspect.iscode(each) else text_if_any(each) or repr(each)
        for each in code.co_consts
    ]
    return digest_of([code.co_code, code.co_names, code.co_varnames, constants])
