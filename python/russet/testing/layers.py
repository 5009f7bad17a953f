"""What some set-up did to one store, in a form that can be laid over other set-ups' work.

A layer holds the keys as the set-up left them, which is exact and fast to put back, and also the
commands that it ran. A key is *unsettled* if other layers lie under it now than when the set-up
ran. Such a key is made by running the commands again.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from russet._core import Db
from russet.assembly.standard import standard_catalog
from russet.declare.command import Command
from russet.declare.flags import Flag
from russet.declare.replies import CommandError, text
from russet.features.blocking.waits import WAIT
from russet.kernel.engine import Connection, Engine
from russet.kernel.hooks import Observer
from russet.store.store import Store
from russet.testing.contents import Contents, Key, Place, engine_of
from russet.types.stream import native as streams

_WRITE, _READONLY = int(Flag.WRITE), int(Flag.READONLY)
_DEFINITIONS = frozenset({"config|set", "acl|setuser", "function|load", "script|load"})


@dataclass(frozen=True, slots=True)
class _Write:
    places: frozenset[Place]
    db: int
    argv: Sequence[bytes]
    fallback: Sequence[bytes] = ()
    """What to run if `argv` has changed nothing."""

    def repeat(self, engine: Engine) -> None:
        changes = engine.keyspace.dirty
        for argv in filter(None, (self.argv, self.fallback)):
            connection = Connection(engine)
            connection.select(self.db)
            with contextlib.suppress(CommandError):
                connection.call(argv)
            if wait := WAIT.of(connection):
                wait.abandon()
            if engine.keyspace.dirty != changes:
                return


@dataclass(frozen=True, slots=True)
class _Read:
    """A set-up may skip a write because it found a key, so it needs that key in any case."""

    places: frozenset[Place]
    found: Key

    def repeat(self, engine: Engine) -> None:
        for index, name in self.places:
            if name not in engine.databases[index]:
                self.found.put_into(engine, engine.databases[index], name)


@dataclass(eq=False, slots=True)
class Layer:
    change: Contents
    beneath: frozenset["Layer"] = frozenset()
    """Those that were in the store when the set-up ran."""
    steps: list[_Write | _Read] = field(default_factory=list)
    emptied: set[int] = field(default_factory=set)
    """Databases in which nothing is left of the layers beneath."""
    tainted: set[Place] = field(default_factory=set)
    """Keys that may hold a test's own writes, and so are always unsettled."""

    def lay(self, engine: Engine, laid: Sequence["Layer"], unsettled: set[Place]) -> None:
        """Put its keys over those of `laid`, and add to `unsettled` those that may differ now."""
        unsettled |= self.tainted
        for other in self.beneath.symmetric_difference(laid):
            unsettled.update(other.change.keys)
            unsettled.update(place for place in self.change.keys if place[0] in other.emptied)
        unsettled -= {place for place in unsettled if place[0] in self.emptied}
        steps = self._steps_for(unsettled)
        for index in self.emptied:
            _Write(frozenset(), index, [b"FLUSHDB"]).repeat(engine)
        for step in steps:
            step.repeat(engine)
        remade = {place for step in steps for place in step.places}
        for (index, name), key in self.change.keys.items():
            if (index, name) not in remade:
                engine.databases[index].delete([name])
                if key:
                    key.put_into(engine, engine.databases[index], name)

    def _steps_for(self, unsettled: set[Place]) -> list[_Write | _Read]:
        """A command with several keys, such as RENAME, unsettles them all if one is."""
        usable = [s for s in self.steps if not any(i in self.emptied for i, _ in s.places)]
        while True:
            steps = [step for step in usable if not unsettled.isdisjoint(step.places)]
            known = len(unsettled)
            unsettled.update(*(step.places for step in steps))
            if len(unsettled) == known:
                return steps


