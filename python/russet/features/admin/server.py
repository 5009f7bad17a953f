"""Commands on the server itself."""

from russet._core import __version__
from russet.declare.arguments import to_int
from russet.declare.declaration import Family
from russet.declare.replies import Reply
from russet.kernel.engine import Connection
from russet.kernel.info import REDIS_VERSION

command = Family("server")


@command("loading stale fast", tips="nondeterministic_output")
def time(call: Connection) -> list[str]:
    """Give the Unix time, as seconds and microseconds."""
    engine = call.engine
    # The clock stands still in a transaction or a script.
    microseconds = engine.keyspace.now * 1000 if engine.is_nested else engine.microseconds()
    return [str(part) for part in divmod(microseconds, 1_000_000)]


@command("readonly fast", syntax="[VERSION version]")
def lolwut(call: Connection, *words: bytes) -> Reply:
    """Give the version."""
    if len(words) > 1 and words[0].lower() == b"version":
        to_int(words[1])
    return Reply.verbatim(f"russet {__version__}, answering as Redis ver. {REDIS_VERSION}\n")
