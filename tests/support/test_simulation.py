from tests.support.simulation import Network


def echoing(seed=1, **options):
    """A network in which "client" has a connection to a "server" that repeats what it hears."""
    network, heard = Network(seed, **options), []

    def accept(end):
        end.on_message = end.send

    network.start("server", accept)
    network.start("client")
    end = network.connect("client", "server", heard.append, lambda: heard.append("closed"))
    return network, end, heard


def test_connection_keeps_its_order_through_delay_loss_and_freezing():
    network, end, heard = echoing(delay=(1, 300), loss=0.3)
    network.freeze("server", 700)
    for number in range(100):
        end.send(number)
        network.run_for(10)
    network.run_until(lambda: len(heard) == 100)
    assert heard == list(range(100))


def test_partition_holds_messages_until_it_heals():
    network, end, heard = echoing()
    network.partition(["client"], ["server"])
    end.send("hello")
    network.run_for(5000)
    assert heard == []
    network.heal()
    network.run_until(lambda: heard == ["hello"])


def test_crash_ends_timers_and_connections_and_refuses_new_ones():
    network, _, heard = echoing()
    network.run_for(10)
    network.every(10, lambda: heard.append("tick"), "server")
    network.crash("server")
    network.connect("client", "server", heard.append, lambda: heard.append("refused"))
    network.run_for(100)
    assert sorted(heard) == ["closed", "refused"]


def test_seed_decides_the_fate_of_lone_messages():
    def arrivals(seed):
        network, _, heard = echoing(seed, delay=(1, 100), loss=0.5)
        for number in range(50):
            network.send("server", "client", lambda number=number: heard.append(number))
        network.run_for(100)
        return heard

    assert arrivals(1) == arrivals(1) != arrivals(2)
    assert 0 < len(arrivals(1)) < 50
