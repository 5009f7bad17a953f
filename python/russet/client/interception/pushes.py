"""Making pushes prompt. What was published before a subscriber looks is there when it does.

A socket's other end is served by the store's thread, so otherwise a test would race with that.
"""

from types import ModuleType
from typing import Any

from russet.client.interception.connections import reached
from russet.client.interception.wrapping import Method, wrap
from russet.server.server import Server


def wrap_subscribers(module: ModuleType) -> None:
    wrap(module.PubSub, "execute_command", _send)
    wrap(module.PubSub, "parse_response", _receive)


def deliver_pushes(connection: Any) -> None:
    store = reached(getattr(connection, "_conn", connection))
    if store and (owner := store._backend.owner) and (server := owner.engine.existing(Server)):
        server.catch_up()


def _send(method: Method, subscriber: Any, /, *args: Any, **options: Any) -> Any:
    result = method(subscriber, *args, **options)
    deliver_pushes(subscriber.connection)
    return result


def _receive(method: Method, subscriber: Any, /, *args: Any, **options: Any) -> Any:
    deliver_pushes(subscriber.connection)
    return method(subscriber, *args, **options)
