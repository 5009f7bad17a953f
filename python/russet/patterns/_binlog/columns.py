"""Column types: how far a value reaches in a row, and what it is in Python."""

import codecs
import datetime
import struct
import zlib
from dataclasses import dataclass, field
from typing import Any

from pymysqlreplication.constants import FIELD_TYPE as TYPE
from pymysqlreplication.constants.CHARSET import charset_by_id
from pymysqlreplication.json_binary import parse_json
from pymysqlreplication.util.bytes import parse_decimal_from_bytes

from russet.patterns._binlog.events import inflate
from russet.patterns._binlog.fields import Fields, UnreadableError

_COMPRESSED_BLOB, _COMPRESSED_VARCHAR, _VECTOR = 140, 141, 242
_INTEGERS = {TYPE.TINY: 1, TYPE.SHORT: 2, TYPE.INT24: 3, TYPE.LONG: 4, TYPE.LONGLONG: 8}
_PLAIN = _INTEGERS | {TYPE.YEAR: 1, TYPE.DATE: 3, TYPE.TIME: 3, TYPE.TIMESTAMP: 4, TYPE.DATETIME: 8}
_WITH_FRACTION = {TYPE.TIME2: 3, TYPE.TIMESTAMP2: 4, TYPE.DATETIME2: 5}
_BLOBS = {TYPE.BLOB, _COMPRESSED_BLOB, TYPE.GEOMETRY, TYPE.JSON, _VECTOR}

NUMBERS = {*_INTEGERS, TYPE.YEAR, TYPE.NEWDECIMAL, TYPE.FLOAT, TYPE.DOUBLE}
STRINGS = {TYPE.STRING, TYPE.VARCHAR, _COMPRESSED_VARCHAR, TYPE.BLOB, _COMPRESSED_BLOB, _VECTOR}

_CODECS = {
    "eucjpms": "euc_jp",
    "euckr": "cp949",
    "koi8r": "koi8_r",
    "koi8u": "koi8_u",
    "latin7": "iso8859_13",
    "macce": "mac_latin2",
    "ucs2": "utf_16_be",
    "utf16": "utf_16_be",
    "utf16le": "utf_16_le",
    "utf32": "utf_32_be",
    "utf8mb3": "utf8",
    "utf8mb4": "utf8",
}
# The servers' latin1 is cp1252, with its five gaps filled from ISO 8859-1.
_LATIN1 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
# MariaDB numbers its UCA 14 collations in blocks of 256, which the library's table lacks.
_CHARSET_OF_BLOCK = {10: "ucs2", 11: "utf16", 12: "utf32"}
_EPOCH = datetime.datetime(1970, 1, 1)


def charset_of(collation: int, is_mariadb: bool) -> str:
    known = charset_by_id(collation, "mariadb" if is_mariadb else "mysql")
    return str(known.name) if known else _CHARSET_OF_BLOCK.get(collation >> 8, "utf8mb4")


def decode_text(data: bytes, charset: str, errors: str = "strict") -> str | bytes:
    """Bytes stay bytes if they are binary, or in a character set that Python lacks."""
    if charset == "latin1":
        return codecs.charmap_decode(data, errors, _LATIN1)[0]
    try:
        codec = codecs.lookup(_CODECS.get(charset, charset))
    except LookupError:
        return data
    return codec.decode(data, errors)[0]


