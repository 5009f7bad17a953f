"""A command of a catalog. Its module is imported when more than its name and flags is needed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, Self, TypeVar

from russet._core import CommandCore
from russet.declare.declaration import Declaration, Family, FoundKeys
from russet.declare.feature import CommandRow, Module
from russet.declare.flags import Flag, implied_categories
from russet.declare.keys import KeySpec

T = TypeVar("T")

_KEYED = int(Flag.KEYED)


class _Cached(Generic[T]):
    """`functools.cached_property` holds a lock meanwhile, which a fork could leave locked."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> T:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


class Command(CommandCore):
    def __new__(cls, number: int, row: CommandRow, module: Module) -> Self:
        return super().__new__(cls, number, row.arity, row.flags, row.name.count("|") + 1)

    def __init__(self, number: int, row: CommandRow, module: Module) -> None:
        self.name = row.name
        self.bits = row.flags
        """The flags as a plain integer, which is many times faster to test."""
        self.container: Command | None = None
        self.subcommands: list[Command] = []
        self.unlisted_subcommands: list[Command] = []
        self._module = module

    def __repr__(self) -> str:
        return f"<Command {self.name}>"

    def load(self) -> None:
        """The Rust loop calls this before it first runs the command."""
        self.set_handler(self.declaration.handler)

    @_Cached
    def declaration(self) -> Declaration:
        families = self._module.values(Family)
        return next(
            each.declarations[self.name] for each in families if self.name in each.declarations
        )

    @_Cached
    def flags(self) -> Flag:
        return Flag(self.bits)

    @_Cached
    def categories(self) -> tuple[str, ...]:
        named = {word[1:] for word in self.declaration.traits.split() if word.startswith("@")}
        return implied_categories(self.flags, named)

    @_Cached
    def request_flags(self) -> Callable[[Any, Sequence[bytes]], int] | None:
        return self.declaration.details.get("request_flags")

    @property
    def group(self) -> str:
        return self.declaration.group

    @property
    def summary(self) -> str:
        return self.declaration.summary

    @property
    def syntax(self) -> str:
        return self.declaration.syntax

    @property
    def key_specs(self) -> tuple[KeySpec, ...]:
        return self.declaration.key_specs if self.bits & _KEYED else ()

    @property
    def key_runs(self) -> list[tuple[int, int, int]]:
        """The first word, the last and the step of each run of keys, if no option can move them."""
        runs = [run for spec in self.key_specs if (run := spec.fixed_run)]
        return runs if len(runs) == len(self.key_specs) else []

    @property
    def tips(self) -> list[str]:
        return self.declaration.details.get("tips", "").split()

    def find_keys(self, argv: Sequence[bytes]) -> FoundKeys:
        """The keys of a request, and shard channels too, which are flagged `not_key`.

        A request whose keys cannot be told has none: its handler will refuse it.
        """
        declaration = self.declaration
        if find_keys := declaration.details.get("find_keys"):
            return find_keys(argv)
        found: FoundKeys = []
        for spec in declaration.key_specs:
            if (positions := spec.positions(argv)) is None:
                return []
            found += [(position, spec.flags) for position in positions]
        return found

    def key_names(self, argv: Sequence[bytes]) -> Sequence[bytes]:
        """The words that `find_keys` finds, in a request that has the right arity."""
        if words := self._key_words:
            return argv[words]
        return [argv[position] for position, _ in self.find_keys(argv)]

    def help_lines(self) -> Iterator[str]:
        yield f"{self.name.upper()} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"
        for each in sorted(self.subcommands, key=lambda c: (c.name.endswith("|help"), c.name)):
            yield f"{each.name.partition('|')[2].upper()} {each.syntax}".rstrip()
            yield f"    {each.summary}"

    @_Cached
    def _key_words(self) -> slice | None:
        match [spec.fixed_run for spec in self.key_specs]:
            case [(first, last, step)] if "find_keys" not in self.declaration.details:
                return slice(first, last + 1 or None, step)
        return None
