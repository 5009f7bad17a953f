"""Sending the connections of redis-py and valkey-py to stores, for tests."""

import contextlib
from collections.abc import Iterator

from russet.client.interception.libraries import intercept_libraries
from russet.client.routes import IN_FORCE, Routes
from russet.store.store import Store


@contextlib.contextmanager
def redirected(to: Store | Routes) -> Iterator[None]:
    """Each connection moves when it is next used, at the start of the block and after its end."""
    routes = to if isinstance(to, Routes) else Routes(to)
    begin_redirection(routes)
    try:
        yield
    finally:
        end_redirection(routes)
        if routes is not to:
            routes.close()


def begin_redirection(routes: Routes) -> None:
    intercept_libraries()
    IN_FORCE.append(routes)


def end_redirection(routes: Routes) -> None:
    IN_FORCE.remove(routes)  # Threads and fixtures need not end their patches in order.
