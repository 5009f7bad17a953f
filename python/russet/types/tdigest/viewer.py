"""How the command-line tools show a t-digest: some quantiles, and then its figures."""

from collections.abc import Iterator
from typing import Any

from russet.types.viewers import Viewer, figure_line, read_figures

_QUANTILES = {b"p1": 0.01, b"p25": 0.25, b"median": 0.5, b"p75": 0.75, b"p99": 0.99}


def _read(client: Any, key: bytes) -> Iterator[bytes]:
    least, most = (client.execute_command(name, key) for name in ("TDIGEST.MIN", "TDIGEST.MAX"))
    inner = client.execute_command("TDIGEST.QUANTILE", key, *_QUANTILES.values())
    for name, value in zip((b"min", *_QUANTILES, b"max"), (least, *inner, most), strict=True):
        yield figure_line(name, float(f"{float(value):.6g}"))
    yield from read_figures(client, "TDIGEST.INFO", key)


VIEWER = Viewer(_read)
