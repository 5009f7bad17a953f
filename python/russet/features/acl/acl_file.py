"""Users that outlast a restart: in `aclfile`, or as `user` lines of redis.conf."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from russet.declare.config_files import read_config_file, split_rows, wrong_separator
from russet.declare.contributions import Phase, on_start
from russet.declare.replies import OK, CommandError, Reply, raw, text
from russet.declare.setting_types import Text
from russet.declare.settings import ConfigError, Directive, Lines, Setting
from russet.features.acl.access import Access
from russet.features.acl.commands import ADMIN, EVERYWHERE, subcommand
from russet.features.acl.selector import RuleError
from russet.features.acl.user import DEFAULT_NAME, User, join_selectors
from russet.kernel.atomic_file import replace_file
from russet.kernel.engine import Connection, Engine

log = logging.getLogger("russet")

_NO_FILE = (
    "ERR This Redis instance is not configured to use an ACL file. You may want to specify users "
    "via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis "
    "configuration file set) in order to store users in the Redis configuration."
)


def _user_lines(engine: Engine) -> Lines:
    if engine.settings[ACLFILE]:
        return []
    access = engine.part(Access)
    # A line for a default user that `requirepass` describes would override later edits of that.
    users = [user for user in access.sorted_users() if user != access.stock_default_user()]
    return [[text(user.name), *map(text, b" ".join(user.rules()).split())] for user in users]


ACLFILE = Setting("aclfile", Text(), "", "The file that holds the users.", immutable=True)
USER = Directive("user", "Declare a user, by the rules of ACL SETUSER.", rewrite=_user_lines)


@on_start(Phase.CONFIGURE, when="aclfile user")
def _load_at_start(engine: Engine) -> None:
    lines, file = engine.settings.lines(USER), engine.settings[ACLFILE]
    if lines and file:
        raise lines[0].error("declare users either here or in aclfile, not in both")
    if file:
        _load_file(engine, by=None)
    elif lines:
        placed = ((line.place, [b"user", *map(raw, line.words)]) for line in lines)
        _replace_users(engine, placed, by=None)


@subcommand(ADMIN)
def acl_load(call: Connection) -> Reply:
    """Replace the users with those of the ACL file, unless it has any mistake."""
    if not call.engine.settings[ACLFILE]:
        raise CommandError(_NO_FILE)
    try:
        _load_file(call.engine, by=call)
    except ConfigError as error:
        raise CommandError(f"ERR {error}") from None
    return OK


@subcommand(ADMIN, tips=EVERYWHERE)
def acl_save(call: Connection) -> Reply:
    """Write the users to the ACL file."""
    if not call.engine.settings[ACLFILE]:
        raise CommandError(_NO_FILE)
    lines = [user.line() + b"\n" for user in call.engine.part(Access).sorted_users()]
    try:
        replace_file(_path(call.engine), b"".join(lines))
    except OSError as error:
        log.warning("Cannot save the ACL file: %s", error)
        raise CommandError(
            "ERR There was an error trying to save the ACLs. "
            "Please check the server logs for more information"
        ) from None
    return OK


def _path(engine: Engine) -> Path:
    # By name, because a higher package declares it.
    return Path(engine.settings[engine.catalog.setting("dir")], engine.settings[ACLFILE])


def _load_file(engine: Engine, by: Connection | None) -> None:
    name = engine.settings[ACLFILE]
    try:
        content = read_config_file(_path(engine))
    except OSError as error:
        raise ConfigError(f"Error loading ACLs, opening file '{name}': {error.strerror}") from None
    lines = (
        (f"{name}:{number}", words)
        for number, line in enumerate(split_rows(text(content)), 1)
        if (words := raw(line).split()) and not words[0].startswith(b"#")
    )
    _replace_users(engine, lines, by)


def _replace_users(
    engine: Engine, lines: Iterable[tuple[str, Sequence[bytes]]], by: Connection | None
) -> None:
    access = engine.part(Access)
    users: dict[bytes, User] = {}
    for place, words in lines:
        try:
            user = _parse_user(words, access.grants_all_channels)
        except RuleError as error:
            raise ConfigError(f"{place}: {error}. No user was changed.") from None
        if users.setdefault(user.name, user) is not user:
            raise ConfigError(
                f"{place}: Duplicate user '{text(user.name)}' found. No user was changed."
            )
    users.setdefault(DEFAULT_NAME, access.stock_default_user())
    access.change(users.values(), access.users.keys() - users.keys(), by)


def _parse_user(words: Sequence[bytes], all_channels: bool) -> User:
    if mistake := wrong_separator(text(words[0])):
        raise RuleError(mistake)
    if len(words) < 2 or words[0].lower() != b"user":
        raise RuleError("A line should start with user keyword followed by the username")
    user = User.blank(words[1], all_channels)
    for number, rule in enumerate(join_selectors(words[2:]), 1):
        try:
            user.apply(rule, all_channels)
        except RuleError as error:
            # By number, since a mistyped rule may be a password and this goes to the log.
            raise RuleError(f"Error in rule {number} of '{text(user.name)}': {error}") from None
    return user
