"""Subscribing would change what every later request means, so that has a test of its own."""

from tests.differential.grammar import shapes

SHAPES = shapes(
    "(PUBLISH | SPUBLISH) <member> <member>",
    "PUBSUB (NUMPAT | (NUMSUB | SHARDNUMSUB) [<key>+] | (CHANNELS | SHARDCHANNELS) [<pattern>])",
)
