import json

from tests.types.samples import KEY, Sample, element, in_batches


def fill(count):
    yield ["JSON.SET", KEY, "$", '{"rows":[],"floats":[],"names":{},"flag":true,"text":""}']
    yield from in_batches(
        ["JSON.ARRAPPEND", KEY, "$.rows"],
        count,
        lambda n: [json.dumps({"id": n, "name": element(n)})],
    )
    yield from in_batches(["JSON.ARRAPPEND", KEY, "$.floats"], count, lambda n: [f"{n}.1"])
    yield ["JSON.SET", KEY, "$.names", json.dumps({f"n{n}": n for n in range(count)})]


SAMPLE = Sample(
    fill,
    writes=[
        "JSON.NUMINCRBY key $.rows[1].id 5",
        "JSON.NUMMULTBY key $.floats[2] 1e-30",
        'JSON.SET key $.floats[1] "no-number"',
        "JSON.SET key $.names.new [1,2]",
        "JSON.DEL key $.names.n1",
        'JSON.MERGE key $ {"names":{"n0":null,"n2":{"a":1}}}',
        "JSON.MSET key $.rows[0].id 7 key $.names.n2.a 8",
        "JSON.ARRINSERT key $.rows 0 null",
        "JSON.ARRAPPEND key $.floats 3",
        "JSON.ARRPOP key $.rows 1",
        "JSON.ARRTRIM key $.floats 1 -2",
        "JSON.TOGGLE key $.flag",
        'JSON.STRAPPEND key $.text "more"',
        "JSON.CLEAR key $.rows",
    ],
    no_ops=[
        "JSON.SET key $.flag 1 NX",
        "JSON.SET key $.none 1 XX",
        "JSON.SET key $.flag {",
        "JSON.MSET key $.flag 1 other $.a 1",
        "JSON.DEL key $.none",
        "JSON.CLEAR key $.text",
        "JSON.NUMINCRBY key $.text 1",
        "JSON.NUMINCRBY key $.rows[1].id 9223372036854775807",
        "JSON.ARRINSERT key $.rows 99999999 1",
        "JSON.ARRPOP key $.names",
    ],
)
