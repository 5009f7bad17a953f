"""One module for each family of commands.

Each has `SHAPES`. One that adds a type has `CREATE`, a shape that makes a key of it, and
`CONTENTS`, from the type's name to the requests (with `...` for the key) and views that read it.
`STORED` replaces those where a file does not keep all that they show, or must keep more.
"""

import importlib
import pkgutil

FAMILIES = {
    module.name: importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
}
CREATORS = [module.CREATE for module in FAMILIES.values() if hasattr(module, "CREATE")]


def _merged(name):
    return {
        kind: reads for each in FAMILIES.values() for kind, reads in getattr(each, name, {}).items()
    }


READS = _merged("CONTENTS")
STORED_READS = READS | _merged("STORED")
