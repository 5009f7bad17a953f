"""Keyspace notifications: changes to keys, published on channels."""

from collections.abc import Iterator

from russet.declare.settings import Setting
from russet.features.pubsub.channels import PubSub
from russet.kernel.engine import Engine, Event, Part

_ALL = "g$lshzxetda"
"""The classes that `A` stands for."""
_OTHERS = "nocKEmSTIV"
_CHANNELS = "KESTIV"


class _EventClasses:
    def parse(self, text: str) -> frozenset[str]:
        letters = frozenset(text.replace("A", _ALL))
        if not letters.issubset(_ALL + _OTHERS):
            raise ValueError("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.")
        return letters

    def render(self, value: frozenset[str]) -> str:
        return "".join(letter for letter in _ALL + _OTHERS if letter in value).replace(_ALL, "A")


class Notifications(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._pubsub = engine.part(PubSub)
        engine.on_events.append(self._publish)

    def _publish(self, events: list[Event]) -> None:
        if not self._pubsub.subscribers:
            return
        letters = self.engine.settings[NOTIFY_KEYSPACE_EVENTS]
        for event in events:
            for channel, message in _messages(letters, *event):
                self._pubsub.publish(channel, message)


def _messages(
    letters: frozenset[str], db: int, name: bytes, key: bytes, subkeys: tuple[bytes, ...]
) -> Iterator[tuple[bytes, bytes]]:
    if "K" in letters:
        yield b"__keyspace@%d__:%b" % (db, key), name
    if "E" in letters:
        yield b"__keyevent@%d__:%b" % (db, name), key
    if not subkeys:
        return
    listed = b",".join(map(_with_length, subkeys))
    if "S" in letters:
        yield b"__subkeyspace@%d__:%b" % (db, key), b"%b|%b" % (name, listed)
    if "T" in letters:
        yield b"__subkeyevent@%d__:%b" % (db, name), b"%b|%b" % (_with_length(key), listed)
    # A subscriber could not tell where a key with a line feed ends.
    if "I" in letters and b"\n" not in key:
        for subkey in subkeys:
            yield b"__subkeyspaceitem@%d__:%b\n%b" % (db, key, subkey), name
    if "V" in letters:
        yield b"__subkeyspaceevent@%d__:%b|%b" % (db, name, key), listed


def _with_length(word: bytes) -> bytes:
    return b"%d:%b" % (len(word), word)


def _select_classes(engine: Engine, letters: frozenset[str]) -> None:
    has_channels = not letters.isdisjoint(_CHANNELS)
    if has_channels:
        engine.part(Notifications)
    engine.keyspace.set_event_classes("".join(letters).encode() if has_channels else b"")


NOTIFY_KEYSPACE_EVENTS = Setting(
    "notify-keyspace-events",
    _EventClasses(),
    frozenset[str](),
    "Which changes to keys are published, and on which channels.",
    apply=_select_classes,
)
