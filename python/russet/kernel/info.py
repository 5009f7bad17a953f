"""The fields of INFO, which features report."""

from russet.kernel.engine import Engine

REDIS_VERSION = "8.8.0"
"""Clients choose the features that they use by it."""


def section_fields(engine: Engine, section: str) -> dict[str, object]:
    reporters = engine.catalog.contributions(f"info:{section}", engine.settings)
    return {name: value for report in reporters for name, value in report(engine).items()}


def human_size(size: float) -> str:
    """Bytes, as the `_human` fields show them."""
    if size < 1024:
        return f"{size:.0f}B"
    power = min((int(size).bit_length() - 1) // 10, 5)
    return f"{size / 1024**power:.2f}{'BKMGTP'[power]}"
