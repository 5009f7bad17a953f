"""Where a snapshot lies on its way between servers."""

import tempfile
from typing import BinaryIO

from russet.engine.engine import Engine
from russet.persistence.data import Persistence
from russet.persistence.settings import DIR


def has_directory(engine: Engine) -> bool:
    return engine.part(Persistence).is_open


def scratch_file(engine: Engine) -> BinaryIO:
    """It has no name, so no crash can leave it behind."""
    return tempfile.TemporaryFile(dir=engine.settings[DIR] if has_directory(engine) else None)
