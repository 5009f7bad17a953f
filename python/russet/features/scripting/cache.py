"""The scripts that EVAL and SCRIPT LOAD have compiled."""

from collections import OrderedDict
from collections.abc import Callable

from russet._core import LuaVm
from russet.features.scripting.machine import Machine
from russet.features.scripting.script import Script, read_shebang
from russet.kernel.engine import Engine

_MOST_EVICTABLE = 500


class ScriptCache(Machine):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.scripts: dict[bytes, Script] = {}
        """By SHA-1, in lower case."""
        self.sources: dict[bytes, bytes] = {}
        self.source_bytes = 0
        self.on_change: list[Callable[[], object]] = []
        """Called when a command has added or removed scripts."""
        self._evictable = OrderedDict[bytes, None]()
        """Those that only EVAL has sent, least recently used first."""

    def use(self, digest: bytes) -> Script | None:
        script = self.scripts.get(digest) or self.scripts.get(digest.lower())
        if script and script.name in self._evictable:
            self._evictable.move_to_end(script.name)
        return script

    def load(self, source: bytes, *, evictable: bool) -> Script:
        digest = LuaVm.digest(source)
        script = self.use(digest)
        if script is None:
            flags, start = read_shebang(source)
            script = Script(digest, self.vm.compile_script(source[start:]), flags)
            self.scripts[digest], self.sources[digest] = script, source
            self.source_bytes += len(source)
            if evictable:
                self._evictable[digest] = None
                self._evict()
            self._announce()
        elif not evictable:
            self._evictable.pop(digest, None)
        return script

    def flush(self, lazily: bool) -> None:
        self.drop_vm(len(self.scripts), lazily)
        self.scripts.clear()
        self.sources.clear()
        self._evictable.clear()
        self.source_bytes = 0
        self._announce()

    def close(self) -> None:
        self.on_change.clear()
        self.flush(lazily=False)

    def _announce(self) -> None:
        for notice in self.on_change:
            notice()

    def _evict(self) -> None:
        if len(self._evictable) > _MOST_EVICTABLE:
            digest, _ = self._evictable.popitem(last=False)
            del self.scripts[digest]
            self.source_bytes -= len(self.sources.pop(digest))
            self.engine.counters["evicted_scripts"] += 1
