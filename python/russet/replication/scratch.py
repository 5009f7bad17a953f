"""Where a snapshot lies on its way between servers."""

import tempfile
from typing import BinaryIO

from russet.kernel.engine import Engine
from russet.persistence.data import Persistence


def has_directory(engine: Engine) -> bool:
    return engine.part(Persistence).is_open


def scratch_file(engine: Engine) -> BinaryIO:
    """It has no name, so no crash can leave it behind."""
    place = engine.part(Persistence).directory.locate() if has_directory(engine) else None
    return tempfile.TemporaryFile(dir=place)
