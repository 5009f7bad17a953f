"""What the shell knows of commands, all of it from their declarations."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from russet._core import split_words
from russet.assembly.standard import standard_catalog
from russet.declare.command import Command
from russet.declare.replies import raw, text
from russet.declare.syntax import Argument, parse_syntax
from russet.features.monitoring.redaction import redacted

_CATALOG = standard_catalog()
_BY_NAME = _CATALOG.commands


def find(words: Sequence[str]) -> Command | None:
    names = [word.lower() for word in words[:2]]
    return _BY_NAME.get("|".join(names)) or _BY_NAME.get("".join(names[:1]))


def next_words(typed: Sequence[str]) -> list[str]:
    """The names and keywords that may follow some whole words."""
    if typed and typed[0].lower() == "help":
        groups = (
            sorted({f"@{command.group}" for command in _CATALOG.by_number})
            if len(typed) == 1
            else []
        )
        return next_words(typed[1:]) + groups
    if not typed:
        return sorted([name.upper() for name in _BY_NAME if "|" not in name] + ["HELP"])
    if (command := find(typed)) is None:
        return []
    if command.subcommands and len(typed) == 1:
        return sorted(each.name.partition("|")[2].upper() for each in command.subcommands)
    return list(dict.fromkeys(_tokens(parse_syntax(command.syntax)))) if command.syntax else []


def hint(typed: Sequence[str]) -> str:
    """The syntax that is left after some whole words."""
    if (command := find(typed)) is None:
        return ""
    given = [word.upper() for word in typed[command.name.count("|") + 1 :]]
    parts = _top_level(command.syntax)
    leading = len(list(takewhile(lambda part: part[0] not in "[<" and part.islower(), parts)))
    keywords = set(given[leading:])
    left = parts[min(len(given), leading) :]
    return " ".join(part for part in left if keywords.isdisjoint(re.findall(r"\b[A-Z-]+\b", part)))


def explain(topic: Sequence[str]) -> str:
    if not topic:
        return (
            "help COMMAND describes a command, and help @GROUP a group of them.\n"
            "Tab completes. Ctrl-C stops SUBSCRIBE and MONITOR. Ctrl-D or quit leaves."
        )
    if command := find(topic):
        found = [
            each for each in (command, *command.subcommands) if each.syntax or not each.subcommands
        ]
    else:
        found = [each for each in _CATALOG.by_number if f"@{each.group}" == topic[0].lower()]
    entries = (f"{c.name.upper().replace('|', ' ')} {c.syntax}\n  {c.summary}" for c in found)
    return "\n".join(entries) or "There is no such command or group."


def may_hold_a_password(line: str) -> bool:
    """Any line that is no valid command may, since it may be a mistyped one that does."""
    request = split_words(raw(line)) or []
    words = [text(word) for word in request]
    command = find(words)
    if command is None or not command.accepts(len(words)) or (command.subcommands and words[1:]):
        return True
    if command.name == "config|set" and not {name.lower() for name in words[2::2]} <= {
        *_CATALOG.setting_names
    }:
        return True
    return redacted(_CATALOG, command, request) != request


def _tokens(arguments: Sequence[Argument]) -> Iterator[str]:
    for argument in arguments:
        if argument.token:
            yield argument.token
        yield from _tokens(argument.parts)


def _top_level(syntax: str) -> list[str]:
    """Its words, with each group in brackets as one."""
    parts: list[str] = []
    depth = 0
    for word in syntax.split():
        parts += [f"{parts.pop()} {word}" if depth else word]
        depth += sum(map(word.count, "[<")) - sum(map(word.count, "]>"))
    return parts
