from tests.differential.grammar import Shape, shapes

CENTRES = [(4.5, 52), (4.5, 52), (0, 0), (179.9, -30), (-179.9, -30), (20, 83), (-70, -68)]


def point(rng):
    if rng.random() > 0.97:
        return [rng.choice([181, -181, "inf", "x", 1]), rng.choice([86, -90, "x"])]
    spread = rng.choice([0.001, 0.09, 0.09, 2])
    longitude, latitude = (middle + rng.uniform(-spread, spread) for middle in rng.choice(CENTRES))
    return [f"{(longitude + 180) % 360 - 180:.7f}", f"{latitude:.7f}"]


UNIT = "(m | km | KM | km | ft | mi)"
RADIUS = f"<length> {UNIT}"
FROM = "(FROMMEMBER <member> | FROMLONLAT <point>)"
BY = f"(BYRADIUS {RADIUS} | BYBOX <length> <length> {UNIT})"
CHOICE = "[ASC | DESC] [COUNT <count> [ANY]]"
DETAILS = "[WITHDIST] [WITHHASH] [WITHCOORD]"
# Redis orders equal distances arbitrarily, so searches read no keys that other scores can reach.
STORE = "(STORE <key> | STOREDIST a)"

SHAPES = shapes(
    Shape("GEOADD <key> (<point> <member>)+", weight=10),
    "GEOADD <key> [NX | XX] [CH | XX] (<point> <member>)+",
    "(GEOPOS | GEOHASH) <key> <member>+",
    f"GEODIST <key> <member> <member> [{UNIT}]",
    Shape(f"GEOSEARCH <key> {FROM} {BY} {CHOICE} {DETAILS}", weight=5),
    f"GEOSEARCH <key> ({FROM} | {BY} | ANY | STOREDIST)+ {BY}",
    f"GEOSEARCHSTORE <key> <key> {BY} {FROM} {CHOICE} [WITHDIST]",
    f"GEOSEARCHSTORE a <key> {BY} {FROM} {CHOICE} STOREDIST",
    f"(GEOHASH a <member> | GEOPOS b <member> | GEORADIUS c <point> {RADIUS} | GEOADD d <point> m)",
    f"(GEORADIUS | GEORADIUS_RO) <key> <point> {RADIUS} {CHOICE} ({DETAILS} | {STORE} [WITHHASH])",
    f"(GEORADIUSBYMEMBER | GEORADIUSBYMEMBER_RO) <key> <member> {RADIUS} ({DETAILS} | {STORE})",
    key=["places", "places", "places", "spots"],
    point=point,
    length=[0, 10, "12.5", 200, 200, 5000, 9000, 30000, 400000, "inf", -1],
)
