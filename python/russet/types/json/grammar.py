"""What the JSON commands' declarations and arguments have in common."""

from collections.abc import Iterator
from typing import Annotated

from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import CommandError, text, wrong_arity

ROOT = b"."
"""The default path. It is a legacy one, so the reply is one value and not an array of matches."""
READS = key("RO access")
CHANGES = key("RW update")
REMOVES = key("RW delete")
READS_AND_CHANGES = key("RW access update")
WRONG_REPLY_FORMAT = "ERR wrong reply format"
FORMAT_NEEDS_RESP3 = "ERR FORMAT argument is not supported on RESP2"

to_index = integer(error="Couldn't parse as integer")
Index = Annotated[int, to_index]


def family() -> Family:
    return Family("json", "module @json")


def operand(words: Iterator[bytes], command: str) -> bytes:
    """The word after an option's name."""
    if (word := next(words, None)) is None:
        raise wrong_arity(command)
    return word


def reply_format(word: bytes, as_text: bytes) -> str:
    """Each command has its own name for the format that gives JSON text."""
    if word not in (as_text, b"EXPAND1", b"EXPAND"):
        raise CommandError(WRONG_REPLY_FORMAT)
    return text(word)