class Recording:
    """It notes commands, and not their effects: a write that changed nothing here may elsewhere."""

    def __init__(self, store: Store, beneath: Sequence[Layer], *, is_in_a_test: bool) -> None:
        self.store, self._engine = store, engine_of(store)
        self._layer = Layer(Contents(), frozenset(beneath))
        self._is_in_a_test = is_in_a_test
        self._written: set[Place] = set()
        self._read: set[Place] = set()
        self._definitions: list[tuple[str, list[bytes]]] = []
        self._observer = Observer(Flag.ANY, self._notice)
        self._before = Contents.of(store)
        with self._engine.lock:
            self._engine.observers.set(self._observer, True)

    def finish(self) -> Layer | None:
        with self._engine.lock:
            self._engine.observers.set(self._observer, False)
        if self.store._is_closed:
            return None
        after, now = Contents.of(self.store), self._engine.keyspace.now
        layer = self._layer
        layer.change = change = after.since(self._before)
        for place, key in self._before.keys.items():
            if key and key.has_lapsed(now):
                change.keys.pop(place, None)  # Its time to live starts again with its own layer.
        for place in after.keys:
            if place[0] in layer.emptied:
                self._written.add(place)
        change.keys |= {place: after.keys.get(place) for place in self._written | self._read}
        if self._is_in_a_test:
            layer.tainted = self._written
        self._add_definitions(change, after)
        return layer

    def _notice(self, connection: Connection, command: Command, argv: list[bytes]) -> None:
        if command.name in _DEFINITIONS:
            self._definitions.append((command.name, argv))
        elif connection.suspended:
            return  # A blocked command is run again when it is served.
        elif command.name in ("flushall", "flushdb", "swapdb"):
            self._note_emptying(command.name, connection.db_index, argv)
        elif command.bits & _WRITE:
            self._note_write(connection.db, command, argv)
        elif command.bits & _READONLY and not self._is_in_a_test:
            for name in command.key_names(argv):
                self._note_read((connection.db_index, name))

    def _note_emptying(self, name: str, selected: int, argv: list[bytes]) -> None:
        layer = self._layer
        for index in range(len(self._engine.databases)):
            is_named = b"%d" % index in argv[1:] if name == "swapdb" else index == selected
            if is_named or name == "flushall":
                layer.emptied.add(index)

    def _note_write(self, db: Db, command: Command, argv: list[bytes]) -> None:
        if command.name == "migrate":  # Its target has the keys already.
            return
        indexes = range(len(self._engine.databases))
        places = frozenset(each for each in _places(db.index, command, argv) if each[0] in indexes)
        write = _Write(places, db.index, argv)
        if command.name == "xadd" and db.type_of(argv[1], False) == "stream":
            write = _Write(places, db.index, _with_its_id(db, argv), argv)
        self._written |= places
        self._layer.steps.append(write)

    def _note_read(self, place: Place) -> None:
        is_new = place not in self._written and place not in self._read
        if is_new and (found := self._before.keys.get(place)):
            self._read.add(place)
            self._layer.steps.append(_Read(frozenset([place]), found))

    def _add_definitions(self, change: Contents, after: Contents) -> None:
        """Those too that changed nothing, since a layer beneath had made the same."""
        for name, argv in self._definitions:
            if name == "config|set":
                find = standard_catalog().find_setting
                named = {find(text(word).lower()) for word in argv[2::2]}
                change.settings |= {s: v for s, v in after.settings.items() if s in named}
            elif name == "acl|setuser":
                change.users[argv[2]] = after.users.get(argv[2])
            else:
                change.libraries |= {n: s for n, s in after.libraries.items() if s == argv[-1]}
                change.scripts |= {n: s for n, s in after.scripts.items() if s == argv[-1]}


def put_layers(store: Store, blank: Contents, layers: Sequence[Layer]) -> None:
    """Leave nothing in a store but these."""

    def put_keys(engine: Engine) -> None:
        unsettled: set[Place] = set()
        for number, layer in enumerate(layers):
            layer.lay(engine, layers[:number], unsettled)

    contents = blank
    for each in layers:
        contents |= each.change
    contents.put_into(store, put_keys)


def _places(index: int, command: Command, argv: list[bytes]) -> Iterator[Place]:
    yield from ((index, name) for name in command.key_names(argv))
    options = [word.lower() for word in argv[3:]]
    with contextlib.suppress(ValueError, IndexError):
        if command.name == "move":
            yield int(argv[2]), argv[1]
        elif command.name == "copy":
            yield int(options[options.index(b"db") + 1]), argv[2]


def _with_its_id(db: Db, argv: list[bytes]) -> list[bytes]:
    """A fixture may give its tests the ID that XADD chose."""
    at = 2
    while at < len(argv) and argv[at].isalpha():
        if argv[at].lower() in (b"idmp", b"idmpauto"):
            return argv  # These take no ID but `*`.
        at += 2 if argv[at].lower() in (b"maxlen", b"minid", b"limit") else 1
        at += argv[at - 1 : at] in ([b"~"], [b"="])
    if argv[at : at + 1] != [b"*"]:
        return argv
    return [*argv[:at], streams.format_id(streams.end(db, argv[1], False)), *argv[at + 1 :]]
