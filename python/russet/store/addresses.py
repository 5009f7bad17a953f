"""Addresses, in one form however they were written."""

import os
from typing import TypeAlias

Address: TypeAlias = tuple[str, int] | str
"""A host and a port, or the path of a Unix socket."""

_LOOPBACK = frozenset({"", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::"})


def tcp_address(host: object, port: int | str) -> Address:
    """All the usual names of this machine give one address."""
    name = str(host or "").lower()
    return "localhost" if name in _LOOPBACK else name, int(port)


def unix_address(path: str | bytes | os.PathLike[str]) -> Address:
    return os.path.normpath(os.fsdecode(path))
