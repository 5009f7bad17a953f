"""Reading a declaration's `syntax` into the tree of arguments that COMMAND DOCS gives.

A word in capitals is a token, `[...]` is optional, `<...>` groups, `|` separates choices, and
`x [x ...]` repeats.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

_REPEAT = "..."
_NAMES_BY_TYPE = {
    "key": "source destination key1 key2",
    "integer": "bit bits bus-port client-id count cursor db decrement destination-db end-slot "
    "entries-added entries-read epoch frequency index k length limit maxage maxlen milliseconds "
    "numfields numids numkeys numlocal numreplicas offset port protover rank ratio seconds slot "
    "start-slot ttl",
    "double": "height latitude longitude radius score width",
    "unix-time": "unix-milliseconds unix-seconds unix-time-milliseconds",
    "pattern": "pattern",
}
"""The names of arguments that mean the same in every command."""
_TYPES = {name: kind for kind, names in _NAMES_BY_TYPE.items() for name in names.split()}


@dataclass(frozen=True, slots=True)
class Argument:
    name: str
    type: str
    """`string`, one of `_NAMES_BY_TYPE`, `pure-token`, or with `parts`, `oneof` or `block`."""
    token: str = ""
    optional: bool = False
    multiple: bool = False
    parts: tuple["Argument", ...] = ()


def parse_syntax(syntax: str) -> tuple[Argument, ...]:
    whole = _group(iter(re.findall(r"[][<>|]|[^][<>|\s]+", syntax)))
    if whole.type == "block" and not (whole.token or whole.optional or whole.multiple):
        return whole.parts
    return (whole,)


def _group(words: Iterator[str]) -> Argument:
    """All up to the closing bracket."""
    choices: list[list[Argument]] = [[]]
    repeats = False
    for word in words:
        if word in "]>":
            break
        if word == "|":
            choices.append([])
        elif word == _REPEAT:
            repeats = True
        elif word in "[<":
            inner = _group(words)
            _append(choices[-1], replace(inner, optional=True) if word == "[" else inner)
        else:
            choices[-1].append(_leaf(word))
    parts = tuple(map(_sequence, choices))
    whole = parts[0] if len(parts) == 1 else Argument("choice", "oneof", parts=parts)
    return replace(whole, multiple=True) if repeats else whole


def _leaf(word: str) -> Argument:
    if word == word.upper():
        return Argument(word.lower(), "pure-token", word)
    return Argument(word, "key" if word.endswith("key") else _TYPES.get(word, "string"))


def _append(sequence: list[Argument], argument: Argument) -> None:
    """Add to a sequence, folding `x [x ...]` into one argument."""
    once = replace(argument, optional=False, multiple=False)
    for start in range(len(sequence) if argument.multiple else 0):
        if _sequence(sequence[start:]) == once:
            sequence[start:] = [replace(once, multiple=True)]
            return
    sequence.append(argument)


def _sequence(arguments: list[Argument]) -> Argument:
    """One argument for several in a row. A leading token belongs to what follows it."""
    if len(arguments) > 1 and arguments[0].type == "pure-token" and not arguments[0].optional:
        rest = _sequence(arguments[1:])
        if rest.token or rest.optional:
            rest = Argument(arguments[0].name, "block", parts=(rest,))
        return replace(rest, token=arguments[0].token)
    if len(arguments) == 1:
        return arguments[0]
    return Argument(arguments[0].name if arguments else "", "block", parts=tuple(arguments))