@dataclass
class Column:
    type: int
    size: int = 0  # Of a value. If values have a length in front, the most that a CHAR holds.
    length_size: int = 0
    digits: int = 0  # Of a DECIMAL, or the bits of a BIT.
    scale: int = 0
    unsigned: bool = False
    charset: str = "binary"
    labels: list[bytes] = field(default_factory=list)

    @classmethod
    def described(cls, kind: int, metadata: Fields) -> "Column":
        if kind in _PLAIN:
            return cls(kind, _PLAIN[kind])
        if kind in _WITH_FRACTION:
            scale = metadata.number(1)
            return cls(kind, _WITH_FRACTION[kind] + (scale + 1) // 2, scale=scale)
        if kind in _BLOBS:
            return cls(kind, length_size=metadata.number(1))
        if kind in (TYPE.FLOAT, TYPE.DOUBLE):
            return cls(kind, metadata.number(1))
        if kind in (TYPE.VARCHAR, _COMPRESSED_VARCHAR):
            return cls(kind, length_size=1 + (metadata.number(2) > 255))
        if kind == TYPE.NEWDECIMAL:
            digits, scale = metadata.take(2)
            size = sum(part // 9 * 4 + (part % 9 + 1) // 2 for part in (digits - scale, scale))
            return cls(kind, size, digits=digits, scale=scale)
        if kind == TYPE.BIT:
            odd_bits, whole_bytes = metadata.take(2)
            return cls(kind, whole_bytes + bool(odd_bits), digits=whole_bytes * 8 + odd_bits)
        if kind == TYPE.STRING:
            real_kind, size = metadata.take(2)
            if real_kind in (TYPE.ENUM, TYPE.SET):
                return cls(real_kind, size)
            size += (~real_kind & 0x30) << 4  # Two more bits of the size are hidden there.
            return cls(kind, size, length_size=1 + (size > 255))
        raise UnreadableError(f"a column has the unknown type {kind}")

    def take(self, row: Fields) -> bytes:
        return row.take(row.number(self.length_size) if self.length_size else self.size)

    def value(self, data: bytes) -> Any:
        try:
            return self._decode(data)
        except (ArithmeticError, IndexError, ValueError, struct.error, zlib.error) as error:
            raise UnreadableError(str(error)) from error

    def _decode(self, data: bytes) -> Any:
        if self.type in _INTEGERS:
            return int.from_bytes(data, "little", signed=not self.unsigned)
        if self.type in STRINGS:
            return self._string(data)
        match self.type:
            case TYPE.FLOAT | TYPE.DOUBLE:
                return struct.unpack("<f" if self.size == 4 else "<d", data)[0]
            case TYPE.NEWDECIMAL:
                return parse_decimal_from_bytes(data, self.digits, self.scale)
            case TYPE.BIT:
                return f"{int.from_bytes(data):0{self.digits}b}"
            case TYPE.ENUM:
                number = int.from_bytes(data, "little")
                return decode_text(self.labels[number - 1] if number else b"", self.charset)
            case TYPE.SET:
                bits = int.from_bytes(data, "little")
                chosen = (label for bit, label in enumerate(self.labels) if bits >> bit & 1)
                return {decode_text(label, self.charset) for label in chosen} or None
            case TYPE.JSON:
                return parse_json(data[0], data[1:]) if data else None
            case TYPE.GEOMETRY:
                return data
            case TYPE.YEAR:
                return data[0] and 1900 + data[0]
        return self._time(data) if self.type in _WITH_FRACTION else self._whole_time(data)

    def _string(self, data: bytes) -> str | bytes:
        if self.type in (_COMPRESSED_BLOB, _COMPRESSED_VARCHAR) and data:
            data = inflate(data) if data[0] else data[1:]
        if self.type == TYPE.STRING and self.charset == "binary":
            return data.ljust(self.size, b"\0")  # The log drops last zero bytes; queries do not.
        return decode_text(data, self.charset)

    def _time(self, data: bytes) -> Any:
        """These are big-endian, so that they sort, and end in a byte for two digits of fraction."""
        fraction_size = (self.scale + 1) // 2
        number = int.from_bytes(data)
        if self.type != TYPE.TIMESTAMP2:
            number -= 1 << (8 * len(data) - 1)
        whole, fraction = divmod(abs(number), 256**fraction_size)
        microseconds = fraction * 100 ** (3 - fraction_size)
        if self.type == TYPE.TIMESTAMP2:
            return _EPOCH + datetime.timedelta(0, whole, microseconds)
        minute, second = whole >> 6 & 63, whole & 63
        if self.type == TYPE.TIME2:
            span = datetime.timedelta(0, (whole >> 12) * 3600 + minute * 60 + second, microseconds)
            return -span if number < 0 else span
        year, month = divmod(whole >> 22, 13)
        day, hour = whole >> 17 & 31, whole >> 12 & 31
        return _moment(datetime.datetime, year, month, day, hour, minute, second, microseconds)

    def _whole_time(self, data: bytes) -> Any:
        """DATE, and the times of tables from before MySQL 5.6, which are decimal digits."""
        number = int.from_bytes(data, "little", signed=self.type == TYPE.TIME)
        if self.type == TYPE.DATE:
            return _moment(datetime.date, number >> 9, number >> 5 & 15, number & 31)
        if self.type == TYPE.TIMESTAMP:
            return _EPOCH + datetime.timedelta(0, number)
        pairs = [abs(number) // 100**place % 100 for place in (4, 3, 2, 1, 0)]
        if self.type == TYPE.DATETIME:
            return _moment(datetime.datetime, number // 100**5, *pairs)
        span = datetime.timedelta(hours=abs(number) // 100**2, minutes=pairs[3], seconds=pairs[4])
        return -span if number < 0 else span


def _moment(kind: type[datetime.date], *parts: int) -> datetime.date | None:
    try:
        return kind(*parts)
    except ValueError:  # Such as 0000-00-00.
        return None
