"""One set of commands, keys and channels that together make a request allowed."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from russet._core import glob_matches
from russet.assembly.standard import standard_catalog
from russet.declare.command import Command
from russet.declare.flags import ACL_CATEGORIES, Flag
from russet.declare.replies import raw, text
from russet.kernel.absent_commands import ABSENT_CATEGORIES, ABSENT_COMMANDS, is_absent

BAD_SYNTAX = "Syntax error"
_UNKNOWN_NAME = "Unknown command or category name in ACL"

_READ, _WRITE = 1, 2
_KEY_PREFIXES = {_READ: b"%R~", _WRITE: b"%W~", _READ | _WRITE: b"~"}
_NEEDS = {"access": _READ, "insert": _WRITE, "update": _WRITE, "delete": _WRITE}
_CHANNEL_WORDS = {"publish": 1, "spublish": 1} | dict.fromkeys(
    ("subscribe", "ssubscribe", "psubscribe")
)
"""How many of a command's arguments are channels; `None` is all."""
_ALIASES = {
    b"allkeys": b"~*",
    b"allchannels": b"&*",
    b"allcommands": b"+@all",
    b"nocommands": b"-@all",
}


class RuleError(ValueError):
    """Why a rule cannot be applied. It never quotes the rule, which may be a password."""


class Reason(IntEnum):
    """Of several denials, the greatest is reported: it came nearest to being allowed."""

    COMMAND = 1
    KEY = 2
    CHANNEL = 3


class Denial(NamedTuple):
    reason: Reason
    position: int
    """Of the word that was refused."""


def has_separator(word: bytes) -> bool:
    """Whether it would read as more than one word in a file."""
    return re.search(rb"[\s\0]", word) is not None


