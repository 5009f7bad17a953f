"""What the commands of RedisBloom's five types share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from russet._core import Origin, parse_int
from russet.declare.replies import CommandError, Reply, Value, raw, wrong_arity
from russet.declare.setting_types import Integer
from russet.kernel.engine import Connection

BOOLEANS = (Reply.boolean(False), Reply.boolean(True))
LARGEST_CAPACITY = 2**30
LARGEST_EXPANSION = 32768


@dataclass(frozen=True)
class ModuleInteger(Integer):
    """A setting's number, which is refused in RedisBloom's words."""

    name: str = ""

    def parse(self, text: str) -> int:
        if (value := parse_int(raw(text))) is None:
            raise ValueError(f"Invalid value for `{self.name}`")
        if not self.minimum <= value <= self.maximum:
            bounds = f"[{self.minimum}, {self.maximum}]"
            raise ValueError(f"Value for `{self.name}` must be in the range {bounds}")
        return value


def has_run_before(call: Connection) -> bool:
    """A log's or a master's command met the limits of the server that first ran it."""
    return call.origin in (Origin.REPLAY, Origin.MASTER)


def labelled(labels: Sequence[str], figures: Sequence[Value]) -> dict[Reply, Value]:
    return dict(zip(map(Reply.status, labels), figures, strict=True))


def operand_of(option: bytes, words: Sequence[bytes], missing: CommandError) -> bytes | None:
    """The word after the first that names an option. Words that name none are passed over."""
    at = next((at for at, word in enumerate(words, 1) if word.lower() == option), None)
    if at == len(words):
        raise missing
    return words[at] if at else None


def following(words: Iterator[bytes], command: str) -> bytes:
    if (word := next(words, None)) is None:
        raise wrong_arity(command)
    return word
