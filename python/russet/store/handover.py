"""What an owner leaves for the next one beside its data: settings, users, ports and scripts.

A server forgets these when it stops, and so does a store once its last process has gone. They
need only outlive a process and not the machine, so nothing here is synced.
"""

import json
import logging
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial

from russet.declare.command import Command
from russet.declare.flags import Flag
from russet.declare.replies import raw, text
from russet.features.acl.access import Access
from russet.features.scripting.cache import ScriptCache
from russet.kernel.directory import Entry
from russet.kernel.engine import Connection, Engine, Part
from russet.kernel.hooks import Observer
from russet.store.keywords import Texts
from russet.store.openers import Openers

log = logging.getLogger("russet")

_CHANGE_SETTINGS = frozenset({"config|set", "acl|setuser", "acl|deluser", "acl|load"})


@dataclass
class Terms:
    opened: Texts
    """The settings of the first opener."""
    current: Texts = field(default_factory=dict)
    users: list[list[str]] = field(default_factory=list)
    """Each as its name and its rules."""
    served: list[tuple[str, int, int]] = field(default_factory=list)
    key: str = field(default_factory=lambda: os.urandom(16).hex())
    """These two are as in `Openers`."""


class Handover:
    def __init__(self, directory: Entry) -> None:
        self._directory = directory
        self._terms = directory / "terms.json"
        self._scripts = directory / "scripts"

    @property
    def is_left(self) -> bool:
        """Whether the store has had an owner since it was last closed everywhere."""
        return self._terms.exists()

    def discard(self) -> None:
        self._terms.unlink(missing_ok=True)  # Were it to stay, this would seem a takeover.
        start = self._directory.directory.descriptor
        shutil.rmtree(self._directory.relative, ignore_errors=True, dir_fd=start)

    def read(self) -> Terms | None:
        with suppress(FileNotFoundError):
            if content := self._terms.read_bytes():
                return Terms(**json.loads(content))
        return None

    def read_scripts(self) -> dict[bytes, bytes]:
        names = (name for name in self._scripts.names() if name.endswith(".lua"))
        return {name[:-4].encode(): (self._scripts / name).read_bytes() for name in names}

    def write(self, terms: Terms) -> None:
        self._directory.mkdir(mode=0o700, exist_ok=True)
        # Even on a full disk, an empty file tells the next owner that it takes over.
        self._terms.open("a+b").close()
        self._write(self._terms, json.dumps(asdict(terms)).encode())

    def write_scripts(self, sources: Mapping[bytes, bytes], saved: set[bytes]) -> None:
        """`saved` names those that have a file, and is kept current."""
        for sha in saved - sources.keys():
            (self._scripts / f"{sha.decode()}.lua").unlink(missing_ok=True)
            saved.remove(sha)
        for sha in sources.keys() - saved:
            self._scripts.mkdir(exist_ok=True)
            self._write(self._scripts / f"{sha.decode()}.lua", sources[sha])
            saved.add(sha)

    def _write(self, path: Entry, content: bytes) -> None:
        draft = self._directory / "draft"
        with draft.open("wb") as file:
            file.write(content)
        draft.replace(path)


class Tenure(Part):
    """An owner's share: it restores what was left, and keeps the files current."""

    _handover: Handover
    _opened: Texts

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.is_behind = False
        """The files could not be written, so each tick tries again."""
        self._saved_scripts: set[bytes] = set()

    def begin(self, handover: Handover, terms: Terms) -> None:
        engine, internal = self.engine, Connection(self.engine)
        self._handover, self._opened = handover, terms.opened
        for user in terms.users:
            name, *rules = map(raw, user)
            internal.call([b"ACL", b"SETUSER", name, b"reset", *rules])
        for sha, source in handover.read_scripts().items():
            internal.call([b"SCRIPT", b"LOAD", source])
            self._saved_scripts.add(sha)
        openers = engine.part(Openers)
        openers.key, openers.on_change = terms.key, self._save
        openers.served = {(host, asked): port for host, asked, port in terms.served}
        if not handover.read():
            self._save()
        engine.observers.set(Observer(Flag.ADMIN, self._notice), True)
        engine.part(ScriptCache).on_change.append(partial(self._save, has_new_terms=False))
        engine.settings.on_record.append(self._save)

    def terms(self) -> Terms:
        users, openers = self.engine.part(Access).sorted_users(), self.engine.part(Openers)
        rules = [[text(word) for word in (user.name, *user.rules())] for user in users]
        served = [(*asked, port) for asked, port in openers.served.items()]
        return Terms(self._opened, current_settings(self.engine), rules, served, openers.key)

    def tick(self) -> None:
        if self.is_behind:
            self._save()

    def close(self) -> None:
        self.is_behind = False

    def _notice(self, connection: Connection, command: Command, argv: list[bytes]) -> None:
        if command.name in _CHANGE_SETTINGS:
            self._save()

    def _save(self, has_new_terms: bool = True) -> None:
        try:
            if has_new_terms or self.is_behind:
                self._handover.write(self.terms())
            self._handover.write_scripts(self.engine.part(ScriptCache).sources, self._saved_scripts)
        except OSError as error:  # A command that has run is owed its reply, and reads go on.
            if not self.is_behind:
                log.warning("A takeover would not restore settings, users or scripts: %s", error)
            self.is_behind = True
        else:
            self.is_behind = False


def current_settings(engine: Engine) -> Texts:
    given = (setting for setting in engine.settings.given() if setting.name != "dir")
    return {setting.name: setting.type.render(engine.settings[setting]) for setting in given}
