from tests.differential.comparing import exactly
from tests.differential.grammar import Shape, shapes

CREATE = Shape("SET <key> <member>")
CONTENTS = {"string": [(["GET", ...], exactly)]}
SHAPES = shapes(
    "GET <key>",
    "SET <key> <member> [NX | XX | IFEQ <member>] [GET] [KEEPTTL | EXAT <unix-seconds>]",
)
