"""The caller's functions from rows to keys, and the changes that they cannot be asked about."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from russet.patterns._arguments import Id
from russet.patterns._binlog.changes import Change, Unmapped
from russet.patterns._binlog.rows import NoColumnError, Row
from russet.patterns._binlog.server import Table
from russet.patterns._binlog.sql import tokenize
from russet.patterns._cache import Cache
from russet.patterns._invalidator import check_keys

_Bare: TypeAlias = Callable[[Mapping[str, Any]], str | Iterable[str]]
_Paired: TypeAlias = tuple[Cache, Callable[[Mapping[str, Any]], Id | Iterable[Id] | None]]
TableKeys: TypeAlias = _Bare | _Paired | Sequence[_Bare | _Paired]


class Unknown(NamedTuple):
    """Some of a table's keys are stale, and there is no telling which."""

    table: str
    cache: str | None  # The name of the one they are in, or None for a bare function's.
    cause: str
    may_be_new: bool


class _KeyFunction(NamedTuple):
    cache: Cache | None
    function: Callable[[Mapping[str, Any]], Any]

    def keys(self, row: Row) -> list[str]:
        found = self.function(row)
        one = isinstance(found, str | bytes) or not isinstance(found, Iterable)
        keys = [found] if one else list(found)
        if self.cache is None:
            check_keys(keys)
            return keys
        return _in_cache(self.cache, [key for key in keys if key is not None])

    def unknown(self, table: Table, cause: str, may_be_new: bool) -> Unknown:
        return Unknown(str(table), self.cache._name if self.cache else None, cause, may_be_new)


class KeyFunctions:
    def __init__(self, keys: Mapping[str, TableKeys]) -> None:
        if not keys:
            raise ValueError("keys must name at least one table")
        self._of: dict[Table, list[_KeyFunction]] = {}
        for name, given in keys.items():
            self._of.setdefault(_table(name), []).extend(_key_functions(name, given))
        self.tables = list(self._of)
        functions = (function for each in self._of.values() for function in each)
        self.caches = {cache._name: cache for cache, _ in functions if cache}

    def apply(self, change: Change | Unmapped) -> tuple[set[str], list[Unknown]]:
        functions = self._of[change.table]
        if isinstance(change, Unmapped):
            return set(), [f.unknown(change.table, change.cause, change.may_add) for f in functions]
        keys: set[str] = set()
        unknown = {}
        for number, function in enumerate(functions):
            for row in change.rows:
                row.lack = None
                try:
                    keys.update(function.keys(row))
                except NoColumnError as error:
                    row.lack = f"it had no column {error.args[0]!r}"
                except Exception:
                    if not row.lack:
                        raise
                if row.lack:
                    unknown[number] = function.unknown(change.table, row.lack, change.may_add)
        return keys, list(unknown.values())


def _in_cache(cache: Cache, keys: list[Any]) -> list[str]:
    """From keys as `cache.get` takes them, or else as `redis_key` gives them, to Redis keys."""
    if not any(str(key).startswith("russet:{") for key in keys):
        return [cache.redis_key(key) for key in keys]
    prefix = cache.redis_key("").removesuffix("}")
    if not all(str(key).startswith(prefix) for key in keys):
        raise ValueError(
            f"not all of {keys} are Redis keys of cache {cache._name!r}: give the others a "
            "function of their own"
        )
    return keys


def _table(name: str) -> Table:
    parts = [token.names for token in tokenize(name)] if "`" in name else [name.split(".", 1)]
    if len(parts) != 1 or len(parts[0]) != 2 or not all(part.strip() for part in parts[0]):
        raise ValueError(f'keys must name tables as "database.table", not {name!r}')
    return Table(*(part.strip() for part in parts[0]))


def _key_functions(name: str, given: Any) -> list[_KeyFunction]:
    match given:
        case [Cache() as cache, function] if callable(function):
            return [_KeyFunction(cache, function)]
        case [_, *_]:
            return [function for each in given for function in _key_functions(name, each)]
        case _ if callable(given):
            return [_KeyFunction(None, given)]
    raise TypeError(
        f"the keys of {name} must be a function, a pair of a blocking Cache and a function, or a "
        f"list of those, not {given!r}"
    )
