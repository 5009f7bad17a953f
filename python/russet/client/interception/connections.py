"""What sync and asyncio connections have in common under a patch."""

import contextlib
import inspect
import weakref
from collections.abc import Iterator
from typing import Any

from russet.client.interception.wrapping import Method, wrap
from russet.client.routes import address_of, destination, routes_in_force
from russet.features.acl.access import Access
from russet.store.store import Store, store_at

_CREDENTIALS = ("username", "password", "credential_provider")
_LIBRARIES = ("redis.", "valkey.")
_WITHOUT_A_NETWORK = ("russet.", "fakeredis.")
_IS_NETWORKED = weakref.WeakKeyDictionary[type, bool]()


class OutageError(ConnectionRefusedError):
    """A connection was refused by a store that is offline or closed."""


def reached(connection: Any) -> Store | None:
    """The store that a connection was redirected to when it last connected."""
    return getattr(connection, "_russet_reached", None)


def choose_store(connection: Any) -> Store | None:
    """For a connection that is about to open. With `None` it opens as its library has it."""
    store = destination(connection) if _is_networked(type(connection)) else None
    connection._russet_reached = store
    if outage := _outage(connection):
        raise OutageError(f"(the store is {outage})")  # The library puts it in a sentence.
    return store


def is_misplaced(connection: Any) -> bool:
    """Whether an open connection must close, since a new one would not go where it does."""
    if not _is_networked(type(connection)):
        return False
    return destination(connection) is not reached(connection) or bool(_outage(connection))


def wrap_transport(kind: type, for_library: Method, for_subclass: Method) -> None:
    """Wrap each `_connect` that a class has or inherits, but no mock that a test put on."""
    for base in _transports(kind) if _is_networked(kind) else ():
        if not base.__module__.startswith(_LIBRARIES):
            wrap(base, "_connect", for_subclass)
        elif str(getattr(vars(base)["_connect"], "__module__", "")).startswith(_LIBRARIES):
            wrap(base, "_connect", for_library)


def calls_its_base(method: Method) -> bool:
    """Whether a subclass's `_connect` builds on the library's, and so can run as it is."""
    return "_connect" in inspect.unwrap(method).__code__.co_names


@contextlib.contextmanager
def without_needless_credentials(connection: Any) -> Iterator[None]:
    """For a handshake. A server's password would be an error to a store that asks for none."""
    store = reached(connection)
    hidden = {}
    if store and not _checks_credentials(store, connection.username):
        hidden = {name: getattr(connection, name) for name in _CREDENTIALS}
    try:
        for name in hidden:
            setattr(connection, name, None)
        yield
    finally:
        for name, value in hidden.items():
            setattr(connection, name, value)


def _checks_credentials(store: Store, username: str | bytes | None) -> bool:
    if (host := store._backend.owner) is None:
        return bool(store._texts.get("requirepass"))
    name = username.encode() if isinstance(username, str) else username
    with host.engine.lock:
        access = host.engine.part(Access)
        return access.default_needs_password or (name != b"default" and name in access.users)


def _outage(connection: Any) -> str | None:
    store = reached(connection) or (store_at(address_of(connection)) if routes_in_force() else None)
    if store and store._is_closed:
        return "closed"
    return "offline" if store and store._is_offline else None


def _is_networked(kind: type) -> bool:
    if (verdict := _IS_NETWORKED.get(kind)) is None:
        verdict = not any(b.__module__.startswith(_WITHOUT_A_NETWORK) for b in _transports(kind))
        _IS_NETWORKED[kind] = verdict
    return verdict


def _transports(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if "_connect" in vars(base)]
