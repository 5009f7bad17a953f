"""What the store of scripts and the store of functions share: a Lua VM, made on first use."""

import logging

from russet._core import LuaVm
from russet.declare.setting_types import Boolean
from russet.declare.settings import Setting
from russet.kernel.engine import Engine, Part
from russet.kernel.info import REDIS_VERSION

DEPRECATED_API = Setting(
    "lua-enable-deprecated-api",
    Boolean(),
    False,
    "Whether scripts have `getfenv`, `setfenv` and `newproxy`.",
    aliases=("lua-enable-insecure-api",),
    immutable=True,
    hidden=True,
)

MEMORY_LIMIT = 1 << 30
_MOST_FREED_IN_PLACE = 64
_LOG_LEVELS = (logging.DEBUG, logging.DEBUG, logging.INFO, logging.WARNING)
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}

log = logging.getLogger("russet")


class Machine(Part):
    """Each has its own VM, so that flushing one gives back all its memory and spares the other."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._vm: LuaVm | None = None

    @property
    def vm(self) -> LuaVm:
        if self._vm is None:
            version = tuple(map(int, REDIS_VERSION.split(".")))
            self._vm = LuaVm(
                self.engine.keyspace, MEMORY_LIMIT, version, self.engine.settings[DEPRECATED_API]
            )
        return self._vm

    @property
    def vm_memory(self) -> int:
        return self._vm.used_memory if self._vm else 0

    def drop_vm(self, functions: int, lazily: bool) -> None:
        """It is freed with the last of its functions."""
        if self._vm and lazily and functions > _MOST_FREED_IN_PLACE:
            self._vm.free_lazily(self.engine.keyspace, functions + 1)
        self._vm = None


def write_log(level: int, message: bytes) -> None:
    """For `redis.log`. Whatever the message holds, it stays one line of text."""
    line = message.decode(errors="backslashreplace").translate(_CONTROLS)
    log.log(_LOG_LEVELS[level], "%s", line)
