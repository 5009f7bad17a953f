"""The one declaration of a command. COMMAND, ACL, cluster routing and the reference read it.

    command = Family("string", "@string")

    @command("write denyoom fast", key("RW access update"))
    def incrby(call: Connection, key: bytes, increment: int) -> int:
        \"""Add to the integer that a key holds.\"""

The name, the arity, the conversion of arguments and the summary come from the function.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, TypeAlias, TypedDict, TypeVar, Unpack

from russet._core import Signature
from russet.declare.arguments import Parameters
from russet.declare.flags import Flag
from russet.declare.keys import KeySpec
from russet.declare.replies import SYNTAX, Reply, Value

Handler = TypeVar("Handler", bound=Callable[..., Value])
FoundKeys: TypeAlias = list[tuple[int, tuple[str, ...]]]
"""The position of each key in a request, with the flags of its specification."""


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
    request_flags: Callable[[Any, Sequence[bytes]], int]
    """Makes it a compound command, whose flags depend on what it would run."""
    unlisted: bool
    """For a subcommand that only logs and masters send: COMMAND and HELP leave it out."""


class Declaration(NamedTuple):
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
    """A function, the name of one in Rust, or nothing for a container."""

    @property
    def flags(self) -> Flag:
        named = (Flag[word.upper()] for word in self.traits.split() if not word.startswith("@"))
        flags = reduce(or_, named, Flag.ANY)
        if self.key_specs:
            flags |= Flag.KEYED
        if any(spec.is_movable for spec in self.key_specs):
            flags |= Flag.MOVABLEKEYS
        return flags | Flag.COMPOUND if "request_flags" in self.details else flags


class Family:
    """Declares the commands of one group, which share some ACL categories."""

    def __init__(self, group: str, categories: str = "") -> None:
        self._group = group
        self._categories = categories
        self._container = ""
        self.declarations: dict[str, Declaration] = {}

    def __call__(
        self, traits: str, *key_specs: KeySpec, **details: Unpack[Details]
    ) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            name = details.get("name") or handler.__name__.rstrip("_")
            if self._container:
                own_name = name.removeprefix(f"{self._container}_").replace("_", "-")
                name = f"{self._container}|{own_name}"
            parameters = Parameters(handler)
            least = parameters.arity(name.count("|") + 1)
            arity = details.get("arity", least)
            self.declarations[name] = Declaration(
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
            return handler

        return declare

    def native(
        self, summary: str, traits: str, *key_specs: KeySpec, **details: Unpack[Details]
    ) -> None:
        """Declare a command whose handler is the Rust function of the same name."""
        name, traits = details["name"], f"{traits} {self._categories}"
        arity, syntax = details["arity"], details["syntax"]
        self.declarations[name] = Declaration(
            name, self._group, summary, arity, syntax, traits, key_specs, details, name
        )

    def container(self, name: str, summary: str, traits: str = "") -> "Family":
        """Declare a command that has only subcommands, and give their family."""
        family = self.subcommands_of(name)
        declaration = Declaration(name, self._group, summary, -2, "", traits, (), {}, None)
        family.declarations[name] = declaration
        return family

    def subcommands_of(self, container: str) -> "Family":
        """Give a command a HELP subcommand, and give the family that declares the others."""
        family = self.within(container)

        @family("loading stale sentinel", name="help")
        def list_subcommands(call: Any) -> list[Reply]:
            """List the subcommands."""
            return list(map(Reply.status, call.engine.catalog.commands[container].help_lines()))

        return family

    def within(self, container: str) -> "Family":
        """The family that declares further subcommands of a container."""
        family = Family(self._group, self._categories)
        family._container = container
        return family
