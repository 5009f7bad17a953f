import pytest

from tests.support.cases import check_case, read_cases, write_cases


def case_of(script, expect, match=None):
    step = {"send": ["EVAL", f"return {script}", "0"], "expect": expect}
    return {"name": "one", "protocol": 2, "steps": [step | ({"match": match} if match else {})]}


@pytest.mark.parametrize(
    ("match", "expect", "alike", "unlike"),
    [
        (None, "$1\r\n1\r\n", "'1'", "1"),
        ("close", "*1\r\n$7\r\n[1.0,2]\r\n", "{'[1.00001,2]'}", "{'[1.01,2]'}"),
        ("close", "$3\r\na 1\r\n", "'a 1.0'", "'b 1'"),
        ("unordered", "*2\r\n:1\r\n:2\r\n", "{2, 1}", "{2, 2}"),
        ("error", "-ERR one\r\n", "{err='other'}", "1"),
        ("outcome", ":1\r\n", "2", "{err='other'}"),
    ],
)
def test_a_reply_is_compared_as_its_step_says(client, match, expect, alike, unlike):
    check_case(client, case_of(alike, expect, match))
    with pytest.raises(AssertionError, match="step 0 of one"):
        check_case(client, case_of(unlike, expect, match))


def test_a_compressed_file_is_played_over_a_socket(tmp_path, reference):
    write_cases(tmp_path / "cases.jsonl.xz", [case_of("{1, false}", "*2\r\n:1\r\n$-1\r\n")])
    (case,) = read_cases(tmp_path / "cases.jsonl.xz")
    check_case(reference, case)
