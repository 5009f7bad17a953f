"""`oom-score-adj`: how readily Linux kills this process when memory runs out."""

import logging

from russet.kernel.engine import Engine, Part
from russet.platform.memory import OOM_SCORE_FILE, read_oom_score, write_oom_score
from russet.server.process_settings import OOM_SCORE_MODE, OOM_SCORES

log = logging.getLogger("russet")


class OomScore(Part):
    """As in Redis, a failure refuses a CONFIG SET, and at other times is only logged."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._original: int | None = None
        """The score from before it was adjusted, for as long as it is."""
        engine.settings.watch(self._follow_settings, OOM_SCORE_MODE, OOM_SCORES)
        self._role = engine.role
        self._try_to_adjust()

    def tick(self) -> None:
        if self._role != self.engine.role:
            self._role = self.engine.role
            self._try_to_adjust()

    def _follow_settings(self) -> None:
        if not self._try_to_adjust() and self._is_wanted:
            raise ValueError("Failed to set current oom_score_adj. Check server logs.")

    @property
    def _is_wanted(self) -> bool:
        return self.engine.settings[OOM_SCORE_MODE] != "no"

    def _try_to_adjust(self) -> bool:
        if self._is_wanted or self._original is not None:
            try:
                self._adjust()
            except OSError as error:
                log.warning("Cannot set %s: %s", OOM_SCORE_FILE, error.strerror)
                return False
        return True

    def _adjust(self) -> None:
        settings = self.engine.settings
        score = original = read_oom_score() if self._original is None else self._original
        if self._is_wanted:
            start = 0 if settings[OOM_SCORE_MODE] == "absolute" else original
            score = start + int(settings[OOM_SCORES][self.engine.role == "replica"])
        write_oom_score(score)
        self._original = original if self._is_wanted else None
