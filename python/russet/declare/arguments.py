"""How a handler's annotations describe its arguments, which the Rust loop then converts.

A positional parameter, or `*rest`, is `bytes`, `int`, `float`, a `Literal` of lower-case words, or
`Annotated[T, converter]`; with a default it is optional. A keyword-only parameter is an option,
and options come in any order after the positional arguments:

    replace: bool = False                           REPLACE
    count: int = 10                                 COUNT 5
    limit: tuple[int, int] | None = None            LIMIT 0 5
    mode: Literal["sync", "async"] = "sync"         SYNC | ASYNC
    how: Annotated[Literal["min", "max"], Word("aggregate")] = "min"    AGGREGATE MAX

A handler whose grammar is stranger than that takes `*words: bytes`, and calls converters itself.
If a native function reads them instead, a last parameter of the type `Words` is faster: it takes
the rest of the request as one object.
"""

import inspect
from collections.abc import Callable, Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, NewType, Union, get_args, get_origin

from russet._core import Converter, Signature
from russet.declare.replies import NOT_FLOAT, NOT_INTEGER, SYNTAX

INT_MIN: int = -(2**63)
INT_MAX: int = 2**63 - 1


def integer(
    minimum: int = INT_MIN, maximum: int = INT_MAX, *, error: str = "", out_of_range: str = ""
) -> "Converter[int]":
    """`error` is the reply to any bad argument, and `out_of_range` that to a bad number only."""
    bounds = f"ERR value is out of range, value must between {minimum} and {maximum}"
    return Converter.integer(
        minimum, maximum, error or NOT_INTEGER, out_of_range or error or bounds
    )


def one_of(*words: str, error: str = SYNTAX) -> "Converter[str]":
    return Converter.word([(word, word) for word in words], error)


to_int = integer()
to_float = Converter.double(NOT_FLOAT)
_PLAIN: dict[object, "Converter[Any]"] = {bytes: Converter.verbatim(), int: to_int, float: to_float}

to_int32 = integer(-(2**31), 2**31 - 1)
Int32 = Annotated[int, to_int32]
Count = Annotated[int, integer(0, error="ERR value is out of range, must be positive")]


Words = NewType("Words", bytes)
"""The rest of a request, packed for a native function. The command declares its `syntax`."""


class Word(NamedTuple):
    """The word that introduces an option, where that is not the parameter's name."""

    spelling: str


ONCE = object()
"""Marks an option without operands that may not be repeated. Of others, the last counts."""


class _Keyword(NamedTuple):
    word: str
    parameter: int
    constant: object
    operands: list["Converter[Any]"]
    once: bool = False


class Parameters:
    """Those of a handler, after the connection."""

    def __init__(self, handler: Callable[..., object]) -> None:
        _, *parameters = inspect.signature(handler).parameters.values()
        self._packs_rest = bool(parameters) and parameters[-1].annotation is Words
        if self._packs_rest:
            parameters.pop()
        self._positional = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        self._variadic = next((p for p in parameters if p.kind is p.VAR_POSITIONAL), None)
        self._options = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
        if self._variadic and self._options:
            raise TypeError(f"{handler} cannot have both *arguments and options")

    def arity(self, name_words: int) -> int:
        required = sum(p.default is p.empty for p in self._positional)
        takes_more = self._variadic or self._options or self._packs_rest
        is_exact = required == len(self._positional) and not takes_more
        return (name_words + required) * (1 if is_exact else -1)

    def signature(self, surplus_error: str) -> Signature:
        return Signature(
            [_converter(p.annotation) for p in self._positional],
            _converter(self._variadic.annotation) if self._variadic else None,
            self._packs_rest,
            [word for at, p in enumerate(self._options) for word in _keywords(at, p)],
            [(p.name, p.default) for p in self._options],
            surplus_error,
        )

    def syntax(self, needs_variadic: bool) -> str:
        """The arguments as a manual writes them."""
        parts = [_shown(p) if p.default is p.empty else f"[{_shown(p)}]" for p in self._positional]
        if self._variadic:
            one = _spelling(self._variadic.name).removesuffix("s")
            parts.append(f"{one} [{one} ...]" if needs_variadic else f"[{one} ...]")
        for option in self._options:
            choices = [
                " ".join([keyword.word.upper(), *[_shown(option)] * len(keyword.operands)])
                for keyword in _keywords(0, option)
            ]
            parts.append(f"[{' | '.join(choices)}]")
        return " ".join(parts)


def _unwrap(annotation: Any) -> tuple[Any, list[object]]:
    """The type within `Annotated` and `| None`, and the metadata met on the way."""
    if get_origin(annotation) is Annotated:
        inner, metadata = _unwrap(annotation.__origin__)
        return inner, [*annotation.__metadata__, *metadata]
    if get_origin(annotation) in (Union, UnionType):
        return _unwrap(next(arm for arm in get_args(annotation) if arm is not NoneType))
    return annotation, []


def _converter(annotation: Any) -> "Converter[Any]":
    kind, metadata = _unwrap(annotation)
    for item in metadata:
        if isinstance(item, Converter):
            return item
    return one_of(*get_args(kind)) if get_origin(kind) is Literal else _PLAIN[kind]


def _keywords(at: int, option: inspect.Parameter) -> Iterator[_Keyword]:
    kind, metadata = _unwrap(option.annotation)
    named = [item.spelling for item in metadata if isinstance(item, Word)]
    word = named[0] if named else _spelling(option.name)
    if kind is bool:
        yield _Keyword(word, at, True, [], ONCE in metadata)
    elif get_origin(kind) is Literal and not named:
        yield from (_Keyword(choice, at, choice, [], ONCE in metadata) for choice in get_args(kind))
    elif get_origin(kind) is tuple and not any(isinstance(m, Converter) for m in metadata):
        yield _Keyword(word, at, None, [_converter(operand) for operand in get_args(kind)])
    else:
        yield _Keyword(word, at, None, [_converter(option.annotation)])


def _spelling(name: str) -> str:
    return name.strip("_").replace("_", "-")


def _shown(parameter: inspect.Parameter) -> str:
    kind, _ = _unwrap(parameter.annotation)
    if get_origin(kind) is Literal:
        return f"<{' | '.join(get_args(kind)).upper()}>"
    return _spelling(parameter.name)
