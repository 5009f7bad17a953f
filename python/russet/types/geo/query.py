"""The arguments of GEOSEARCH and the GEORADIUS family."""

from collections.abc import Mapping
from types import TracebackType
from typing import Self

from russet._core import Converter
from russet.declare.arguments import integer
from russet.declare.replies import SYNTAX, CommandError, Reply
from russet.kernel.engine import Connection
from russet.types.geo import native

to_unit = Converter.word(
    [("m", 1.0), ("km", 1000.0), ("ft", 0.3048), ("mi", 1609.34)],
    "ERR unsupported unit provided. please use M, KM, FT, MI",
)
"""Gives the metres in the unit."""

_to_radius = Converter.double("ERR need numeric radius")
_to_width = Converter.double("ERR need numeric width")
_to_height = Converter.double("ERR need numeric height")
_to_count = integer(1, out_of_range="ERR COUNT must be > 0")
_to_corner_count = integer(3, error="ERR BYPOLYGON must have at least 3 vertices")
_ONE_OF = "ERR exactly one of {} can be specified for {}"

# Each grammar gives its options and the number of operands that each takes.
RADIUS_RO = {b"COUNT": 1} | dict.fromkeys(b"ASC DESC ANY WITHDIST WITHHASH WITHCOORD".split(), 0)
RADIUS = RADIUS_RO | {b"STORE": 1, b"STOREDIST": 1}
SEARCH = RADIUS_RO | {b"FROMMEMBER": 1, b"FROMLONLAT": 2, b"BYRADIUS": 2, b"BYBOX": 3}
SEARCH_STORE = SEARCH | {b"STOREDIST": 0}
REPLAYED_SEARCH_STORE = SEARCH_STORE | {b"BYPOLYGON": 1}
"""With Valkey's option, whose operand is the number of the corners that follow it."""


class Query:
    """Built within a `with` block, so that WRONGTYPE is reported before a syntax error."""

    member: bytes | None = None
    point: tuple[float, float] | None = None
    size: tuple[float, float | None, float] | None = None
    """A radius and `None`, or a width and a height; then their unit."""
    corners: list[tuple[float, float]] | None = None
    """The corners of a polygon, which replaces a centre and a size."""
    descending: bool | None = None
    count: int | None = None
    destination: bytes | None = None
    store_distances = False

    def __init__(self, call: Connection, key: bytes) -> None:
        self._call = call
        self._key = key
        self._switches: set[bytes] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, CommandError):
            native.check(self._call.db, self._key, self.member)

    def set_radius(self, radius: bytes, unit: bytes) -> None:
        if (length := _to_radius(radius)) < 0:
            raise CommandError("ERR radius cannot be negative")
        self.size = length, None, to_unit(unit)

    def set_box(self, width: bytes, height: bytes, unit: bytes) -> None:
        across, along = _to_width(width), _to_height(height)
        if across < 0 or along < 0:
            raise CommandError("ERR height or width cannot be negative")
        self.size = across, along, to_unit(unit)

    def read_options(self, words: tuple[bytes, ...], grammar: Mapping[bytes, int]) -> None:
        """Read the rest of the request, and check that the whole makes sense."""
        at, end = 0, len(words)
        while at < end:
            option, start = words[at].upper(), at + 1
            at = start + grammar.get(option, end)
            if at > end:
                raise CommandError(SYNTAX)
            if option == b"BYPOLYGON":
                at += 2 * _to_corner_count(words[start])
                if at > end:
                    raise CommandError(SYNTAX)
                degrees = words[start + 1 : at]
                self.corners = list(map(native.parse_point, degrees[::2], degrees[1::2]))
            elif at > start:
                self._apply(option, words[start:at])
            elif option in (b"ASC", b"DESC"):
                self.descending = option == b"DESC"
            elif option == b"STOREDIST":
                self.store_distances = True
            else:
                self._switches.add(option)
        self._check("GEOSEARCHSTORE" if grammar.get(b"STOREDIST") == 0 else "GEOSEARCH")

    def run(self, event: str = "") -> Reply | int:
        db, switches = self._call.db, self._switches
        centre = self.member, self.point or (0.0, 0.0)
        choice = self.descending, self.count, b"ANY" in switches
        if self.destination is not None:
            target = self.destination, self.store_distances, event
            if self.size is not None:
                return native.store(db, self._key, centre, self.size, choice, target)
            assert self.corners is not None
            return native.store_polygon(db, self._key, self.corners, choice, target)
        assert self.size is not None
        details = b"WITHDIST" in switches, b"WITHHASH" in switches, b"WITHCOORD" in switches
        return native.search(db, self._key, centre, self.size, choice, details)

    def _apply(self, option: bytes, operands: tuple[bytes, ...]) -> None:
        if option == b"FROMLONLAT" and self.member is None:
            self.point = native.parse_point(*operands)
        elif option == b"BYRADIUS" and (self.size is None or self.size[1] is None):
            self.set_radius(*operands)
        elif option == b"COUNT":
            self.count = _to_count(operands[0])
        elif option == b"FROMMEMBER" and self.point is None:
            if self.member is not None:
                native.check(self._call.db, self._key, self.member)
            self.member = operands[0]
        elif option == b"BYBOX" and (self.size is None or self.size[1] is not None):
            self.set_box(*operands)
        elif option in (b"STORE", b"STOREDIST"):
            self.destination, self.store_distances = operands[0], option == b"STOREDIST"
        else:
            raise CommandError(SYNTAX)

    def _check(self, name: str) -> None:
        if self.destination is not None and self._switches - {b"ANY"}:
            storing = name if name == "GEOSEARCHSTORE" else "STORE option in GEORADIUS"
            raise CommandError(
                f"ERR {storing} is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
            )
        if self.corners:
            if (self.member, self.point, self.size) != (None, None, None):
                raise CommandError(SYNTAX)
        elif self.member is None and self.point is None:
            raise CommandError(_ONE_OF.format("FROMMEMBER or FROMLONLAT", name))
        elif self.size is None:
            raise CommandError(_ONE_OF.format("BYRADIUS and BYBOX", name))
        if self.count is None and b"ANY" in self._switches:
            raise CommandError("ERR the ANY argument requires COUNT argument")
