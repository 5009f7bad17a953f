"""The commands that belong to no type. Importing this package declares those of types as well."""

import importlib
import pkgutil

_types = importlib.import_module("russet.types")

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
for _module in pkgutil.walk_packages(_types.__path__, "russet.types."):
    if not _module.name.endswith((".viewer", ".viewers")):
        importlib.import_module(_module.name)
