"""What handlers return and raise.

`None`, `bytes`, `str`, `int`, `float`, lists, tuples and dicts stand for themselves, and a `bool`
is 0 or 1. A `Reply` is anything else that RESP3 can say.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from russet._core import CommandError, Reply

__all__ = ["CommandError", "Reply"]

Value: TypeAlias = (
    "Reply | bytes | str | int | float | Sequence[Value] | Mapping[Any, Value] | None"
)

OK = Reply.status("OK")
NULL_ARRAY = Reply.null_array()
NO_REPLY = Reply.frames([])

SYNTAX = "ERR syntax error"
NOT_INTEGER = "ERR value is not an integer or out of range"
NOT_FLOAT = "ERR value is not a valid float"
NO_SUCH_KEY = "ERR no such key"
WRONG_TYPE = "WRONGTYPE Operation against a key holding the wrong kind of value"


def text(word: bytes) -> str:
    """A client's bytes as text, which a reply turns back into the same bytes."""
    return word.decode(errors="surrogateescape")


def raw(words: str) -> bytes:
    """The reverse of `text`."""
    return words.encode(errors="surrogateescape")


def wrong_arity(name: str) -> CommandError:
    return CommandError(f"ERR wrong number of arguments for '{name}' command")


def unknown_subcommand(command: str, subcommand: bytes) -> CommandError:
    """The error of a subcommand that checks the number of its arguments itself."""
    return CommandError(
        f"ERR unknown subcommand or wrong number of arguments for '{text(subcommand[:128])}'. "
        f"Try {command.upper()} HELP."
    )
