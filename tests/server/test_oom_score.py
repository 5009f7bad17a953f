import sys
from pathlib import Path

import pytest

from tests.support.waiting import eventually
from tests.support.wire import OK


def score_of(process):
    return int(Path(f"/proc/{process}/oom_score_adj").read_text())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the score")
@pytest.mark.parametrize("kind", ["redis", "russet"])
def test_the_score_follows_the_settings_and_the_role(start_server, kind):
    own, master = score_of("self"), start_server("redis")
    server = start_server(kind, oom_score_adj="yes", oom_score_adj_values="7 30 800")
    absolute = ("oom-score-adj", "absolute", "oom-score-adj-values", "1 2000 3")
    with server.client() as client:
        for request, score in (
            (("CONFIG", "SET", "hz", 50), own + 7),
            (("REPLICAOF", "127.0.0.1", master.port), own + 30),
            (("CONFIG", "SET", *absolute), 2000),
            (("CONFIG", "SET", "oom-score-adj", "no"), own),
        ):
            assert client(*request) == OK
            eventually(lambda score=score: score_of(server.process.pid) == min(score, 1000))
