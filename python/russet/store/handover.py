"""What an owner leaves for the next one beside its data: settings, users and cached scripts.

A server forgets these when it stops, and so does a store once its last process has gone. They
need only outlive a process and not the machine, so nothing here is synced.
"""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from russet.engine.acl.access import Access
from russet.engine.connection import Connection
from russet.engine.declaration import Command
from russet.engine.directory import Entry
from russet.engine.engine import Engine
from russet.engine.flags import Flag
from russet.engine.policy import Observer
from russet.engine.replies import raw, text
from russet.engine.scripting.cache import ScriptCache
from russet.engine.settings import declared_settings
from russet.replication.role import Replication
from russet.store.keywords import Texts

log = logging.getLogger("russet")

_CHANGE_SETTINGS = frozenset({"config|set", "acl|setuser", "acl|deluser", "acl|load"})


@dataclass
class Terms:
    opened: Texts
    """The settings of the first opener."""
    current: Texts = field(default_factory=dict)
    users: list[list[str]] = field(default_factory=list)
    """Each as its name and its rules."""


class Handover:
    def __init__(self, directory: Entry) -> None:
        self._directory = directory
        self._terms = directory / "terms.json"
        self._scripts = directory / "scripts"
        self._saved_scripts: set[bytes] = set()

    def discard(self) -> None:
        self._terms.unlink(missing_ok=True)  # Were it to stay, this would seem a takeover.
        start = self._directory.directory.descriptor
        shutil.rmtree(self._directory.relative, ignore_errors=True, dir_fd=start)

    def read(self) -> Terms | None:
        try:
            return Terms(**json.loads(self._terms.read_bytes()))
        except FileNotFoundError:
            return None

    def take_over(self, engine: Engine, terms: Terms) -> None:
        """Restore what was left, and keep the files current from now on."""
        self._directory.mkdir(mode=0o700, exist_ok=True)
        self._scripts.mkdir(exist_ok=True)
        internal = Connection(engine)
        for user in terms.users:
            name, *rules = map(raw, user)
            internal.call([b"ACL", b"SETUSER", name, b"reset", *rules])
        for sha in (name[:-4] for name in self._scripts.names() if name.endswith(".lua")):
            internal.call([b"SCRIPT", b"LOAD", (self._scripts / f"{sha}.lua").read_bytes()])
            self._saved_scripts.add(sha.encode())
        if not self._terms.exists():  # A takeover needs no room on the disk.
            self._write(self._terms, json.dumps(asdict(terms)).encode())

        def notice(connection: Connection, command: Command, argv: list[bytes]) -> None:
            if command.name in _CHANGE_SETTINGS:
                with _at_best(command.name):
                    self._save_terms(engine, terms.opened)

        def save_scripts() -> None:
            with _at_best("change of scripts"):
                self._save_scripts(engine)

        engine.observers.set(Observer(Flag.ADMIN, notice), True)
        engine.part(ScriptCache).on_change.append(save_scripts)
        engine.part(Replication).on_new_master.append(
            lambda: self._save_terms(engine, terms.opened)
        )

    def _save_terms(self, engine: Engine, opened: Texts) -> None:
        users = engine.part(Access).sorted_users()
        rules = [[text(word) for word in (user.name, *user.rules())] for user in users]
        terms = Terms(opened, current_settings(engine), rules)
        self._write(self._terms, json.dumps(asdict(terms)).encode())

    def _save_scripts(self, engine: Engine) -> None:
        cached = engine.part(ScriptCache).sources
        for sha in self._saved_scripts - cached.keys():
            (self._scripts / f"{sha.decode()}.lua").unlink(missing_ok=True)
        for sha in cached.keys() - self._saved_scripts:
            self._write(self._scripts / f"{sha.decode()}.lua", cached[sha])
        self._saved_scripts = set(cached)

    def _write(self, path: Entry, content: bytes) -> None:
        draft = self._directory / "draft"
        with draft.open("wb") as file:
            file.write(content)
        draft.replace(path)


@contextmanager
def _at_best(change: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # The command has run, so its caller is owed its reply.
        log.warning("A takeover would not restore this %s: %s", change, error)


def current_settings(engine: Engine) -> Texts:
    given = (s for s in declared_settings() if s in engine.settings and s.name != "dir")
    return {setting.name: setting.type.render(engine.settings[setting]) for setting in given}
