"""Private copies of the standard modules that gevent and eventlet patch.

An engine's threads are the system's, and no greenlet may be switched to while an engine is held.
A copy that is made afresh behaves that way whether the patching comes before it or after.
"""

import builtins
import importlib.util
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["select", "selectors", "socket", "thread", "time"]


def _copy(name: str, *imports: ModuleType) -> ModuleType:
    """`imports` are the copies that it gets in place of their originals."""
    spec = importlib.import_module(name).__spec__
    assert spec
    assert spec.loader
    replaced = {each.__spec__.name: each for each in imports if each.__spec__}

    def import_copy(wanted: str, *arguments: Any) -> ModuleType:
        return replaced.get(wanted) or builtins.__import__(wanted, *arguments)

    module = importlib.util.module_from_spec(spec)
    # `socket` finds itself by its name, to turn its constants into enums.
    module.__name__ = f"{__name__}.{name}"
    sys.modules[module.__name__] = module
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_copy}
    if code := spec.loader.get_code(name):  # type: ignore[attr-defined]
        exec(code, vars(module))
    else:
        spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    import _thread as thread
    import select
    import selectors
    import socket
    import time
else:
    select, thread, time = _copy("select"), _copy("_thread"), _copy("time")
    selectors = _copy("selectors", select)
    socket = _copy("socket", selectors)
