import pytest

from russet.replication.dialogue import Dialogue, RefusedError


class Recorded(Dialogue):
    """Its peer's bytes arrive in pieces of one size."""

    def __init__(self, stream, step):
        super().__init__("the peer")
        self._pieces = (stream[at : at + step] for at in range(0, len(stream), step))

    def _transmit(self, data):
        pass

    def _receive(self):
        return next(self._pieces)


@pytest.fixture(params=[1, 7, 10_000])
def hearing(request):
    return lambda stream: Recorded(stream, request.param)


def test_replies_a_snapshot_and_the_stream_follow_each_other(hearing):
    peer = hearing(b"\n\n*2\r\n$6\r\nmaster\r\n:7\r\n\n+CONTINUE\r\n\n$5\r\nREDIS*")
    assert [peer.ask("ROLE"), peer.ask("PSYNC")] == [["master", 7], "CONTINUE"]
    size, pieces = peer.read_snapshot()
    assert (size, b"".join(pieces), peer.read()) == (5, b"REDIS", b"*")


def test_a_refusal_names_its_request(hearing):
    with pytest.raises(RefusedError, match="the peer answered SYNC with: NOPERM no"):
        hearing(b"\n-NOPERM no\r\n").ask_for_snapshot()


@pytest.mark.parametrize(
    "stream",
    [b"HTTP/1.1", b"+" + b"x" * 5000, b"$5000\r\n", b"*99999\r\n", b"*1\r\n" * 4],
    ids=["http", "line", "string", "array", "nesting"],
)
def test_what_no_master_sends_is_refused_before_it_ends(hearing, stream):
    with pytest.raises(ConnectionError, match="does not speak the Redis protocol"):
        hearing(stream).ask("PING")


def test_an_endless_header_is_no_snapshot(hearing):
    with pytest.raises(ConnectionError, match="in place of a snapshot"):
        hearing(b"$" + b"1" * 5000).read_snapshot()
