"""The time-outs of blocking commands, which must not start again when a request is sent again."""

import math

from russet.store.setup import Argv

_SECONDS_AT = {
    **dict.fromkeys((b"blpop", b"brpop", b"brpoplpush", b"blmove", b"bzpopmin", b"bzpopmax"), -1),
    **dict.fromkeys((b"blmpop", b"bzmpop"), 1),
}


def what_remains(argv: Argv, waited: float) -> tuple[int, bytes] | None:
    """The position of a request's time-out, if it has one, and the word for the rest of it."""
    name = argv[0].lower()
    try:
        if name in _SECONDS_AT:
            position = _SECONDS_AT[name] % len(argv)
            if (left := _milliseconds_left(float(argv[position]) * 1000, waited)) is not None:
                return position, b"%.3f" % (left / 1000)
        elif name in (b"xread", b"xreadgroup"):
            words = [word.lower() for word in argv]
            after_group = 4 if words[1:2] == [b"group"] else 1
            position = words.index(b"block", after_group, words.index(b"streams", after_group)) + 1
            if (left := _milliseconds_left(int(argv[position]), waited)) is not None:
                return position, b"%d" % left
    except ValueError:  # It does not block, or the store will refuse it.
        pass
    return None


def _milliseconds_left(timeout: float, waited: float) -> int | None:
    """Never 0, which means for ever."""
    return max(math.ceil(timeout - waited * 1000), 1) if 0 < timeout < 2**53 else None
