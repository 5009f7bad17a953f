"""The one declaration of a command. COMMAND, ACL, cluster routing and the reference read it.

    command = Family("string", "@string")

    @command("write denyoom fast", key("RW access update"))
    def incrby(call: Connection, key: bytes, increment: int) -> int:
        \"""Add to the integer that a key holds.\"""

The name, the arity, the conversion of arguments and the summary come from the function.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Self, TypeAlias, TypedDict, TypeVar, Unpack

from russet._core import CommandCore, Signature
from russet.declare.arguments import Parameters
from russet.declare.flags import Flag, implied_categories
from russet.declare.keys import KeySpec
from russet.declare.replies import SYNTAX, Reply, Value

if TYPE_CHECKING:
    from russet.kernel.engine import Connection

Handler = TypeVar("Handler", bound=Callable[..., Value])
FoundKeys: TypeAlias = list[tuple[int, tuple[str, ...]]]
"""The position of each key in a request, with the flags of its specification."""

COMMANDS: list["Command"] = []
"""Every declared command and subcommand, by number."""


class Details(TypedDict, total=False):
    """What a declaration may add to what its function says."""

    name: str
    arity: int
    """Needed where `*rest` may not be empty."""
    syntax: str
    """The arguments as a manual writes them; needed where the handler reads `*words` itself."""
    tips: str
    surplus: str
    """The error for a word too many, or an unknown option."""
    find_keys: Callable[[Sequence[bytes]], FoundKeys]
    """Stands in for key specifications that cannot tell the whole story."""
    request_flags: Callable[["Connection", Sequence[bytes]], int]
    """Makes it a compound command, whose flags depend on what it would run."""
    unlisted: bool
    """For a subcommand that only logs and masters send: COMMAND and HELP leave it out."""


@dataclass(frozen=True, slots=True)
class Declaration:
    name: str
    """In lower case; a subcommand's is `container|name`."""
    group: str
    summary: str
    arity: int
    syntax: str
    traits: str
    """Flags, and ACL categories that start with `@`."""
    key_specs: tuple[KeySpec, ...]
    details: Details
    handler: tuple[Callable[..., Value], Signature] | str | None

    @property
    def flags(self) -> Flag:
        named = (Flag[word.upper()] for word in self.traits.split() if not word.startswith("@"))
        flags = reduce(or_, named, Flag.ANY)
        if self.key_specs:
            flags |= Flag.KEYED
        if any(spec.is_movable for spec in self.key_specs):
            flags |= Flag.MOVABLEKEYS
        return flags | Flag.COMPOUND if "request_flags" in self.details else flags


class Command(CommandCore):
    """A declared command. Making one adds it to `COMMANDS`."""

    def __new__(cls, declared: Declaration) -> Self:
        name_words = declared.name.count("|") + 1
        number = len(COMMANDS)
        return super().__new__(
            cls, number, declared.arity, declared.flags, name_words, declared.handler
        )

    def __init__(self, declared: Declaration) -> None:
        self.name = declared.name
        self.group = declared.group
        self.summary = declared.summary
        self.syntax = declared.syntax
        self.flags = declared.flags
        self.bits = int(self.flags)
        """The flags as a plain integer, which is many times faster to test."""
        named = {word[1:] for word in declared.traits.split() if word.startswith("@")}
        self.categories = implied_categories(self.flags, named)
        self.key_specs = declared.key_specs
        self.tips = declared.details.get("tips", "").split()
        self.request_flags = declared.details.get("request_flags")
        self._find_keys = declared.details.get("find_keys")
        self._key_words: slice | None = None
        match [spec.fixed_run for spec in self.key_specs]:
            case [(first, last, step)] if not self._find_keys:
                self._key_words = slice(first, last + 1 or None, step)
        self.subcommands: list[Command] = []
        self.unlisted_subcommands: list[Command] = []
        COMMANDS.append(self)

    def __repr__(self) -> str:
        return f"<Command {self.name}>"

    def find_keys(self, argv: Sequence[bytes]) -> FoundKeys:
        """The keys of a request, and shard channels too, which are flagged `not_key`.

        A request whose keys cannot be told has none: its handler will refuse it.
        """
        if self._find_keys:
            return self._find_keys(argv)
        found: FoundKeys = []
        for spec in self.key_specs:
            if (positions := spec.positions(argv)) is None:
                return []
            found += [(position, spec.flags) for position in positions]
        return found

    def key_names(self, argv: Sequence[bytes]) -> Sequence[bytes]:
        """The words that `find_keys` finds, in a request that has the right arity."""
        if self._key_words:
            return argv[self._key_words]
        return [argv[position] for position, _ in self.find_keys(argv)]


class Family:
    """Declares the commands of one group, which share some ACL categories."""

    def __init__(self, group: str, categories: str = "") -> None:
        self._group = group
        self._categories = categories
        self._container: Command | None = None

    def __call__(
        self, traits: str, *key_specs: KeySpec, **details: Unpack[Details]
    ) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            name = details.get("name") or handler.__name__.rstrip("_")
            if self._container:
                own_name = name.removeprefix(f"{self._container.name}_").replace("_", "-")
                name = f"{self._container.name}|{own_name}"
            parameters = Parameters(handler)
            least = parameters.arity(name.count("|") + 1)
            arity = details.get("arity", least)
            declaration = Declaration(
                name=name,
                group=self._group,
                summary=" ".join((inspect.getdoc(handler) or "").partition("\n\n")[0].split()),
                arity=arity,
                syntax=details.get("syntax", parameters.syntax(abs(arity) > abs(least))),
                traits=f"{traits} {self._categories}",
                key_specs=key_specs,
                details=details,
                handler=(handler, parameters.signature(details.get("surplus", SYNTAX))),
            )
            command = Command(declaration)
            if self._container and details.get("unlisted"):
                self._container.unlisted_subcommands.append(command)
            elif self._container:
                self._container.subcommands.append(command)
            return handler

        return declare

    def native(
        self, summary: str, traits: str, *key_specs: KeySpec, **details: Unpack[Details]
    ) -> None:
        """Declare a command whose handler is the Rust function of the same name."""
        name, traits = details["name"], f"{traits} {self._categories}"
        arity, syntax = details["arity"], details["syntax"]
        Command(
            Declaration(name, self._group, summary, arity, syntax, traits, key_specs, details, name)
        )

    def container(self, name: str, summary: str, traits: str = "") -> "Family":
        """Declare a command that has only subcommands, and give their family."""
        return self.subcommands_of(
            Command(Declaration(name, self._group, summary, -2, "", traits, (), {}, None))
        )

    def subcommands_of(self, container: Command) -> "Family":
        """Give a command a HELP subcommand, and give the family that declares the others."""
        family = self.within(container.name)

        @family("loading stale sentinel", name="help")
        def list_subcommands(call: object) -> list[Reply]:
            """List the subcommands."""
            return [Reply.status(line) for line in _help_lines(container)]

        return family

    def within(self, container: str) -> "Family":
        """The family that declares further subcommands of a declared container."""
        family = Family(self._group, self._categories)
        family._container = declared(container)
        return family


def declared(name: str) -> Command:
    return next(command for command in COMMANDS if command.name == name)


def _help_lines(container: Command) -> Iterator[str]:
    yield f"{container.name.upper()} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"
    for command in sorted(container.subcommands, key=lambda c: (c.name.endswith("|help"), c.name)):
        yield f"{command.name.partition('|')[2].upper()} {command.syntax}".rstrip()
        yield f"    {command.summary}"
