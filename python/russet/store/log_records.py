"""Keeping the host's logging handlers out of a store's work."""

import logging
from functools import partial

from russet._core import defer

log = logging.getLogger("russet")


def hold_back_log_records() -> None:
    """A record that is made behind a shield reaches filters and handlers once that is lowered."""
    log.filters.insert(0, _passes_now)


def _passes_now(record: logging.LogRecord) -> bool:
    return not defer(partial(log.handle, record))
