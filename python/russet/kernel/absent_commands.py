"""What Redis or Valkey has and russet lacks, which ACL rules and `rename-command` may yet name.

Such a rule is kept as it was written, so it holds once the command exists. Any other unknown name
is refused, since a misspelt ban would forbid nothing.
"""

_COMMANDS = """
    vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim
    client|capa client|import-source script|show clusterscan cluster|cancelslotmigrations
    cluster|getslotmigrations cluster|migrateslots
    commandlog commandlog|get commandlog|help commandlog|len commandlog|reset
"""
_MODULE_PREFIXES = "ft. _ft. search. timeseries."
"""Of the modules that ship with Redis, whose commands differ from one release to the next."""

ABSENT_COMMANDS = frozenset(_COMMANDS.split())
ABSENT_CATEGORIES = ("search",)


def is_absent(name: str) -> bool:
    """`name` is in lower case; a subcommand's is `container|name`."""
    return name in ABSENT_COMMANDS or name.startswith(tuple(_MODULE_PREFIXES.split()))
