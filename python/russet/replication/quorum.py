"""Refusing writes while too few replicas keep up."""

from russet.declare.flags import Flag
from russet.declare.replies import CommandError
from russet.declare.settings import Setting
from russet.kernel.engine import Engine, Part, Request
from russet.kernel.hooks import Gate, Stage
from russet.replication.feed import Feed
from russet.replication.role import Replication
from russet.replication.settings import COUNT


class Quorum(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        engine.part(Replication).on_change.append(self.review)
        self._feed = engine.part(Feed)
        self._feed.on_progress.append(self.review)

    def good_replicas(self) -> int:
        most = self.engine.settings[MAX_LAG]
        return sum(each.is_online and each.lag <= most for each in self._feed.replicas.values())

    def review(self) -> None:
        engine = self.engine
        applies = is_required(engine) and engine.role == "master"
        engine.gates.set(_GATE, applies and self.good_replicas() < engine.settings[MIN_REPLICAS])

    def tick(self) -> None:
        self.review()


def is_required(engine: Engine) -> bool:
    return bool(engine.settings[MIN_REPLICAS] and engine.settings[MAX_LAG])


def _follow(engine: Engine, value: int) -> None:
    if is_required(engine) or engine.existing(Quorum):
        engine.part(Quorum).review()


def _refuse(request: Request) -> None:
    raise CommandError("NOREPLICAS Not enough good replicas to write.")


_GATE = Gate(Stage.MIN_REPLICAS, Flag.WRITE, _refuse)

MIN_REPLICAS = Setting(
    "min-replicas-to-write",
    COUNT,
    0,
    "A master refuses writes while fewer replicas than this keep up.",
    apply=_follow,
    aliases=("min-slaves-to-write",),
)
MAX_LAG = Setting(
    "min-replicas-max-lag",
    COUNT,
    10,
    "The most seconds since its last acknowledgement for a replica to count as keeping up.",
    apply=_follow,
    aliases=("min-slaves-max-lag",),
)
