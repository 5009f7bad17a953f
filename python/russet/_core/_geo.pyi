from collections.abc import Iterable
from typing import TypeAlias

from russet._core._reply import Reply

_Centre: TypeAlias = tuple[bytes | None, tuple[float, float]]
_Size: TypeAlias = tuple[float, float | None, float]
_Choice: TypeAlias = tuple[bool | None, int | None, bool]

class GeoMethods:
    def geo_add(self, key: bytes, options: Iterable[bytes], words: Iterable[bytes], /) -> int: ...
    def geo_positions(self, key: bytes, members: Iterable[bytes], /) -> Reply: ...
    def geo_hashes(self, key: bytes, members: Iterable[bytes], /) -> Reply: ...
    def geo_distance(self, key: bytes, first: bytes, second: bytes, unit: float, /) -> Reply: ...
    def geo_search(
        self,
        key: bytes,
        centre: _Centre,
        size: _Size,
        choice: _Choice,
        details: tuple[bool, bool, bool],
        /,
    ) -> Reply: ...
    def geo_store(
        self,
        key: bytes,
        centre: _Centre,
        size: _Size,
        choice: _Choice,
        target: tuple[bytes, bool, str],
        /,
    ) -> int: ...
    def geo_store_polygon(
        self,
        key: bytes,
        corners: list[tuple[float, float]],
        choice: _Choice,
        target: tuple[bytes, bool, str],
        /,
    ) -> int: ...
    def geo_check(self, key: bytes, member: bytes | None, /) -> None: ...
    @staticmethod
    def geo_point(longitude: bytes, latitude: bytes, /) -> tuple[float, float]: ...
