"""Views of a reply: what is left of it once order, chance or time is set aside."""

from tests.support.cases import are_close
from tests.support.wire import Status, Tagged


def recorded_as(match):
    """Gives a view its `match` in a recorded case. The empty one is byte for byte."""

    def mark(view):
        view.match = match
        return view

    return mark


def match_for(view):
    return getattr(view, "match", "outcome")


@recorded_as("")
def exactly(reply, request=None):
    """Keeps the type, since a status equals a string and `True` equals 1."""
    match reply:
        case Status():
            return Tagged("+", str(reply))
        case list():
            return [exactly(item) for item in reply]
        case Tagged(marker, list() as items):
            return Tagged(marker, exactly(items))
    return reply


def on_items(change):
    """A view that changes the items of an aggregate, and leaves any other reply exact."""

    def view(reply, request=None):
        match exactly(reply):
            case list() as items:
                return change(items)
            case Tagged(marker, list() as items):
                return Tagged(marker, change(items))
            case other:
                return other

    return view


unordered = recorded_as("unordered")(on_items(lambda items: sorted(items, key=repr)))
unordered_pairs = on_items(
    lambda items: sorted(zip(items[::2], items[1::2], strict=True), key=repr)
)


def by_form(reply, request=None):
    """For random choices: the length of an aggregate, or whether there is a string."""
    return bytes if isinstance(reply, bytes) else on_items(len)(reply)


def rounded(unit):
    """For times, which the servers read a moment apart."""

    def view(reply, request=None):
        if isinstance(reply, int):
            return Near(reply, unit) if reply > 0 else reply
        return on_items(lambda items: [view(item) for item in items])(reply)

    return view


@recorded_as("close")
class Approximately:
    """A view for numbers that may differ by rounding."""

    def __init__(self, reply, request=None):
        self.reply = reply

    def __eq__(self, other):
        return isinstance(other, Approximately) and are_close(self.reply, other.reply)

    def __repr__(self):
        return f"about {self.reply}"


class Near:
    def __init__(self, value, tolerance):
        self.value, self.tolerance = value, tolerance

    def __eq__(self, other):
        return isinstance(other, Near) and abs(self.value - other.value) <= self.tolerance

    def __repr__(self):
        return f"about {self.value}"
