"""Generated requests get the same replies from russet and Redis, and leave the same contents."""

import os
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from russet.engine.engine import Engine
from russet.engine.settings import Settings
from tests.differential.pair import FAMILIES, Pair, draw_steps
from tests.support.servers import ServerProcess
from tests.support.wire import EngineClient

EXAMPLES = int(os.environ.get("DIFFERENTIAL_EXAMPLES", "60"))


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with (
        ServerProcess("redis", tmp_path_factory.mktemp("redis")) as redis,
        redis.client() as theirs,
    ):
        yield Pair(EngineClient(Engine(Settings())), theirs)


@pytest.mark.parametrize("family", [*FAMILIES, "all"])
@settings(max_examples=EXAMPLES)
@given(
    seeds=st.lists(st.integers(0, 2**32), min_size=1, max_size=30), protocol=st.sampled_from([2, 3])
)
def test_replies_and_contents_equal_those_of_redis(pair, family, seeds, protocol):
    names = list(FAMILIES) if family == "all" else [family]
    pair.start_afresh(protocol)
    for seed in seeds:
        pair.run(draw_steps(random.Random(seed), names, 8))
    pair.check_contents()
