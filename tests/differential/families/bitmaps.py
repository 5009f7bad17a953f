from tests.differential.grammar import Shape, shapes


def noise(rng):
    filler = rng.choice([b"\x00", b"\xff"]) * rng.choice([0, 0, 1, 9, 300])
    return filler + rng.randbytes(rng.choice([0, 1, 2, 11, 70]))


def field_type(rng):
    return f"{rng.choice('iu')}{rng.choice([1, 2, 5, 8, 8, 16, 31, 32, 33, 63, 63, 64])}"


FIELD = "<type> (<offset> | #0 | #3)"
SHAPES = shapes(
    Shape("SET <key> (<noise> | <noise> | 12)", weight=2),
    "(GET | DEL) <key>",
    "GETBIT <key> <offset>",
    "SETBIT <key> <offset> (0 | 1 | 1 | 2)",
    "BITCOUNT <key> [<bound> <bound> [BYTE | BIT]]",
    "BITCOUNT <key> <bound> <bound> (BYTE | BIT)",
    "BITPOS <key> (0 | 1) [<bound> [<bound>]]",
    "BITPOS <key> (0 | 1) <bound> <bound> (BYTE | BIT)",
    Shape("BITOP (AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE) <key> <key>+", weight=2),
    Shape(
        f"BITFIELD <key> (GET {FIELD} | (SET | INCRBY) {FIELD} <operand> | OVERFLOW <policy>)+",
        weight=2,
    ),
    f"BITFIELD <key> OVERFLOW <policy> ((SET | INCRBY) {FIELD} <operand>)+",
    f"BITFIELD_RO <key> (GET {FIELD})+ [SET u8 0 1]",
    noise=noise,
    type=field_type,
    policy=["WRAP", "SAT", "FAIL"],
    operand=[0, 1, -1, 7, 127, -128, 255, 2**31, 2**62, -(2**62), 2**63 - 1],
    offset=[0, 0, 1, 1, 5, 7, 8, 13, 63, 64, 100, 1000, 2**32],
    bound=[0, 0, 1, 2, 7, 9, 20, 100, 5000, -1, -1, -2, -9, -100, -5000],
)
