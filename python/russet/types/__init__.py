"""The value types. A type's folder holds its commands, its viewer and the stub of `native`."""

import russet._core  # noqa: F401  (it makes each folder's `native` module)
