"""How the values of settings are read and written. A bad one raises `ValueError`."""

import re
from dataclasses import dataclass
from typing import Protocol, TypeVar

from russet._core import parse_int
from russet.declare.arguments import INT_MAX
from russet.declare.replies import raw

T = TypeVar("T")


class SettingType(Protocol[T]):
    def parse(self, text: str) -> T:
        """From the value of CONFIG SET, or the words of a redis.conf line joined by spaces."""

    def render(self, value: T) -> str:
        """As CONFIG GET shows it."""


class Boolean:
    def parse(self, text: str) -> bool:
        if text.lower() not in ("yes", "no"):
            raise ValueError("argument must be 'yes' or 'no'")
        return text.lower() == "yes"

    def render(self, value: bool) -> str:
        return "yes" if value else "no"


@dataclass(frozen=True)
class Integer:
    minimum: int = 0
    maximum: int = INT_MAX

    def parse(self, text: str) -> int:
        value = self._number(text)
        if not self.minimum <= value <= self.maximum:
            raise ValueError(
                f"argument must be between {self.minimum} and {self.maximum} inclusive"
            )
        return value

    def render(self, value: int) -> str:
        return str(value)

    def _number(self, text: str) -> int:
        if (value := parse_int(raw(text))) is None:
            raise ValueError("argument couldn't be parsed into an integer")
        return value


class Size(Integer):
    """Bytes, with an optional unit: `k` is 1000 and `kb` is 1024. No digits are 0, as in Redis."""

    def _number(self, text: str) -> int:
        if not (found := re.fullmatch(r"([0-9]{0,20})([kmg]?)(b?)", text.lower())):
            raise ValueError("argument must be a memory value")
        digits, prefix, binary = found.groups()
        unit: int = (1024 if binary else 1000) ** ["", "k", "m", "g"].index(prefix)
        return int(digits or 0) * unit


class Octal(Integer):
    def render(self, value: int) -> str:
        return f"{value:o}"

    def _number(self, text: str) -> int:
        if not re.fullmatch(r"[0-7]{0,20}", text):
            raise ValueError("argument couldn't be parsed as an octal number")
        return int(text or "0", 8)


class SizeOrPercentage:
    """A percentage is kept as a negative number."""

    def parse(self, text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}%", text):
            try:
                return Size().parse(text)
            except ValueError:
                raise ValueError("argument must be a memory or percent value") from None
        if int(text[:-1]) > 100:
            raise ValueError("percentage argument must be less or equal to 100")
        return -int(text[:-1])

    def render(self, value: int) -> str:
        return str(value) if value >= 0 else f"{-value}%"


class Choice:
    def __init__(self, *choices: str) -> None:
        self.choices = choices

    def parse(self, text: str) -> str:
        if text.lower() not in self.choices:
            raise ValueError(f"argument(s) must be one of the following: {', '.join(self.choices)}")
        return text.lower()

    def render(self, value: str) -> str:
        return value


class Text:
    """One word in redis.conf, so that a value with spaces needs quotes."""

    def parse(self, text: str) -> str:
        return text

    def render(self, value: str) -> str:
        return value


class Several:
    """The base of a type whose value is several words in redis.conf."""

    empty_word = ""
    """What an empty word among others stands for, if it is allowed."""
    needs_a_word = False


class Words(Several):
    def parse(self, text: str) -> tuple[str, ...]:
        return tuple(text.split())

    def render(self, value: tuple[str, ...]) -> str:
        return " ".join(value)
