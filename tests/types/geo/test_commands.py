import random


def test_searches_of_many_places_equal_those_of_redis(client, reference):
    rng = random.Random(1)
    places = [w for n in range(1500) for w in (rng.uniform(-180, 180), rng.uniform(-85, 85), n)]
    requests = [["GEOADD", "g", *places]]
    for _ in range(150):
        centre = ["FROMLONLAT", rng.choice([180, rng.uniform(-180, 180)]), rng.uniform(-85, 85)]
        width, height = (100 * 2 ** rng.uniform(0, 7) for _ in range(2))
        shape = rng.choice([["BYRADIUS", width], ["BYBOX", width, height]])
        requests.append(["GEOSEARCH", "g", *centre, *shape, "km", "WITHDIST"])
    for request in requests:
        assert client(*request) == reference(*request), request[:9]


def test_every_destination_counts_as_a_key(client):
    request = ["GEORADIUS", "g", 0, 0, 1, "m", "STORE", "first", "STORE", "written"]
    assert client("COMMAND", "GETKEYS", *request) == [b"g", b"first", b"written"]
