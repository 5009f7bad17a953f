"""Data as text that is safe to show on a terminal."""

import re

from russet.declare.replies import raw, text

# Control characters, those that reorder or break a line, and bytes that are not UTF-8.
_UNSAFE = "\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\udc80-\udcff"
_IN_A_LINE = re.compile(f"[{_UNSAFE}]")
_IN_A_PAGE = re.compile(f"(?![\n\t])[{_UNSAFE}]")
_IN_QUOTES = re.compile(f'[{_UNSAFE}"\\\\]')
_SHORT_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\a": "a", "\b": "b", '"': '"', "\\": "\\"}
_LONGEST_NAME = 200


def as_line(data: bytes) -> str:
    return _IN_A_LINE.sub(_escape, text(data))


def as_page(data: bytes) -> str:
    """Line ends and tabs stay."""
    return _IN_A_PAGE.sub(_escape, text(data).replace("\r\n", "\n"))


def as_word(data: bytes) -> str:
    """In quotes, as it could be typed."""
    return f'"{_IN_QUOTES.sub(_escape, text(data))}"'


def as_name(key: bytes) -> str:
    """In quotes, and without the rest of a long one."""
    return as_word(key[:_LONGEST_NAME]) + "…" * (len(key) > _LONGEST_NAME)


def as_safe(message: object) -> str:
    """For a path or an error, which may hold any bytes."""
    return as_line(raw(str(message)))


def as_count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def as_json_string(data: bytes) -> str:
    """JSON has no way to say bytes that are not UTF-8, so they become the text `\\xNN`."""
    decoded = data.decode(errors="backslashreplace")
    return f'"{_IN_QUOTES.sub(_escape_for_json, decoded)}"'


def _escape(found: re.Match[str]) -> str:
    if short := _SHORT_ESCAPES.get(found[0]):
        return f"\\{short}"
    return "".join(f"\\x{byte:02x}" for byte in raw(found[0]))


def _escape_for_json(found: re.Match[str]) -> str:
    is_short = found[0] in _SHORT_ESCAPES and found[0] != "\a"
    return _escape(found) if is_short else f"\\u{ord(found[0]):04x}"
