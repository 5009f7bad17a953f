"""The two failures that a client must not retry.

During `Store.offline` a retry only makes the test wait. And a call that fails because its patch
has ended would be sent again to the real server.
"""

from types import ModuleType
from typing import Any

from russet.client.interception.connections import OutageError
from russet.client.interception.wrapping import Method, wrap
from russet.client.routes import IN_FORCE, routes_in_force


def wrap_sync(module: ModuleType) -> None:
    wrap(module.Retry, "call_with_retry", _call)


def wrap_async(module: ModuleType) -> None:
    wrap(module.Retry, "call_with_retry", _call_async)


def _call(method: Method, retry: Any, /, do: Method, fail: Method, *args: Any, **more: Any) -> Any:
    routes = routes_in_force()

    def give_up_or_fail(error: Exception, *details: Any) -> None:
        if routes and routes not in IN_FORCE:
            raise error  # `fail` may connect again.
        fail(error, *details)
        if _is_outage(error):
            raise error

    return method(retry, do, give_up_or_fail, *args, **more)


async def _call_async(
    method: Method, retry: Any, /, do: Method, fail: Method, *args: Any, **more: Any
) -> Any:
    routes = routes_in_force()

    async def give_up_or_fail(error: Exception, *details: Any) -> None:
        if routes and routes not in IN_FORCE:
            raise error
        await fail(error, *details)
        if _is_outage(error):
            raise error

    return await method(retry, do, give_up_or_fail, *args, **more)


def _is_outage(error: BaseException) -> bool:
    return isinstance(error, OutageError) or isinstance(error.__context__, OutageError)
