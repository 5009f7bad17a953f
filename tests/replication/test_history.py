from hypothesis import given
from hypothesis import strategies as st

from russet.replication.history import History

OLD = "a" * 40


@given(st.lists(st.integers(0, 100_000), max_size=12), st.integers(1, 200_000), st.data())
def test_the_backlog_gives_exactly_the_bytes_that_it_can_hold(sizes, capacity, data):
    history, stream = History(), b""
    history.restart(OLD, 500, 0, capacity)
    for number, size in enumerate(sizes):
        piece = (bytes(range(number, 251)) * 500)[:size]
        history.append(piece)
        stream += piece
    kept = min(capacity, len(stream))
    assert history.backlog.memory <= capacity + 2 * (100_000 + (64 << 10))
    for missing in (-1, 0, kept, kept + 1, data.draw(st.integers(0, kept))):
        expected = stream[len(stream) - missing :] if 0 <= missing <= kept else None
        assert history.since(OLD, 501 + len(stream) - missing) == expected


def test_a_former_id_holds_only_up_to_the_branch():
    history = History()
    history.restart(OLD, 0, 0, 100)
    history.append(b"shared")
    history.branch()
    history.append(b"own")
    assert history.since(OLD, 5) == b"edown"
    assert history.since(OLD, 7) == b"own"
    assert history.since(OLD, 8) is None
    assert history.since(history.id, 8) == b"wn"
    assert history.since("0" * 40, 1) is None
