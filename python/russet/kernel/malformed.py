"""The errors for a request that names no command, or has the wrong number of words."""

from russet._core import ABANDONED_REQUEST, NO_MEMORY
from russet.declare.command import Command
from russet.declare.replies import text, wrong_arity
from russet.kernel.command_set import CommandSet

_MOST_QUOTED = 128


def explain_malformed(offered: CommandSet, command: Command | None, argv: list[bytes]) -> str:
    if command is not None:
        return str(wrong_arity(command.name))
    if argv == [ABANDONED_REQUEST]:
        return NO_MEMORY
    name = argv[0][:_MOST_QUOTED]
    if name.lower() in offered.commands:
        return f"ERR unknown subcommand '{_quoted(argv[1])}'. Try {text(name.upper())} HELP."
    if len(argv) == 1:
        return f"ERR unknown command '{_quoted(name)}'"
    arguments = b""
    for word in argv[1:]:
        if len(arguments) >= _MOST_QUOTED:
            break
        arguments += b"'%s' " % word[: _MOST_QUOTED - len(arguments)].partition(b"\0")[0]
    return f"ERR unknown command '{_quoted(name)}', with args beginning with: {text(arguments)}"


def _quoted(word: bytes) -> str:
    return text(word[:_MOST_QUOTED].partition(b"\0")[0])
