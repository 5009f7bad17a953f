"""Checking a request against its user. A script's commands are checked against its caller's."""

from collections.abc import Callable, Iterable, Sequence

from russet.declare.command import Command
from russet.declare.flags import Flag
from russet.declare.replies import CommandError, Reply, raw, text
from russet.features.acl.denials import DenialLog, Incident
from russet.features.acl.selector import Denial, Reason
from russet.features.acl.user import User
from russet.kernel.engine import Connection, Request, Slot
from russet.kernel.hooks import Gate, Stage

USER = Slot[User]()
"""Who a connection is. With none, nothing that it does is checked."""

_WITHDRAWN = {
    Reason.COMMAND: "execute the command or subcommand",
    Reason.KEY: "touch the specified keys",
    Reason.CHANNEL: "access one of the channels used as arguments",
}


def permits(connection: Connection, command: Command, argv: Sequence[bytes]) -> bool:
    """Only asks: nothing is logged."""
    user = _user_of(connection)
    return user is None or user.denial(command, argv) is None


def may_read_any_key(connection: Connection, command_name: str) -> bool:
    """For a command that finds the names of the keys that it reads in the data."""
    if (user := _user_of(connection)) is None or not user.is_restricted:
        return True
    command = connection.engine.catalog.commands[command_name]
    return any(each.reads_any_key and each.allows_command(command, ()) for each in user.selectors)


def may_read_keys(connection: Connection, find_keys: Callable[[], Iterable[bytes]]) -> bool:
    """For a command that selects keys by their values. They are only found if that matters."""
    if (user := _user_of(connection)) is None or any(each.reads_any_key for each in user.selectors):
        return True
    return all(any(each.reads_key(key) for each in user.selectors) for key in find_keys())


def refusal_at_exec(connection: Connection, argv: list[bytes]) -> Reply | None:
    """The reply to a queued command whose permission has since been withdrawn."""
    command = connection.engine.table.find(argv)
    denial = _logged_denial(Request.of(connection, command, argv), "multi") if command else None
    if denial is None:
        return None
    return Reply.error(
        "NOPERM ACLs rules changed between the moment the transaction was accumulated and the "
        "EXEC call. This command is no longer allowed for the following reason: "
        f"no permission to {_WITHDRAWN[denial.reason]}"
    )


def explain(user: User, command: Command, argv: Sequence[bytes], denial: Denial) -> str:
    if denial.reason is Reason.COMMAND:
        action = f"run the '{command.name}' command"
    else:
        action = f"access the '{text(argv[denial.position])}' {denial.reason.name.lower()}"
    return f"User {text(user.name)} has no permissions to {action}"


def context_of(connection: Connection) -> str:
    return "lua" if connection.caller else "multi" if connection.in_transaction else "toplevel"


def _user_of(connection: Connection) -> User | None:
    return USER.of(connection.caller or connection)


def _logged_denial(request: Request, context: str) -> Denial | None:
    connection, command, argv = request.connection, request.command, request.argv
    user = _user_of(connection)
    if user is None or (denial := user.denial(command, argv)) is None:
        return None
    refused = raw(command.name) if denial.reason is Reason.COMMAND else argv[denial.position]
    incident = Incident(denial.reason.name.lower(), context, refused, user.name)
    connection.engine.part(DenialLog).record(connection.caller or connection, incident)
    return denial


def _enforce(request: Request) -> None:
    user = _user_of(request.connection)
    if user is None or (denial := _logged_denial(request, context_of(request.connection))) is None:
        return
    if denial.reason is Reason.COMMAND:
        raise CommandError(f"NOPERM {explain(user, request.command, request.argv, denial)}")
    raise CommandError(f"NOPERM No permissions to access a {denial.reason.name.lower()}")


PERMISSION_GATE = Gate(Stage.PERMISSION, Flag.ANY, _enforce)
