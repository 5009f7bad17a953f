"""Keeping a store that stands in for a server from connecting to a real one."""

import weakref
from collections.abc import Callable

from russet.declare.replies import CommandError
from russet.kernel.engine import Engine, Part


class Confinement(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.holders = weakref.WeakSet[object]()
        """It applies while it has any."""
        self.permits: Callable[[str, int], bool] = lambda host, port: False


def refuse_if_confined(engine: Engine, host: str, port: int | None) -> None:
    confinement = engine.existing(Confinement)
    if confinement and confinement.holders and not (port and confinement.permits(host, port)):
        raise CommandError(
            "ERR this store stands in for a server in a test, so it connects to no real one; "
            "give the address of another store, from its serve()"
        )
