import asyncio

import pytest

from russet.sentinel.messages import Refusal
from russet.sentinel.sockets import read_answer


def read(data):
    async def from_a_stream():
        reader = asyncio.StreamReader()
        reader.feed_data(data)
        reader.feed_eof()
        return await read_answer(reader)

    return asyncio.run(from_a_stream())


def test_every_kind_of_reply_is_read():
    data = b"*6\r\n+OK\r\n-ERR no\r\n:-7\r\n$4\r\na\r\nb\r\n$-1\r\n*1\r\n*-1\r\n"
    assert read(data) == ["OK", Refusal("ERR no"), -7, "a\r\nb", None, [None]]


@pytest.mark.parametrize(
    "data", [b"HTTP/1.1 400\r\n", b"\r\n", b"$99999999999\r\n", b"*9999999\r\n", b"*1\r\n" * 9]
)
def test_what_no_server_sends_is_refused_before_it_is_read(data):
    with pytest.raises(ValueError, match="unexpected reply"):
        read(data)
