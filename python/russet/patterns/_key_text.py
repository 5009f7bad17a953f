"""Values as text for a cache key: the same in every process, and never the same for two values.

What JSON holds exactly is written as JSON. Anything else is written `type(...)`, which no JSON is.
"""

import contextlib
import dataclasses
import datetime
import enum
import hashlib
import inspect
import json
import operator
import re
import secrets
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

from russet.patterns._first_seen import FirstSeen, Same

NO_TEXT = (TypeError, RecursionError)

_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON writes a pair of these as it does one emoji.
_class_texts = WeakKeyDictionary[type, str]()
_classes = FirstSeen()
_being_described = ContextVar[tuple[type, ...]]("being_described", default=())


@dataclass(frozen=True)
class Written:
    """Stands for a value whose text is already known."""

    text: str


def key_text(value: Any) -> str:
    """Raises one of `NO_TEXT` for a value that has no such text."""
    kind = type(value)
    if kind is Written:
        return str(value.text)
    if value is None or kind in (bool, int, float):
        return json.dumps(value)
    if kind is str and not _SURROGATE.search(value):
        return json.dumps(value)
    if kind is list:
        return f"[{_listed(value)}]"
    if kind is dict:
        return f"{{{_entries(value)}}}"
    if isinstance(value, type):
        return f"type({_class_text(value)})"
    if isinstance(value, enum.Enum):
        return f"{_class_text(kind)}({_member(value)})"
    for base, write in _WRITERS.items():
        if isinstance(value, base):
            added = {} if kind is base or base in _HAVE_CACHES else attributes(value)
            return f"{_class_text(kind)}({write(value)}){key_text(added) if added else ''}"
    if dataclasses.is_dataclass(value):
        return f"{_class_text(kind)}({_entries(attributes(value))})"
    raise TypeError(f"it cannot hold a {kind.__qualname__}")


def text_if_any(value: Any) -> str | None:
    try:
        return key_text(value)
    except NO_TEXT:
        return None


def digest_of(parts: list[Any]) -> str:
    return hashlib.blake2b(key_text(parts).encode(), digest_size=16).hexdigest()


def instance_text(instance: Any) -> str:
    """As `key_text`, but an object of an ordinary class is told by its attributes."""
    kind: Any = type(instance)
    if kind.__new__ is object.__new__ and not isinstance(instance, tuple(_WRITERS)):
        return f"{_class_text(kind)}({_entries(attributes(instance))})"
    return key_text(instance)


def is_constant(value: Any) -> bool:
    """Whether a value that has a text will always have that one."""
    if isinstance(value, tuple | frozenset):
        return all(map(is_constant, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type | enum.Enum):
        frozen = value.__dataclass_params__.frozen  # type: ignore[attr-defined]
        return frozen and all(map(is_constant, attributes(value).values()))
    return not isinstance(value, list | dict | set | bytearray)


def full_name(thing: Any) -> str:
    return f"{getattr(thing, '__module__', None)}.{thing.__qualname__}"


def attributes(instance: object) -> dict[str, Any]:
    """Those in its `__dict__` and its slots."""
    state: Any = object.__getstate__(instance)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    return {**(in_dict or {}), **(in_slots or {})}


def _class_text(kind: type) -> str:
    """Many classes may have one name. All but a module's own count by what they first held."""
    if kind not in _class_texts:
        name, outer = full_name(kind), _being_described.get()
        if kind in outer or (outer and _is_in_its_module(kind)):
            return name
        token = _being_described.set((*outer, kind))
        try:
            text = name + _what_sets_apart(kind, name)
        finally:
            _being_described.reset(token)
        if outer:
            return text
        _class_texts.setdefault(kind, text)
    return _class_texts[kind]


def _what_sets_apart(kind: type, name: str) -> str:
    texts, witnesses = [], []
    for label, value in _holdings(kind):
        if text := text_if_any(value):
            texts.append(f"{label}={text}")
        else:
            witnesses.append(Same(value))
    digest = digest_of(texts)
    if _is_in_its_module(kind) and _classes.agrees(name, "", digest):
        return ""
    return f"<{digest if _classes.agrees(name, digest, witnesses) else secrets.token_hex(16)}>"


def _holdings(kind: type) -> Iterator[tuple[str, object]]:
    """Its bases, its attributes, and its methods with what they carry."""
    yield "bases", kind.__bases__
    for name, value in list(vars(kind).items()):
        method = value.__func__ if isinstance(value, classmethod | staticmethod) else value
        method = value.fget if isinstance(value, property) else method
        if inspect.isfunction(method):
            if not name.startswith("__"):  # A dataclass compiles such methods for each class.
                yield name, method.__code__
            yield from ((name, default) for default in method.__defaults__ or ())
            for cell in method.__closure__ or ():
                with contextlib.suppress(ValueError):
                    yield name, cell.cell_contents
        elif not (name.startswith(("__", "_abc_")) or hasattr(type(value), "__get__")):
            yield name, value


def _is_in_its_module(kind: type) -> bool:
    with contextlib.suppress(KeyError, AttributeError):
        return operator.attrgetter(kind.__qualname__)(sys.modules[kind.__module__]) is kind
    return False


def _listed(values: Iterable[Any]) -> str:
    return ",".join(map(key_text, values))


def _unordered(values: Iterable[Any]) -> str:
    return ",".join(sorted(map(key_text, values)))


def _entries(mapping: dict[Any, Any]) -> str:
    all_text = all(type(key) is str for key in mapping)
    keys = sorted(mapping) if all_text else sorted(mapping, key=key_text)
    return ",".join(f"{key_text(key)}:{key_text(mapping[key])}" for key in keys)


def _member(member: enum.Enum) -> str:
    is_named = type(member).__members__.get(member.name) is member  # Combined flags are not.
    return member.name if is_named else key_text([member.value])


def _moment(moment: datetime.datetime | datetime.time) -> str:
    """Two zones may agree now and differ tomorrow, so the zone's name counts too."""
    zone = getattr(moment.tzinfo, "key", None) or moment.tzname()
    return _listed([moment.isoformat(), zone, moment.fold])


# A subclass comes before its base.
_WRITERS: dict[type, Callable[[Any], str]] = {
    str: lambda text: text.encode(errors="surrogatepass").hex(),
    int: int.__repr__,
    float: float.__repr__,
    complex: complex.__repr__,
    bytes: bytes.hex,
    bytearray: bytearray.hex,
    tuple: _listed,
    list: _listed,
    set: _unordered,
    frozenset: _unordered,
    OrderedDict: lambda mapping: _listed(map(list, mapping.items())),
    dict: _entries,
    range: repr,
    UUID: str,
    Decimal: str,
    Fraction: str,
    datetime.datetime: _moment,
    datetime.time: _moment,
    datetime.date: datetime.date.isoformat,
    datetime.timedelta: lambda span: _listed([span.days, span.seconds, span.microseconds]),
    PurePath: lambda path: key_text(str(path)),
}
_HAVE_CACHES = (PurePath, datetime.datetime, datetime.time, datetime.date, datetime.timedelta)
