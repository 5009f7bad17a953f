import pytest

from russet.declare.replies import CommandError
from russet.kernel.engine import Part, Shutdown
from tests.support.wire import Error


def test_time_is_the_engine_s_clock(client, clock):
    clock.advance(0.25)
    assert client("TIME") == [b"1800000000", b"250000"]


def test_lolwut_names_the_version(client):
    assert b"Redis ver. 8.8.0" in client("LOLWUT")


@pytest.mark.parametrize("words", ["ABORT", "ABORT NOW", "SAVE NOSAVE", "soon"])
def test_a_bad_shutdown_is_refused_as_in_redis(client, reference, words):
    assert client("SHUTDOWN", *words.split()) == reference("SHUTDOWN", *words.split())


def test_a_shutdown_that_would_lose_data_is_called_off(engine, client):
    asked, stops = [], []

    class FullDisk(Part):
        def prepare_shutdown(self, shutdown):
            asked.append(shutdown)
            raise CommandError("ERR the disk is full")

    engine.part(FullDisk)
    engine.on_shutdown.append(lambda: stops.append(True))
    assert client("SHUTDOWN", "NOSAVE") == Error("ERR Errors trying to SHUTDOWN. Check logs.")
    assert (asked, stops, client("PING")) == ([Shutdown(save=False)], [], "PONG")
