"""How a subcommand that works on files ends when it fails or is stopped."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from russet.cli.display import as_safe


@contextmanager
def ending(program: str, status: int = 1) -> Iterator[None]:
    """An error becomes one line and `status`. SIGTERM unwinds, so that no draft is left."""
    former = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (OSError, ValueError, MemoryError) as error:
        print(
            f"russet {program}: {as_safe(error) or 'there is too little memory'}", file=sys.stderr
        )
        sys.exit(status)
    finally:
        signal.signal(signal.SIGTERM, former)
