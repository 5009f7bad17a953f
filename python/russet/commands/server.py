"""Commands on the server itself."""

import logging
from collections.abc import Collection

from russet._core import __version__
from russet.engine.arguments import to_int
from russet.engine.connection import Connection
from russet.engine.declaration import Family
from russet.engine.engine import Engine
from russet.engine.info import REDIS_VERSION
from russet.engine.part import Shutdown
from russet.engine.replies import NO_REPLY, SYNTAX, CommandError, Reply, text

log = logging.getLogger("russet")

command = Family("server")

_SHUTDOWN_WORDS = {"nosave", "save", "now", "force", "abort"}


@command("loading stale fast", tips="nondeterministic_output")
def time(call: Connection) -> list[str]:
    """Give the Unix time, as seconds and microseconds."""
    engine = call.engine
    # The clock stands still in a transaction or a script.
    microseconds = engine.keyspace.now * 1000 if engine.depth > 1 else engine.microseconds()
    return [str(part) for part in divmod(microseconds, 1_000_000)]


@command("readonly fast", syntax="[VERSION version]")
def lolwut(call: Connection, *words: bytes) -> Reply:
    """Give the version."""
    if len(words) > 1 and words[0].lower() == b"version":
        to_int(words[1])
    return Reply.verbatim(f"russet {__version__}, answering as Redis ver. {REDIS_VERSION}\n")


@command(
    "admin noscript loading stale no_multi allow_busy sentinel",
    syntax="[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]",
)
def shutdown(call: Connection, *words: bytes) -> Reply:
    """Save the data if the settings ask for that, and stop the server."""
    given = {text(word.lower()) for word in words}
    contradicts = {"save", "nosave"} <= given or ("abort" in given and len(given) > 1)
    if contradicts or not given <= _SHUTDOWN_WORDS:
        raise CommandError(SYNTAX)
    if "abort" in given:
        raise CommandError("ERR No shutdown in progress.")
    log.warning("A client asked for a shutdown")
    if not try_shutdown(call.engine, given):
        raise CommandError("ERR Errors trying to SHUTDOWN. Check logs.")
    call.close()
    return NO_REPLY


def try_shutdown(engine: Engine, words: Collection[str]) -> bool:
    """Shut down as SHUTDOWN's words say, unless the data cannot be made safe."""
    save = True if "save" in words else False if "nosave" in words else None
    try:
        engine.shut_down(Shutdown(save, force="force" in words))
    except CommandError as error:
        log.error("Not shutting down: %s", error)
        return False
    return True
