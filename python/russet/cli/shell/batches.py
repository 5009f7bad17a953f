"""The ways to run without a prompt."""

import codecs
import itertools
import os
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from russet._core import encode_request, split_words
from russet.cli.shell.output import Output
from russet.cli.shell.replies import Reply
from russet.cli.shell.session import Session

_CHUNK_SIZE = 1 << 18
_SECONDS_FOR_A_REPLY = 30


def repeat(
    session: Session, output: Output, request: Sequence[bytes], times: int, interval: float
) -> None:
    """A negative number of times is for ever."""
    for turn in itertools.count() if times < 0 else range(times):
        if turn:
            time.sleep(interval)
        output.run(session, request)


def script_request(file: Path, words: Sequence[bytes]) -> list[bytes]:
    """From `key key , argument argument`."""
    keys = list(itertools.takewhile(b",".__ne__, words))
    source = file.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return [b"EVAL", source, b"%d" % len(keys), *keys, *words[len(keys) + 1 :]]


def run_lines(session: Session, output: Output) -> None:
    for number, line in enumerate(sys.stdin.buffer, 1):
        request = split_words(line.removeprefix(codecs.BOM_UTF8) if number == 1 else line)
        if request is None:
            output.complain(f"Line {number}: the quotes do not match")
        elif request:
            output.run(session, request)


def scan(session: Session, output: Output, pattern: bytes, count: int, interval: float) -> None:
    for page in scan_pages(session, pattern, count, interval):
        for reply in [page] if page.is_error else page.items:
            output.show(reply)


def scan_pages(session: Session, pattern: bytes, count: int, interval: float) -> Iterator[Reply]:
    """Each is an array of keys, or an error, which is the last."""
    cursor = None
    while cursor != b"0":
        if cursor:
            time.sleep(interval)
        page = session.ask(b"SCAN", cursor or b"0", b"MATCH", pattern, b"COUNT", b"%d" % count)
        if page.is_error:
            yield page
            return
        cursor = page.items[0].text
        yield page.items[1]


def pipe(session: Session, output: Output) -> None:
    """Send standard input as it is. An ECHO after it shows when every reply has come."""
    wire, marker = session.wire, os.urandom(16).hex().encode()
    replies = errors = 0

    def count(reply: Reply) -> None:
        nonlocal replies, errors
        replies, errors = replies + 1, errors + reply.is_error
        if reply.is_error:
            output.complain(reply.text.decode(errors="replace"))

    chunk = sys.stdin.buffer.read(_CHUNK_SIZE).removeprefix(codecs.BOM_UTF8)
    while chunk:
        wire.send(chunk)
        while reply := wire.receive_if_there():
            count(reply)
        chunk = sys.stdin.buffer.read(_CHUNK_SIZE)
    wire.send(b"\r\n" + encode_request([b"ECHO", marker]))
    output.write(b"All data transferred. Waiting for the last reply...\n")
    try:
        while not (reply := wire.receive(_SECONDS_FOR_A_REPLY)).text.endswith(marker):
            count(reply)
            if reply.text.startswith(b"NOAUTH"):
                raise PermissionError("The server wants a password: give it with -a")
    except TimeoutError:
        output.complain(f"No reply for {_SECONDS_FOR_A_REPLY} s: does the input end in a request?")
    else:
        output.write(b"Last reply received from server.\n")
    output.write(b"errors: %d, replies: %d\n" % (errors, replies))
