"""`russet.Redis` where code expects `redis.Redis`: given an address, it still reaches no server.

Such a client has an ordinary pool, whose connections are confined to stores.
"""

import functools
import inspect
import re
from pathlib import Path
from typing import Any, Self

import redis
import redis.asyncio

from russet.client.originals import AsyncClient, AsyncPool, SyncClient, SyncPool
from russet.client.routes import Routes, read_address, routes_in_force
from russet.client.store_path import store_of
from russet.store.backend import ADMISSION
from russet.store.socket_paths import is_of_a_store
from russet.store.store import Store, store_at

ADDRESS = ("host", "port", "unix_socket_path", "ssl")
FOR_THE_CLIENT = ("single_connection_client", "auto_close_connection_pool")

_HOST = re.compile(r"localhost|::1|[\w-]+(\.[\w-]+)+")
_DIRECTORY_SUFFIXES = (".d", ".data", ".db", ".dir", ".russet", ".store", ".tmp")

_NO_SERVER = (
    "russet.Redis.from_url reaches no server. For a server, use russet.connect(url) or redis-py's "
    "from_url. In a test, use russet.patch() or pytest --russet, which send every URL to a store"
)


class FromUrl:
    @classmethod
    def from_url(cls, url: str, **options: Any) -> Self:
        """For a store's own URL, or for any under a patch or in the place of `redis.Redis`."""
        is_sync = issubclass(cls, SyncClient)
        address, takes_any = read_address(url), _takes_addresses(is_sync)
        is_own = store_at(address) is not None or (is_of_a_store(address) and not takes_any)
        if not (is_own or takes_any):
            raise TypeError(_NO_SERVER)
        for_client = {name: options.pop(name) for name in FOR_THE_CLIENT if name in options}
        store = options.pop("store", None)
        pool = (SyncPool if is_sync else AsyncPool).from_url(url, **options)
        if not is_own:
            _confine(pool, Routes(store) if store else _shared_routes())
        client: Any = cls(connection_pool=pool, **for_client)  # type: ignore[call-arg]
        client.auto_close_connection_pool = for_client.get("auto_close_connection_pool", True)
        return client  # type: ignore[no-any-return]


def stand_in(
    original: type, words: tuple[object, ...], store: Store | None, options: dict[str, Any]
) -> dict[str, Any] | None:
    """The arguments for `original`, if these were meant for it. `words` are the positional ones."""
    is_sync = original is SyncClient
    if not _takes_addresses(is_sync):
        return None
    is_swapped = any(map(_is_ours, _replacements(is_sync)))
    if (pool := options.get("connection_pool")) is not None:
        if not is_swapped or _reaches_no_server(pool):
            return None
        return options | {"connection_pool": _confine(_copy(pool, is_sync), _shared_routes())}
    has_host = bool(words) and _may_be_a_host(words[0])
    has_address = len(words) > 1 or any(options.get(name) for name in ADDRESS)
    if has_host and routes_in_force() and _looks_like_a_host(str(words[0])):
        has_address = True
    is_meant = has_address or (is_swapped and not store)
    if not is_meant or (words and not has_host) or not options.keys() <= parameters(original):
        return None
    given = inspect.signature(original).bind(*words, **options).arguments
    for_client = {name: given.pop(name) for name in FOR_THE_CLIENT if name in given}
    model = original(**given)
    model.auto_close_connection_pool = False
    routes = _shared_routes() if (has_address or has_host) and not store else Routes(store)
    return for_client | {"connection_pool": _confine(model.connection_pool, routes)}


@functools.cache
def parameters(client_class: type) -> frozenset[str]:
    return frozenset(inspect.signature(client_class).parameters)


def _takes_addresses(is_sync: bool) -> bool:
    return bool(routes_in_force() or _replacements(is_sync))


def _replacements(is_sync: bool) -> list[object]:
    """Whatever a test has put in the place of redis-py's class."""
    package: Any = redis if is_sync else redis.asyncio
    original = SyncClient if is_sync else AsyncClient
    found = (package.Redis, package.StrictRedis, package.client.Redis)
    return [each for each in found if each is not original]


def _is_ours(replacement: object) -> bool:
    kind = replacement.func if isinstance(replacement, functools.partial) else replacement
    return isinstance(kind, type) and issubclass(kind, FromUrl)


def _may_be_a_host(word: object) -> bool:
    return isinstance(word, str) and "/" not in word and word.lower() != ":memory:"


def _looks_like_a_host(word: str) -> bool:
    """A bare word, such as `data`, names a directory."""
    name = word.lower()
    is_spelled_so = _HOST.fullmatch(name) and not name.endswith(_DIRECTORY_SUFFIXES)
    return bool(is_spelled_so) and not Path(word).is_dir()


def _reaches_no_server(pool: Any) -> bool:
    return bool(store_of(pool)) or hasattr(pool.connection_class, "russet_routes")


def _copy(pool: Any, is_sync: bool) -> Any:
    """The pool itself is not ours to change, and may have connections to the server already."""
    kind = SyncPool if is_sync else AsyncPool
    return kind(connection_class=pool.connection_class, **pool.connection_kwargs)


def _confine(pool: Any, routes: Routes) -> Any:
    with ADMISSION:
        from russet.client.interception.libraries import intercept_libraries
    intercept_libraries()
    kind = pool.connection_class
    pool.connection_class = type(kind.__name__, (kind,), {"russet_routes": routes})
    return pool


@functools.cache
def _shared_routes() -> Routes:
    """Outside a patch each address has a store for the life of the process, as in fakeredis."""
    return Routes(per_address=True)
