"""Commands on strings."""

from collections.abc import Sequence

from russet.engine.declaration import Family, FoundKeys
from russet.engine.keys import key

command = Family("string", "@string")

command.native(
    "Give a string.", "readonly fast", key("RO access"), name="get", arity=2, syntax="key"
)


def _set_keys(argv: Sequence[bytes]) -> FoundKeys:
    reads = any(word.lower() == b"get" for word in argv[3:])
    return [(1, ("RW", "access", "update") if reads else ("OW", "update"))]


command.native(
    "Store a string, perhaps on a condition or with a deadline.",
    "write denyoom",
    key("RW access update variable_flags"),
    name="set",
    arity=-3,
    syntax="key value [NX | XX | IFEQ value | IFNE value | IFDEQ digest | IFDNE digest] [GET] "
    "[EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | KEEPTTL]",
    find_keys=_set_keys,
)
