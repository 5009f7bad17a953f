"""Commands that save and reload the data."""

import logging
from typing import Literal

from russet._core import LoadedSnapshot
from russet.declare.contributions import debug_subcommand
from russet.declare.declaration import Family
from russet.declare.replies import OK, CommandError, Reply
from russet.features.scripting.libraries import library_sources, replace_libraries
from russet.kernel.engine import Connection, Engine
from russet.persistence.data import Persistence, ignore_annotation
from russet.persistence.errors import DataError
from russet.persistence.replay import replay
from russet.persistence.settings import IN_MEMORY
from russet.persistence.snapshots import read_snapshot

log = logging.getLogger("russet")
command = Family("server")

_ADMIN = "admin noscript no_async_loading"
_SAVING = "ERR Background save already in progress"


def _opened(call: Connection) -> Persistence:
    persistence = call.engine.existing(Persistence)
    if not (persistence and persistence.is_open):
        raise CommandError(f"ERR {IN_MEMORY}")
    return persistence


@command(f"{_ADMIN} no_multi")
def save(call: Connection) -> Reply:
    """Save a snapshot, while other clients wait."""
    saver = _opened(call).saver
    if saver.job:
        raise CommandError(_SAVING)
    try:
        saver.save()
    except DataError as error:
        raise CommandError(f"ERR {error}") from None
    return OK


@command(_ADMIN)
def bgsave(call: Connection, when: Literal["schedule"] | None = None) -> Reply:
    """Save a snapshot in the background."""
    persistence, is_nested = _opened(call), call.engine.is_nested
    if persistence.saver.job:
        raise CommandError(_SAVING)
    if objection := persistence.saver.find_stranger():
        raise CommandError(f"ERR {objection}")
    if is_nested or (when and persistence.log.job):
        persistence.saver.is_scheduled = True
        return Reply.status("Background saving scheduled")
    if persistence.log.job:
        raise CommandError(
            "ERR Another child process is active (AOF?): can't BGSAVE right now. "
            "Use BGSAVE SCHEDULE in order to schedule a BGSAVE whenever possible."
        )
    persistence.saver.start()
    return Reply.status("Background saving started")


@command("loading stale fast @admin @dangerous", tips="nondeterministic_output")
def lastsave(call: Connection) -> int:
    """Give the Unix time of the last snapshot."""
    return call.engine.part(Persistence).saver.last_save_time


@command(_ADMIN)
def bgrewriteaof(call: Connection) -> Reply:
    """Rewrite the log in the background, to make it short."""
    persistence = _opened(call)
    if persistence.log.job:
        raise CommandError("ERR Background append only file rewriting already in progress")
    if persistence.saver.job or call.engine.is_nested:
        persistence.log.is_scheduled = True
        return Reply.status("Background append only file rewriting scheduled")
    try:
        persistence.log.rewrite()
    except DataError:
        raise CommandError(
            "ERR Can't execute an AOF background rewriting. "
            "Please check the server logs for more information."
        ) from None
    return Reply.status("Background append only file rewriting started")


@debug_subcommand
def debug_reload(call: Connection, *options: bytes) -> Reply:
    """Save a snapshot and load it. NOSAVE only loads, NOFLUSH adds to the data, and MERGE lets
    the file's keys replace others."""
    given, persistence = {option.lower() for option in options}, _opened(call)
    if not given <= {b"merge", b"noflush", b"nosave"}:
        raise CommandError("ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.")
    engine, saver = call.engine, persistence.saver
    try:
        if b"nosave" not in given:
            saver.save()
        loaded = read_snapshot(engine, saver.path, keeps_expired=persistence.keeps_expired)
        libraries = loaded.libraries
        if b"noflush" in given:
            libraries = _keep_present_data(engine, loaded, merges=b"merge" in given)
        replace_libraries(engine, libraries)
    except (DataError, CommandError) as error:
        log.error("DEBUG RELOAD failed: %s", error)
        raise CommandError("ERR Error trying to load the RDB dump, check server logs.") from None
    loaded.adopt()
    persistence.loaded = loaded
    if b"nosave" in given:
        saver.adopt_file()
        persistence.log.restart()
    call.record_as()
    return OK


def _keep_present_data(engine: Engine, loaded: LoadedSnapshot, merges: bool) -> list[bytes]:
    """Add the engine's keys to those loaded, and give the libraries of both."""
    sources = [*library_sources(engine), *loaded.libraries]
    by_heading = {source.partition(b"\n")[0]: source for source in sources}
    if (loaded.keep_present_keys() or len(by_heading) < len(sources)) and not merges:
        raise DataError("the file repeats a key or a library, and MERGE was not given")
    return list(by_heading.values())


@debug_subcommand
def debug_loadaof(call: Connection) -> Reply:
    """Replace the data with that of the log."""
    engine, append_only = call.engine, _opened(call).log
    if engine.is_nested:
        raise CommandError("ERR DEBUG LOADAOF cannot run inside a transaction")
    call.record_as()
    libraries, before = library_sources(engine), LoadedSnapshot(engine.keyspace, None)
    before.keep_present_keys()
    try:
        if append_only.job:
            append_only.job.wait()
        append_only.complete()
        if not (chain := append_only.directory.chain()):
            raise DataError("there is no log")
        replay(engine, chain, ignore_annotation)
    except DataError as error:
        replace_libraries(engine, libraries)
        before.adopt()
        log.error("DEBUG LOADAOF failed: %s", error)
        raise CommandError("ERR Error trying to load the AOF files, check server logs.") from None
    _opened(call).saver.forget_changes()
    return OK
