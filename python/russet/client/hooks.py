"""Whether somebody has hooked into a client's class: a tracer, a mock, a subclass or a mixin.

The fast paths skip methods that redis-py would call, so they are only for a class in which each of
those is still redis-py's or ours. Rust asks once for each version of a class, and looks at the
instance itself.
"""

from types import FunctionType, MethodDescriptorType

from russet._core import HotMethods

_HOT = ("get", "set", "hset", "zadd", "lpush")
_CALLED_BY_HOT = ("execute_command", "pipeline_execute_command")
_OVERRIDDEN = ("execute_command", "execute", "pipeline")
"""A subclass's version of one of these runs first, and is not skipped."""
_CALLED_BY_OVERRIDDEN = (
    *("parse_response", "_execute_command", "_send_command_parse_response"),
    *("_execute_pipeline", "_execute_transaction"),
)


class Hookable:
    """It comes after our class, and before redis-py's, in the order of bases."""

    @classmethod
    def _allowed_fast_paths(cls) -> tuple[bool, bool]:
        """Whether `get` and its like may skip `execute_command`, and that may skip redis-py's."""
        order = cls.__mro__
        ours = max(at for at, base in enumerate(order) if Hookable in base.__bases__)
        beneath = order[ours + 1 :]
        skips_redis_py = _are_stock(beneath, _OVERRIDDEN) and _are_stock(
            order, _CALLED_BY_OVERRIDDEN
        )
        skips_execute = _are_stock(beneath, _HOT) and _are_stock(order, _CALLED_BY_HOT)
        return skips_execute and skips_redis_py, skips_redis_py


def _are_stock(classes: tuple[type, ...], names: tuple[str, ...]) -> bool:
    return all(
        _is_stock(vars(each)[name]) for each in classes for name in names if name in vars(each)
    )


def _is_stock(method: object) -> bool:
    """A wrapper may borrow its name and its module from what it wraps, but not its globals."""
    if type(method) is FunctionType:
        return str(method.__globals__.get("__name__")).startswith(("redis.", "russet."))
    return type(method) is MethodDescriptorType and method.__objclass__ is HotMethods
