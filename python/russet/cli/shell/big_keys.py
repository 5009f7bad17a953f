"""`--bigkeys`: the longest key of each type, in redis-cli's layout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from russet._core import encode_request
from russet.cli.display import as_line, as_word
from russet.cli.progress import progress
from russet.cli.shell.batches import scan_pages
from russet.cli.shell.output import Output
from russet.cli.shell.replies import Reply
from russet.cli.shell.session import Session
from russet.types.viewers import all_viewers

_MEASURES = {name.encode(): each.measure for name, each in all_viewers().items() if each.measure}
_ALWAYS_LISTED = (b"string", b"list", b"set", b"hash", b"zset", b"stream")
_BY_MEMORY = (b"MEMORY USAGE", "bytes")


@dataclass(slots=True)
class _Tally:
    keys: int = 0
    length: int = 0
    greatest: int = -1
    longest: bytes = b""

    def add(self, key: bytes, length: int) -> None:
        self.keys, self.length = self.keys + 1, self.length + length
        if length > self.greatest:
            self.greatest, self.longest = length, key


def find_big_keys(
    session: Session, output: Output, pattern: bytes, count: int, interval: float
) -> None:
    tallies, names = {kind: _Tally() for kind in _ALWAYS_LISTED}, _Tally()
    size = session.ask(b"DBSIZE")
    total = int(size.text) if size.kind == ":" and pattern == b"*" else 0
    with progress("Scanning", "{:,}".format) as advance:
        for page in scan_pages(session, pattern, count, interval):
            if page.is_error:
                return output.show(page)
            for key, kind, length in _measure(session, [each.text for each in page.items]):
                tallies.setdefault(kind, _Tally()).add(key, length)
                names.add(key, len(key))
            advance(names.keys, total)
    return output.write("".join(f"{line}\n" for line in _summary(tallies, names)).encode())


def _measure(session: Session, keys: list[bytes]) -> Iterator[tuple[bytes, bytes, int]]:
    """A key that is deleted or replaced meanwhile is left out."""
    kinds = [reply.text for reply in _ask_all(session, [[b"TYPE", key] for key in keys])]
    found = [(key, kind) for key, kind in zip(keys, kinds, strict=True) if kind != b"none"]
    requests = [[*_MEASURES.get(kind, _BY_MEMORY)[0].split(), key] for key, kind in found]
    for (key, kind), reply in zip(found, _ask_all(session, requests), strict=True):
        if reply.kind == ":":
            yield key, kind, int(reply.text)


def _ask_all(session: Session, requests: Sequence[Sequence[bytes]]) -> list[Reply]:
    wire = session.wire
    wire.send(b"".join(map(encode_request, requests)))
    replies = [wire.receive() for _ in requests]
    for reply in replies:
        if reply.is_error and not reply.text.startswith(b"WRONGTYPE"):
            raise OSError(f"The keys cannot be measured: {as_line(reply.text)}")
    return replies


def _summary(tallies: dict[bytes, _Tally], names: _Tally) -> Iterator[str]:
    rows = [(as_line(k), _MEASURES.get(k, _BY_MEMORY)[1], each) for k, each in tallies.items()]
    average = names.length / max(names.keys, 1)
    yield from ("-------- summary -------", "", f"Sampled {names.keys} keys in the keyspace!")
    yield from (f"Total key length in bytes is {names.length} (avg len {average:.2f})", "")
    for kind, unit, tally in rows:
        if tally.keys:
            yield f"Biggest {kind:>6} found {as_word(tally.longest)} has {tally.greatest} {unit}"
    yield ""
    for kind, unit, tally in rows:
        share, average = 100 * tally.keys / max(names.keys, 1), tally.length / max(tally.keys, 1)
        yield (
            f"{tally.keys} {kind}s with {tally.length} {unit} "
            f"({share:05.2f}% of keys, avg size {average:.2f})"
        )
