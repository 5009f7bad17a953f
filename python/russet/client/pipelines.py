"""redis-py's pipelines, which run in one native call.

A pipeline that the call declines, as for a blocking command or a watched key, goes redis-py's way.
"""

import inspect
from typing import Any

from redis import exceptions

from russet._core import HotMethods, Shortcut, monotonic
from russet.client import originals
from russet.client.async_connection import Turns
from russet.client.hooks import Hookable


class Pipeline(HotMethods, Hookable, originals.SyncPipeline):
    _shortcut: Shortcut
    transaction: Any
    __del__ = HotMethods._finalize_pipeline

    def execute(self, raise_on_error: bool = True) -> list[Any]:
        commands = self.command_stack
        if commands and not (self.connection or self.scripts):
            is_transaction = bool(self.transaction or self.explicit_transaction)
            if (replies := _run(self, commands, is_transaction)) is not NotImplemented:
                return _results(self, commands, replies, is_transaction, raise_on_error)
        return super().execute(raise_on_error)


class AsyncPipeline(HotMethods, Hookable, originals.AsyncPipeline):  # type: ignore[misc]
    _shortcut: Shortcut
    _turns: Turns

    async def execute(self, raise_on_error: bool = True) -> list[Any]:
        if monotonic() > self._turns.ends:
            await self._turns.give_way()
        commands = self.command_stack
        if commands and not (self.connection or self.scripts):
            is_transaction = bool(self.is_transaction or self.explicit_transaction)
            if (replies := _run(self, commands, is_transaction)) is not NotImplemented:
                if inspect.iscoroutine(replies):
                    replies = await replies
                results = _results(self, commands, replies, is_transaction, raise_on_error)
                return [await each if inspect.iscoroutine(each) else each for each in results]
        return await super().execute(raise_on_error)


def _run(pipeline: Pipeline | AsyncPipeline, commands: list[Any], is_transaction: bool) -> Any:
    """Unless the commands are declined, the pipeline is left empty, however this ends."""
    replies = None
    try:
        replies = pipeline._shortcut.run_batch(pipeline, commands, is_transaction)
    except ConnectionResetError as error:
        raise exceptions.ConnectionError(str(error)) from error
    finally:
        if replies is not NotImplemented:
            pipeline.command_stack, pipeline.explicit_transaction = [], False
    return replies


def _results(
    pipeline: Any, commands: list[Any], replies: Any, is_transaction: bool, raise_on_error: bool
) -> list[Any]:
    if type(replies) is tuple:
        raise _cause_of_abort(pipeline, commands, replies)
    callbacks, results, has_errors = pipeline.response_callbacks, [], False
    for (arguments, options), reply in zip(commands, replies, strict=True):
        if isinstance(reply, Exception):
            if isinstance(reply, exceptions.ConnectionError) and not is_transaction:
                raise reply
            has_errors = True
        elif (callback := callbacks.get(arguments[0])) is not None:
            options.pop("keys", None)
            reply = callback(reply, **options)
        results.append(reply)
    if has_errors and raise_on_error:
        pipeline.raise_first_error(commands, results)
    return results


def _cause_of_abort(pipeline: Any, commands: list[Any], replies: tuple[Any, ...]) -> Exception:
    """`replies` has the answer to each command as it was queued, and then that of EXEC."""
    *queueings, outcome = replies
    for reply in replies:
        if isinstance(reply, exceptions.ConnectionError):
            return reply
    if isinstance(outcome, exceptions.ExecAbortError):
        for number, ((arguments, _), reply) in enumerate(zip(commands, queueings, strict=True), 1):
            if isinstance(reply, Exception):
                pipeline.annotate_exception(reply, number, arguments)
                return reply
    return outcome or exceptions.WatchError("Watched variable changed.")
