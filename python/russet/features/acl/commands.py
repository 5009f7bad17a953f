"""ACL: managing users, and asking what they may do."""

import os
from itertools import islice

from russet.declare.arguments import to_int
from russet.declare.declaration import Family
from russet.declare.flags import ACL_CATEGORIES
from russet.declare.replies import (
    OK,
    CommandError,
    Reply,
    Value,
    text,
    unknown_subcommand,
    wrong_arity,
)
from russet.features.acl.access import Access
from russet.features.acl.denials import DenialLog, LogEntry
from russet.features.acl.permissions import USER, explain
from russet.features.acl.selector import RuleError, Selector
from russet.features.acl.user import DEFAULT_NAME, User, join_selectors
from russet.kernel.engine import Connection

subcommand = Family("server").container("acl", "Manage users and their permissions.", "sentinel")

_ANYONE = "noscript loading stale sentinel"
ADMIN = f"admin {_ANYONE}"
EVERYWHERE = "request_policy:all_nodes response_policy:all_succeeded"


@subcommand(ADMIN, tips=EVERYWHERE)
def acl_setuser(call: Connection, username: bytes, *rules: bytes) -> Reply:
    """Create or change a user: by all of the rules, or none."""
    if not username:
        raise CommandError("ERR Usernames can't be empty")
    access = call.engine.part(Access)
    try:
        user = access.users.get(username) or User.blank(username, access.grants_all_channels)
        joined = list(join_selectors(rules))
    except RuleError as error:
        raise CommandError(f"ERR {error}") from None
    user = user.copy()
    for rule in joined:
        try:
            user.apply(rule, access.grants_all_channels)
        except RuleError as error:
            message = f"ERR Error in ACL SETUSER modifier '{text(rule)}': {error}"
            raise CommandError(message) from None
    access.change([user], by=call)
    return OK


@subcommand(ADMIN, arity=-3, tips=EVERYWHERE)
def acl_deluser(call: Connection, *usernames: bytes) -> int:
    """Remove users, and close their connections."""
    if DEFAULT_NAME in usernames:
        raise CommandError("ERR The 'default' user cannot be removed")
    access = call.engine.part(Access)
    removed = access.users.keys() & usernames
    access.change((), removed, by=call)
    return len(removed)


@subcommand(ADMIN)
def acl_getuser(call: Connection, username: bytes) -> Value:
    """Describe a user."""
    if (user := call.engine.part(Access).users.get(username)) is None:
        return None
    root, *others = map(_selector_fields, user.selectors)
    return {"flags": Reply.set(user.flags()), "passwords": user.hashes, **root, "selectors": others}


def _selector_fields(selector: Selector) -> dict[str, bytes]:
    return {
        "commands": b" ".join(selector.command_rules()),
        "keys": b" ".join(selector.key_rules()),
        "channels": b" ".join(selector.channel_rules()),
    }


@subcommand(ADMIN)
def acl_list(call: Connection) -> list[bytes]:
    """Give each user's rules, as a line of an ACL file."""
    return [user.line() for user in call.engine.part(Access).sorted_users()]


@subcommand(ADMIN)
def acl_users(call: Connection) -> list[bytes]:
    """Name the users."""
    return sorted(call.engine.part(Access).users)


@subcommand(_ANYONE)
def acl_whoami(call: Connection) -> bytes | None:
    """Name the connection's user."""
    return user.name if (user := USER.of(call)) else None


@subcommand(_ANYONE, surplus=str(unknown_subcommand("acl", b"CAT")))
def acl_cat(call: Connection, category: bytes | None = None) -> Value:
    """Name the categories, or the commands in one."""
    if category is None:
        return ACL_CATEGORIES
    if (name := text(category.lower())) not in ACL_CATEGORIES:
        raise CommandError(f"ERR Unknown category '{text(category[:128])}'")
    return [each.name for each in call.engine.commands.everything() if name in each.categories]


@subcommand(ADMIN, arity=-4, syntax="username command [arg ...]")
def acl_dryrun(call: Connection, username: bytes, *argv: bytes) -> Value:
    """Say whether a user may run a command, without running it."""
    if (user := call.engine.part(Access).users.get(username)) is None:
        raise CommandError(f"ERR User '{text(username)}' not found")
    if (command := call.engine.table.find(argv)) is None:
        raise CommandError(f"ERR Command '{text(argv[0])}' not found")
    if not command.accepts(len(argv)):
        raise wrong_arity(command.name)
    denial = user.denial(command, argv)
    return OK if denial is None else explain(user, command, argv, denial)


@subcommand(_ANYONE, surplus=str(unknown_subcommand("acl", b"genpass")))
def acl_genpass(call: Connection, bits: int = 256) -> str:
    """Make up a password, in hexadecimal."""
    if not 0 < bits <= 4096:
        raise CommandError(
            "ERR ACL GENPASS argument must be the number of bits for the output password, "
            "a positive number up to 4096"
        )
    # Not from the engine's random source, which is fast and can be seeded.
    return os.urandom((bits + 7) // 8).hex()[: (bits + 3) // 4]


@subcommand(ADMIN, syntax="[count | RESET]", surplus=str(unknown_subcommand("acl", b"log")))
def acl_log(call: Connection, count: bytes = b"10") -> Value:
    """List the latest refusals and failed sign-ins, or forget them."""
    entries = call.engine.part(DenialLog).entries
    if count.lower() == b"reset":
        entries.clear()
        return OK
    now = call.engine.keyspace.now
    return [_log_fields(entry, now) for entry in islice(entries, max(to_int(count), 0))]


def _log_fields(entry: LogEntry, now: int) -> Value:
    return {
        "count": entry.count,
        **entry.incident._asdict(),
        "age-seconds": (now - entry.updated) / 1000,
        "client-info": entry.client,
        "entry-id": entry.id,
        "timestamp-created": entry.created,
        "timestamp-last-updated": entry.updated,
    }
