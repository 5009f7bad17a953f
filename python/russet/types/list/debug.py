"""The subcommands of DEBUG that look into lists and listpacks."""

import logging

from russet.declare.contributions import debug_subcommand
from russet.declare.replies import NO_SUCH_KEY, OK, CommandError, Reply, text
from russet.declare.setting_types import Size
from russet.kernel.engine import Connection

log = logging.getLogger("russet")


@debug_subcommand
def debug_quicklist_packed_threshold(call: Connection, size: bytes) -> Reply:
    """Give items of this size nodes of their own in new lists; 0 leaves it to the node size."""
    try:
        threshold = Size(0, 2**32 - 2**20).parse(text(size))
    except ValueError:
        raise CommandError(
            "ERR argument must be a memory value bigger than 1 and smaller than 4gb"
        ) from None
    call.engine.keyspace.set_limit("quicklist-packed-threshold", threshold)
    return OK


@debug_subcommand
def debug_listpack(call: Connection, key: bytes) -> Reply:
    """Write the entries of a value that is held as a listpack to the log."""
    if key not in call.db:
        raise CommandError(NO_SUCH_KEY)
    if (entries := call.db.listpack_entries(key)) is None:
        raise CommandError("ERR Not a listpack encoded object.")
    log.warning("DEBUG LISTPACK %r: %r", key, entries)
    return Reply.status("Listpack structure printed on stdout")
