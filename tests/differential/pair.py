"""russet and Redis side by side, sent the same requests."""

import importlib
import pkgutil

from tests.differential import families
from tests.differential.comparing import exactly, rounded, unordered
from tests.support.wire import Error

FAMILIES = {
    module.name: importlib.import_module(f"{families.__name__}.{module.name}")
    for module in pkgutil.iter_modules(families.__path__)
}
"""Each has `SHAPES`. One that adds a type has `CREATE`, a shape that makes a key of it, and
`CONTENTS`, from the type's name to the requests (with `...` for the key) and views that read it."""

SMALL_LIMITS = {
    "hash-max-listpack-entries": 4,
    "hash-max-listpack-value": 16,
    "set-max-intset-entries": 5,
    "set-max-listpack-entries": 4,
    "set-max-listpack-value": 16,
    "zset-max-listpack-entries": 4,
    "zset-max-listpack-value": 16,
    "list-max-listpack-size": 3,
    "list-compress-depth": 1,
    "stream-node-max-entries": 3,
    "hll-sparse-max-bytes": 60,
}
_CREATORS = [module.CREATE for module in FAMILIES.values() if hasattr(module, "CREATE")]
_CONTENTS = {
    kind: reads
    for module in FAMILIES.values()
    for kind, reads in getattr(module, "CONTENTS", {}).items()
}


def draw_steps(rng, names, count):
    """Shapes of the named families with their requests, and now and then a key of another type."""
    pool = [shape for name in names for shape in FAMILIES[name].SHAPES for _ in range(shape.weight)]
    chosen = (rng.choice(_CREATORS if rng.random() > 0.95 else pool) for _ in range(count))
    return [(shape, shape.draw(rng)) for shape in chosen]


class Pair:
    def __init__(self, ours, theirs):
        self.ours, self.theirs = ours, theirs
        self.history = []

    def start_afresh(self, protocol):
        limits = [word for pair in SMALL_LIMITS.items() for word in pair]
        for client in (self.ours, self.theirs):
            setup = [["RESET"], ["HELLO", protocol], ["FLUSHALL"], ["CONFIG", "SET", *limits]]
            setup += [["SCRIPT", "FLUSH"], ["FUNCTION", "FLUSH"]]
            assert not any(isinstance(reply, Error) for reply in client.pipeline(setup))
        self.history = [["HELLO", protocol]]

    def check(self, request, view=exactly):
        """Send a request to both, and give Redis's reply."""
        self.history.append(request)
        theirs, ours = self.theirs(*request), self.ours(*request)
        if view(ours, request) != view(theirs, request):
            lines = "\n".join(map(repr, self.history[-40:]))
            raise AssertionError(f"after\n{lines}\nrusset: {ours!r}\nRedis:  {theirs!r}")
        return theirs

    def run(self, steps):
        for shape, request in steps:
            self.check(request, shape.view)
            for follow_up in shape.then(request) if shape.then else ():
                self.check(follow_up)

    def check_contents(self):
        for db in (0, 1):
            self.check(["SELECT", db])
            for key in self.check(["KEYS", "*"], unordered):
                self.check(["OBJECT", "ENCODING", key])
                self.check(["PEXPIRETIME", key], rounded(60_000))
                for request, view in _CONTENTS[self.check(["TYPE", key])]:
                    self.check([key if word is ... else word for word in request], view)
