"""Requests drawn from templates such as `ZADD <key> [NX | XX] (<float> <member>)+`.

`[a | b]` is one choice or nothing, `(a | b)` is one choice, `+` repeats what it follows, and
`<name>` is a word from a vocabulary. Now and then a request is damaged on purpose.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from tests.differential.comparing import exactly

JUNK = ["", "x", "-1", "0", "1", "1.5", "nan", "-", "+", " 1", "9223372036854775808", "NX", "COUNT"]
VOCABULARY = {
    "key": ["a", "b", "c", "d"],
    "member": ["m", "n", "o", "p", "q", "", "0", "1", "-7", "70000", "007", "w" * 20, b"\xff\r\n"],
    "int": [0, 1, 2, 3, -1, -2, 7, 100, -100, 2**31, 2**63 - 1, -(2**63)],
    "index": [0, 1, 2, 3, 5, -1, -2, -3, 100, -100],
    "count": [0, 1, 1, 2, 2, 3, 10, -1],
    "float": [0, 1, 2, -1, "1.5", "-2.25", "0.1", "1e3", "3.0e-7", "inf", "-inf", "1e308"],
    "pattern": ["*", "a", "[a-m]", "?", "*0*", "[^a]*"],
    "db": [0, 1, 1, 16, -1],
    # Deadlines are long past or far off, so that no reply depends on when it is asked.
    "seconds": [1_000_000, 2_000_000, 3_000_000, 0, -1, 2**63 - 1],
    "milliseconds": [1_500_000_000, 2_500_000_000, 0, -1, 2**63 - 1],
    "unix-seconds": [4_000_000_000, 4_100_000_000, 1, 0, -1, 2**63 - 1],
    "unix-milliseconds": [4_050_000_000_000, 4_150_000_000_000, 1, 0, -1],
}


@dataclass
class Shape:
    template: str
    view: Callable = exactly
    """Takes a reply and its request, and gives what must be equal on both servers."""
    weight: int = 1
    then: Callable | None = None
    """Takes the request, and gives others that make the servers equal after a random outcome."""
    damage: float = 0.08
    """The chance that a word is dropped, added or replaced; 0 where that could hang or be timed."""
    vocabulary: dict = field(default_factory=dict)
    """Each entry is a list of words, or a function from a generator to a word or list of words."""

    def draw(self, rng):
        words = self._expand(self._tree, rng)
        if rng.random() > 1 - self.damage:
            at = rng.randint(1, len(words))
            words[at : at + rng.randint(0, 1)] = [rng.choice(JUNK)] * rng.randint(0, 1)
        return [word if isinstance(word, bytes) else str(word).encode() for word in words]

    @cached_property
    def _tree(self):
        return _parse(iter(re.findall(r"<[\w-]+>|[][()|]|(?<=[])>])\+|[^][()|\s]+", self.template)))

    def _expand(self, node, rng):
        match node:
            case ("repeat", item):
                return [w for _ in range(rng.randint(1, 4)) for w in self._expand(item, rng)]
            case ("optional", choices):
                return self._expand(("choice", choices), rng) if rng.random() > 0.6 else []
            case ("choice", choices):
                return [w for item in rng.choice(choices) for w in self._expand(item, rng)]
            case str() if node.startswith("<"):
                source = self.vocabulary.get(node[1:-1]) or VOCABULARY[node[1:-1]]
                word = source(rng) if callable(source) else rng.choice(source)
                return word if isinstance(word, list) else [word]
        return [node]


def _parse(tokens, kind="choice"):
    choices = [[]]
    for token in tokens:
        if token in ")]":
            break
        if token == "|":
            choices.append([])
        elif token == "+":
            choices[-1].append(("repeat", choices[-1].pop()))
        elif token in "([":
            choices[-1].append(_parse(tokens, "choice" if token == "(" else "optional"))
        else:
            choices[-1].append(token)
    return (kind, choices)


def shapes(*items, **vocabulary):
    """Shapes that share a vocabulary. A string stands for a shape whose replies are exact."""
    made = [Shape(item) if isinstance(item, str) else item for item in items]
    for shape in made:
        shape.vocabulary = {**vocabulary, **shape.vocabulary}
    return made
