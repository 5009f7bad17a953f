"""Keyspace notifications: changes to keys, published on channels."""

from russet.declare.settings import Setting
from russet.features.pubsub.channels import PubSub
from russet.kernel.engine import Engine, Event, Part

_ALL = "g$lshzxetda"
"""The classes that `A` stands for."""
_OTHERS = "nocKEm"
_SUBKEY_CHANNELS = "STIV"


class _EventClasses:
    def parse(self, text: str) -> frozenset[str]:
        letters = frozenset(text.replace("A", _ALL))
        if not letters.issubset(_ALL + _OTHERS + _SUBKEY_CHANNELS):
            raise ValueError("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.")
        if letters.intersection(_SUBKEY_CHANNELS):
            raise ValueError("russet does not publish subkey events; leave out S, T, I and V")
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
        for db, name, key in events:
            if "K" in letters:
                self._pubsub.publish(b"__keyspace@%d__:%b" % (db, key), name)
            if "E" in letters:
                self._pubsub.publish(b"__keyevent@%d__:%b" % (db, name), key)


def _select_classes(engine: Engine, letters: frozenset[str]) -> None:
    has_channels = not letters.isdisjoint("KE")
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
