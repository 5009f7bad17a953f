from tests.types.samples import KEY, Sample, element


def fill(count):
    yield from (["XADD", KEY, number + 1, "field", element(number)] for number in range(count))
    yield ["XGROUP", "CREATE", KEY, "group", 0]
    yield ["XREADGROUP", "GROUP", "group", "reader", "STREAMS", KEY, ">"]


SAMPLE = Sample(
    fill,
    writes=[
        "XADD key * field value",
        "XREADGROUP GROUP group other CLAIM 9999 STREAMS key >",
        "XACK key group 1",
        "XCLAIM key group other 0 2 2",
        "XREADGROUP GROUP group other STREAMS key 0",
        "XDELEX key DELREF IDS 1 3",
        "XTRIM key MINID 2",
        "XGROUP CREATE key second $",
        "XADD key IDMP producer 1 * field value",
        "XCFGSET key IDMP-MAXSIZE 7",
        "XNACK key group FAIL IDS 1 2",
    ],
    no_ops=[
        "XACK key group 0-1",
        "XDEL key 0-1",
        "XNACK key group FAIL IDS 1 0-1 FORCE",
        "XCFGSET key IDMP-MAXSIZE 100",
        "XTRIM key MINID 1",
        "XTRIM key MAXLEN 0 ACKED",
        "XDELEX key ACKED IDS 1 1",
        "XREADGROUP GROUP group reader CLAIM 9999 STREAMS key >",
        "XCLAIM key group reader 9999 1",
        "XAUTOCLAIM key group reader 9999 0",
        "XGROUP CREATE key group 0",
        "XGROUP CREATECONSUMER key group reader",
        "XGROUP DELCONSUMER key group absent",
        "XADD key 1 field value",
    ],
)
