"""The commands that one engine offers, by the names that it offers them under."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from russet._core import CommandTable
from russet.declare.catalog import Catalog
from russet.declare.command import Command
from russet.declare.flags import Flag
from russet.declare.replies import raw, text
from russet.declare.settings import Directive, Line, Settings
from russet.kernel.absent_commands import is_absent

RENAME_COMMAND = Directive("rename-command", 'Give a command another name, or with `""`, none.')

_ONLY_SENTINEL = int(Flag.ONLY_SENTINEL)
_OF_A_SENTINEL = int(Flag.SENTINEL | Flag.ONLY_SENTINEL)


class CommandSet:
    def __init__(
        self,
        commands: Mapping[bytes, Command],
        sentinel: bool,
        unrenamed: CommandTable | None = None,
    ) -> None:
        self.commands = dict(commands)
        """The top-level commands, by lower-case name."""
        self._sentinel = sentinel
        rows = [(name, command, self._subtable(command)) for name, command in commands.items()]
        self.table = CommandTable(rows, unrenamed)

    def subcommands(self, container: Command) -> list[Command]:
        return [sub for sub in container.subcommands if _is_offered(sub, self._sentinel)]

    def everything(self) -> list[Command]:
        """Each command, followed by its subcommands."""
        return [each for top in self.commands.values() for each in (top, *self.subcommands(top))]

    def named(self, name: bytes) -> Command | None:
        """A command, or with `container|name`, a subcommand."""
        words = name.split(b"|")
        found = self.table.find(words)
        if found is None or found.name.count("|") + 1 != len(words):
            return None
        return None if found in self.commands[words[0].lower()].unlisted_subcommands else found

    def _subtable(self, command: Command) -> CommandTable | None:
        offered = self.subcommands(command) + command.unlisted_subcommands
        rows = [(sub.name.partition("|")[2].encode(), sub, None) for sub in offered]
        return CommandTable(rows) if rows else None


def offered_commands(catalog: Catalog, settings: Settings) -> CommandSet:
    """Those of the catalog for a server or for a Sentinel, after the `rename-command` lines."""
    standard = declared_commands(catalog, settings.sentinel)
    if not (lines := settings.lines(RENAME_COMMAND)):
        return standard
    commands = _renamed(standard.commands, lines)
    if commands == standard.commands:
        return standard
    # A log that Redis wrote has the new names in it.
    for_replay = CommandSet(commands | standard.commands, settings.sentinel)
    return CommandSet(commands, settings.sentinel, for_replay.table)


def _renamed(standard: Mapping[bytes, Command], lines: Iterable[Line]) -> dict[bytes, Command]:
    commands: dict[bytes, Command | None] = dict(standard)
    """`None` holds the name that a line gave to a command that russet lacks."""
    for line in lines:
        if len(line.words) != 2:
            raise line.error("wrong number of arguments: give the old name and the new one")
        old, new = (raw(word).lower() for word in line.words)
        if old not in commands and not is_absent(text(old)):
            raise line.error(f"there is no command {line.words[0]!r}")
        command = commands.pop(old, None)
        if new in commands:
            raise line.error("the new name is taken")
        if new:
            commands[new] = command
    return {name: command for name, command in commands.items() if command}


@lru_cache(maxsize=4)
def declared_commands(catalog: Catalog, sentinel: bool) -> CommandSet:
    """Each under its own name."""
    offered = [c for c in catalog.by_number if not c.container and _is_offered(c, sentinel)]
    return CommandSet({command.name.encode(): command for command in offered}, sentinel)


def _is_offered(command: Command, sentinel: bool) -> bool:
    return bool(command.bits & _OF_A_SENTINEL) if sentinel else not command.bits & _ONLY_SENTINEL
