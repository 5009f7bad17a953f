"""Redis inside Python."""

from russet._core import __version__

__all__ = ["__version__"]
