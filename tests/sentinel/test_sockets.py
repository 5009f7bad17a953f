import asyncio

import pytest

from russet.sentinel.messages import Refusal
from russet.sentinel.sockets import read_answers


def read(data):
    async def from_a_stream():
        reader = asyncio.StreamReader()
        reader.feed_data(data)
        reader.feed_eof()
        return [answer async for answer in read_answers(reader)]

    return asyncio.run(from_a_stream())


def test_every_kind_of_reply_is_read():
    data = b"*6\r\n+OK\r\n-ERR no\r\n:-7\r\n$4\r\na\r\nb\r\n$-1\r\n*1\r\n*-1\r\n"
    assert read(data) == [["OK", Refusal("ERR no"), -7, "a\r\nb", None, [None]]]


def test_a_reply_that_is_cut_short_is_not_given():
    assert read(b":1\r\n$1\r\n\xff\r\n*2\r\n:1\r\n") == [1, "\udcff"]


@pytest.mark.parametrize(
    "data",
    [b"HTTP/1.1 400\r\n", b"\r\n", b"$99999999999\r\n", b"*9999999\r\n", b"*1\r\n" * 9, b"%0\r\n"],
)
def test_what_no_server_sends_is_refused_before_it_is_read(data):
    with pytest.raises(ValueError, match="unexpected reply"):
        read(data)
