"""pytest fixtures. Nothing heavy is imported until a test asks for one."""

import time
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from russet import Redis, Store
    from russet.asyncio import Redis as AsyncRedis


class Clock:
    """Follows `time.time`, plus however far it has been advanced."""

    def __init__(self) -> None:
        self._lead = 0.0

    def __call__(self) -> float:
        return time.time() + self._lead

    def advance(self, seconds: float | timedelta) -> None:
        self._lead += seconds.total_seconds() if isinstance(seconds, timedelta) else seconds


@pytest.fixture
def russet_clock() -> Clock:
    """The clock of `russet_store`: after `advance(seconds)`, keys have expired with no sleep."""
    return Clock()


@pytest.fixture
def russet_store(russet_clock: Clock) -> Iterator["Store"]:
    """An empty store in memory."""
    from russet import Store

    with Store(clock=russet_clock) as store:
        yield store


@pytest.fixture
def russet_redis(russet_store: "Store") -> "Redis":
    """A redis-py client of `russet_store`."""
    from russet import Redis

    return Redis(store=russet_store)


@pytest.fixture
def russet_async_redis(russet_store: "Store") -> "AsyncRedis":
    """A redis.asyncio client of `russet_store`, which works on any event loop."""
    from russet.asyncio import Redis

    return Redis(store=russet_store)


@pytest.fixture
def russet_url(russet_store: "Store") -> str:
    """A `redis://` URL of `russet_store` on loopback, for any client in any process."""
    return russet_store.serve()


@pytest.fixture
def russet_patch(russet_store: "Store") -> Iterator["Store"]:
    """Every connection that redis-py opens goes to `russet_store`, whatever address it is given."""
    from russet.client.redirection import redirected

    with redirected(russet_store):
        yield russet_store
