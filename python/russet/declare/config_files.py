"""The bytes of redis.conf and of the ACL file, as editors and containers leave them."""

import codecs
import logging
import re
from pathlib import Path

log = logging.getLogger("russet")


def read_config_file(path: Path) -> bytes:
    """As in Redis, a directory counts as empty. Docker mounts one in place of a missing file."""
    try:
        return unpadded(path.read_bytes())
    except IsADirectoryError:
        log.warning("%r is a directory, and is read as an empty file", str(path))
        return b""


def unpadded(content: bytes) -> bytes:
    """Without a byte order mark, or the zeros that a crash can leave at a file's end."""
    return content.removeprefix(codecs.BOM_UTF8).rstrip(b"\0")


def wrong_separator(word: str) -> str | None:
    """The mistake, if a name runs on into its value. That is left out, as it may be a password."""
    if not (joined := re.match(r"([^=:\s]{1,100})([=:]|[^\S ])", word)):
        return None
    name, mark = joined.groups()
    import unicodedata

    shown = repr(mark) if mark.isascii() else f"a {unicodedata.name(mark, 'control').lower()}"
    return f"put a space after {name!r}, not {shown}"


def split_rows(content: str) -> list[str]:
    """A lone CR ends a line only where that is the rule. Elsewhere it came in with a variable."""
    ends_lines = content.count("\r") - content.count("\r\n") > content.count("\n")
    return re.split(r"\r\n?|\n" if ends_lines else r"\r?\n", content)
