from russet._core import FLAG_BITS
from russet.declare.flags import Flag


def test_python_has_every_flag_of_the_loop_with_its_bit():
    assert {name: Flag[name].value for name in FLAG_BITS} == FLAG_BITS


def test_every_flag_has_a_bit_of_its_own():
    values = [flag.value for flag in Flag.__members__.values()]
    assert sum(values) == 2 ** len(values) - 1
