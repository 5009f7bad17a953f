"""Arrays pass between russet and Redis."""

import pytest

from tests.differential.contents import contents
from tests.replication.nodes import PAIRS
from tests.types.array.sample import SAMPLE


@pytest.mark.parametrize("kinds", [pair for pair in PAIRS if "valkey" not in pair], ids="-".join)
def test_arrays_arrive_in_the_snapshot_and_in_the_stream(start, kinds):
    master = start(kinds[0])
    master.client.pipeline(SAMPLE.fill(3000))
    replica = start(kinds[1], master=master)
    replica.catch_up(master)
    master("RESTORE", "restored", 0, master("DUMP", "key"))
    master.client.pipeline(map(str.split, SAMPLE.writes))
    replica.catch_up(master)
    assert replica("ARCOUNT", "restored") == 3000
    assert contents(replica.client, stored=True) == contents(master.client, stored=True)
    assert master.syncs == (1, 0)
