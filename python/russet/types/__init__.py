"""The value types. A type's folder holds its commands, its viewer and the stub of `native`."""

import importlib

# Loading the extension makes each folder's `native` module.
importlib.import_module("russet._core")
