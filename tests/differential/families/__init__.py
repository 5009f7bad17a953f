"""One module for each family of commands.

Each has `SHAPES`. One that adds a type has `CREATE`, a shape that makes a key of it, and
`CONTENTS`, from the type's name to the requests (with `...` for the key) and views that read it.
`STORED` replaces those where a file does not keep all that they show, or must keep more.
One for which Redis needs a module has `MODULE`, the name of that library. One that must not
share a round with others has `RUNS_ALONE`.
One whose type Valkey lacks sets `REDIS_ONLY`, so that rounds without it can be copied to Valkey.
"""

import importlib
import pkgutil

from tests.support.modules import module_path

FAMILIES = {
    module.name: importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
}
NEEDS = {name: each.MODULE for name, each in FAMILIES.items() if hasattr(each, "MODULE")}
REDIS_ONLY = [name for name, each in FAMILIES.items() if getattr(each, "REDIS_ONLY", False)]
COMPARABLE = [name for name in FAMILIES if name not in NEEDS or module_path(NEEDS[name])]
"""The families that the Redis at hand has."""


def creators(families):
    """Shapes that make keys: of the types that every peer has, and those that some families add."""
    names = (name for name in FAMILIES if name in families or name not in {*NEEDS, *REDIS_ONLY})
    return [FAMILIES[name].CREATE for name in names if hasattr(FAMILIES[name], "CREATE")]


def _merged(name):
    return {
        kind: reads for each in FAMILIES.values() for kind, reads in getattr(each, name, {}).items()
    }


READS = _merged("CONTENTS")
STORED_READS = READS | _merged("STORED")