@dataclass(slots=True)
class Selector:
    commands: dict[str, bool] = field(default_factory=lambda: {"@all": False})
    """`@category`, `name`, `name|subcommand` or `name|first-argument`. The last match decides."""
    keys: dict[bytes, int] | None = field(default_factory=dict)
    """Patterns, each with what it grants; `None` allows all."""
    channels: dict[bytes, None] | None = field(default_factory=dict)
    """Patterns; `None` allows all."""
    _verdicts: dict[Command, bool | frozenset[bytes]] = field(default_factory=dict, compare=False)
    """What `commands` says of each one: yes, no, or with which first arguments."""

    def copy(self) -> "Selector":
        return Selector(copy(self.commands), copy(self.keys), copy(self.channels))

    @property
    def allows_everything(self) -> bool:
        return self.keys is None and self.channels is None and all(self.commands.values())

    def apply(self, rule: bytes) -> None:
        rule = _ALIASES.get(rule.lower(), rule)
        if has_separator(rule):
            raise RuleError(BAD_SYNTAX)
        if rule.lower() == b"resetkeys":
            self.keys = {}
        elif rule.lower() == b"resetchannels":
            self.channels = {}
        elif rule.startswith((b"~", b"%")):
            self._add_keys(rule)
        elif rule.startswith(b"&"):
            self._add_channels(rule[1:])
        elif rule.startswith((b"+", b"-")):
            self._set_commands(text(rule[1:].lower()), allowed=rule.startswith(b"+"))
        else:
            raise RuleError(BAD_SYNTAX)

    def _add_keys(self, rule: bytes) -> None:
        if rule == b"~*":
            self.keys = None
            return
        if self.keys is None:
            raise RuleError(_after_wildcard("keys", "patterns"))
        letters, _, pattern = rule.partition(b"~")
        if not re.fullmatch(rb"(%[RW]+)?", letters := letters.upper()):
            raise RuleError(BAD_SYNTAX)
        granted = _READ * (b"R" in letters) | _WRITE * (b"W" in letters) or _READ | _WRITE
        self.keys[pattern] = self.keys.get(pattern, 0) | granted
        if self.keys.get(b"*") == _READ | _WRITE:
            self.keys = None  # It would be saved as `~*`, which no pattern may follow.

    def _add_channels(self, pattern: bytes) -> None:
        if pattern == b"*":
            self.channels = None
        elif self.channels is None:
            raise RuleError(_after_wildcard("channels", "channels"))
        else:
            self.channels[pattern] = None

    def _set_commands(self, name: str, allowed: bool) -> None:
        _check_name(name, allowed)
        self.commands = {
            other: verdict
            for other, verdict in self.commands.items()
            if name not in ("@all", other, other.partition("|")[0])
        }
        self.commands[name] = allowed

    def command_rules(self) -> list[bytes]:
        return [raw("-+"[allowed] + name) for name, allowed in self.commands.items()]

    def key_rules(self) -> list[bytes]:
        if self.keys is None:
            return [b"~*"]
        return [_KEY_PREFIXES[granted] + pattern for pattern, granted in self.keys.items()]

    def channel_rules(self) -> list[bytes]:
        return [b"&*"] if self.channels is None else [b"&" + each for each in self.channels]

    def rules(self) -> list[bytes]:
        reset = [] if self.channels is None else [b"resetchannels"]
        return self.key_rules() + reset + self.channel_rules() + self.command_rules()

    def denial(self, command: Command, argv: Sequence[bytes]) -> Denial | None:
        if not self.allows_command(command, argv):
            return Denial(Reason.COMMAND, 0)
        if self.keys is not None and command.key_specs:
            for position, flags in command.find_keys(argv):
                if "not_key" not in flags and not self._allows_key(argv[position], flags):
                    return Denial(Reason.KEY, position)
        if self.channels is not None and command.name in _CHANNEL_WORDS:
            for position, name in enumerate(argv[1:][: _CHANNEL_WORDS[command.name]], 1):
                if not self.allows_channel(name, is_pattern=command.name == "psubscribe"):
                    return Denial(Reason.CHANNEL, position)
        return None

    def allows_command(self, command: Command, argv: Sequence[bytes]) -> bool:
        if (verdict := self._verdicts.get(command)) is None:
            verdict = self._verdicts[command] = self._verdict(command)
        if isinstance(verdict, bool):
            return verdict
        return len(argv) > 1 and argv[1].lower() in verdict

    def allows_channel(self, name: bytes, *, is_pattern: bool) -> bool:
        """A pattern has to be one that was granted, letter for letter."""
        if self.channels is None:
            return True
        if is_pattern:
            return name in self.channels
        return any(glob_matches(pattern, name) for pattern in self.channels)

    @property
    def reads_any_key(self) -> bool:
        return self.keys is None or bool(self.keys.get(b"*", 0) & _READ)

    def reads_key(self, key: bytes) -> bool:
        return self.keys is None or self._allows_key(key, ("access",))

    def _allows_key(self, key: bytes, flags: tuple[str, ...]) -> bool:
        needed = sum({_NEEDS.get(flag, 0) for flag in flags})
        return any(
            granted & needed == needed and glob_matches(pattern, key)
            for pattern, granted in (self.keys or {}).items()
        )

    def _verdict(self, command: Command) -> bool | frozenset[bytes]:
        if Flag.NO_AUTH in command.flags:
            return True
        names = set(_names_of(command))
        first_arguments: set[bytes] = set()
        for name, allowed in reversed(self.commands.items()):
            if name in names:
                return allowed or frozenset(first_arguments) or False
            if name.startswith(f"{command.name}|") and not command.subcommands:
                first_arguments.add(raw(name.partition("|")[2]))
        raise AssertionError("the first rule is about @all")


def _names_of(command: Command) -> Iterator[str]:
    """Every name by which a rule takes in a command. One for a container covers its subcommands."""
    yield "@all"
    for each in (command, command.container or command):
        yield each.name
        yield from (f"@{category}" for category in each.categories)


def _check_name(name: str, allowed: bool) -> None:
    if name.startswith("@") and name[1:] in ("all", *ACL_CATEGORIES, *ABSENT_CATEGORIES):
        return
    known = ABSENT_COMMANDS.union(standard_catalog().commands)
    if name in known or is_absent(name):
        return
    head, _, first_argument = name.rpartition("|")
    if not allowed or head not in known:
        raise RuleError(_UNKNOWN_NAME)
    if "|" in head:
        raise RuleError("Allowing first-arg of a subcommand is not supported")
    if not first_argument:
        raise RuleError(BAD_SYNTAX)
    if any(other.startswith(f"{head}|") for other in known):
        raise RuleError(_UNKNOWN_NAME)


def _after_wildcard(kind: str, items: str) -> str:
    return (
        f"Adding a pattern after the * pattern (or the 'all{kind}' flag) is not valid and does "
        f"not have any effect. Try 'reset{kind}' to start with an empty list of {items}"
    )
