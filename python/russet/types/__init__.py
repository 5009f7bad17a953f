"""The value types. A type's folder holds its commands, its viewer and the stub of `native`."""

import sys

from russet._core import TYPE_NAMESPACES

sys.modules.update(TYPE_NAMESPACES)  # They have no files, since they are part of the extension.
