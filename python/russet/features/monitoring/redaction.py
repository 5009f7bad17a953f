"""Requests as MONITOR and SLOWLOG show them: with no password, even in one that was refused."""

from collections.abc import Iterable, Sequence

from russet.declare.catalog import Catalog
from russet.declare.command import Command
from russet.declare.replies import text

_SENTINEL_SECRETS = (b"auth-pass", b"auth-user", b"sentinel-pass", b"sentinel-user")


def redacted(catalog: Catalog, command: Command, argv: Sequence[bytes]) -> list[bytes]:
    shown = list(argv)
    for position in _secret_positions(catalog, command.name, argv):
        if position < len(shown):
            shown[position] = b"(redacted)"
    return shown


def _secret_positions(catalog: Catalog, name: str, argv: Sequence[bytes]) -> Iterable[int]:
    match name:
        case "auth":
            return range(1, len(argv))
        case "acl|setuser" | "acl|getuser" | "acl|deluser":
            return range(2, len(argv))
        case "hello":
            return _after(argv, 1, {b"auth": 2})
        case "migrate":
            return _after(argv, 6, {b"auth": 1, b"auth2": 2})
        case "config|set":
            named = ((at, catalog.find_setting(text(word.lower()))) for at, word in enumerate(argv))
            return (at + 1 for at, setting in named if setting and setting.secret)
        case "sentinel|set" | "sentinel|config":
            return _after(argv, 2, dict.fromkeys(_SENTINEL_SECRETS, 1))
    return ()


def _after(argv: Sequence[bytes], start: int, operands: dict[bytes, int]) -> Iterable[int]:
    """The positions of the operands of some keywords."""
    for at, word in enumerate(argv[start:], start):
        yield from range(at + 1, at + 1 + operands.get(word.lower(), 0))
