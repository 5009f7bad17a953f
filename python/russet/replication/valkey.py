"""Writes that a Valkey replica cannot run. It would log each and go on without the data."""

import re

from russet._core import split_requests

_LACKED = (b"ARSET", b"ARMSET", b"ARINSERT", b"ARRING", b"XCFGSET", b"XIDMPRECORD", b"XNACK")
"""These make what only Redis 8.8's files hold, so one comes before any other use of such data."""
_RESTORES = (b"RESTORE", b"RESTORE-ASKING")
_LACKED_VERSIONS = range(13, 80)
"""Of payloads. Valkey's own start at 80."""
_SUSPECT = re.compile(rb"\n(?i:%b)\r" % b"|".join(_LACKED + _RESTORES))


def first_lacked(stream: bytes) -> str | None:
    """The name of the first such command in some whole requests."""
    if _SUSPECT.search(stream):
        for (name, *words), _ in split_requests(stream):
            if name.upper() in _LACKED or (name.upper() in _RESTORES and _is_too_new(words[2])):
                return name.upper().decode()
    return None


def _is_too_new(payload: bytes) -> bool:
    return int.from_bytes(payload[-10:-8], "little") in _LACKED_VERSIONS
