"""Reading the fields of an event in turn."""


class UnreadableError(Exception):
    """An event, or a value in it, is in a form that is not known here."""


class Fields:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def __bool__(self) -> bool:
        return self._at < len(self._data)

    def take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise UnreadableError("an event ends too soon")
        return self._data[start : self._at]

    def rest(self) -> bytes:
        return self.take(len(self._data) - self._at)

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def packed(self) -> int:
        """What the protocol calls a length-encoded integer."""
        first = self.number(1)
        return first if first < 252 else self.number({252: 2, 253: 3}.get(first, 8))

    def sized(self) -> bytes:
        return self.take(self.packed())

    def bits(self, count: int) -> int:
        return self.number((count + 7) // 8)
