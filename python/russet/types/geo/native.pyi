from collections.abc import Iterable
from typing import TypeAlias

from russet._core import Db, Reply

_Centre: TypeAlias = tuple[bytes | None, tuple[float, float]]
_Size: TypeAlias = tuple[float, float | None, float]
_Choice: TypeAlias = tuple[bool | None, int | None, bool]

def add(db: Db, key: bytes, options: Iterable[bytes], words: Iterable[bytes]) -> int: ...
def positions(db: Db, key: bytes, members: Iterable[bytes]) -> Reply: ...
def hashes(db: Db, key: bytes, members: Iterable[bytes]) -> Reply: ...
def distance(db: Db, key: bytes, first: bytes, second: bytes, unit: float) -> Reply: ...
def search(
    db: Db,
    key: bytes,
    centre: _Centre,
    size: _Size,
    choice: _Choice,
    details: tuple[bool, bool, bool],
) -> Reply: ...
def store(
    db: Db,
    key: bytes,
    centre: _Centre,
    size: _Size,
    choice: _Choice,
    target: tuple[bytes, bool, str],
) -> int: ...
def store_polygon(
    db: Db,
    key: bytes,
    corners: list[tuple[float, float]],
    choice: _Choice,
    target: tuple[bytes, bool, str],
) -> int: ...
def check(db: Db, key: bytes, member: bytes | None) -> None: ...
def parse_point(longitude: bytes, latitude: bytes) -> tuple[float, float]: ...
