"""RDB files in encodings that no present server writes."""

import struct


def crc64(data):
    """With the Jones polynomial."""
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x95AC9329AC4BC9B5 if crc & 1 else 0)
    return crc.to_bytes(8, "little")


def snapshot(version, *records):
    data = b"REDIS%04d" % version + b"".join(records) + b"\xff"
    return data + crc64(data) if version >= 5 else data


def record(tag, *parts, key=b"k"):
    return bytes([tag]) + string(key) + b"".join(parts)


def length(number):
    if number < 1 << 6:
        return bytes([number])
    if number < 1 << 14:
        return (number | 1 << 14).to_bytes(2)
    return b"\x80" + number.to_bytes(4) if number < 1 << 32 else b"\x81" + number.to_bytes(8)


def string(data):
    return length(len(data)) + data


def strings(*items):
    return b"".join(map(string, items))


def time(milliseconds):
    return struct.pack("<q", milliseconds)


def zipmap(fields, *, count=None, unused=0):
    def size(data):
        return bytes([len(data)]) if len(data) < 254 else struct.pack("<BI", 254, len(data))

    body = b"".join(
        size(name) + name + size(value) + bytes([unused]) + value + b"?" * unused
        for name, value in fields
    )
    return string(bytes([min(len(fields), 254) if count is None else count]) + body + b"\xff")


def ziplist(*items, long_sizes=False):
    """Integers take eight bytes. With `long_sizes`, each entry's predecessor's size takes five."""
    body, last = b"", 0
    for item in items:
        entry = struct.pack("<BI", 254, last) if long_sizes or last >= 254 else bytes([last])
        entry += struct.pack("<Bq", 0xE0, item) if isinstance(item, int) else string(item)
        body, last = body + entry, len(entry)
    head = struct.pack("<IIH", len(body) + 11, len(body) + 10 - last, len(items))
    return string(head + body + b"\xff")


def listpack(*items):
    """Integers take eight bytes, and strings must be under 64."""
    entries = (
        struct.pack("<Bq", 0xF4, item)
        if isinstance(item, int)
        else bytes([0x80 | len(item)]) + item
        for item in items
    )
    body = b"".join(entry + bytes([len(entry)]) for entry in entries)
    return string(struct.pack("<IH", len(body) + 7, len(items)) + body + b"\xff")
