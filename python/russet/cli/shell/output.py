"""Printing replies, and keeping track of whether any was an error."""

import os
import signal
import sys
from collections.abc import Callable, Sequence

from russet.cli.display import as_page
from russet.cli.shell.replies import Reply, as_raw
from russet.cli.shell.session import Session

_REPORTS = (
    *((b"info",), (b"lolwut",), (b"client", b"list"), (b"client", b"info")),
    *(
        (b"cluster", b"info"),
        (b"cluster", b"nodes"),
        (b"latency", b"doctor"),
        (b"latency", b"graph"),
    ),
    *((b"memory", b"doctor"), (b"memory", b"malloc-stats")),
)
"""Their replies are pages of text, which RESP2 cannot say."""


class Output:
    def __init__(self, render: Callable[[Reply], bytes]) -> None:
        self._render = render
        self._is_terminal = sys.stdout.isatty()
        self.has_failed = False

    def run(self, session: Session, request: Sequence[bytes]) -> None:
        words = tuple(word.lower() for word in request[:2])
        is_report = words in _REPORTS or words[:1] in _REPORTS
        for reply in session.run(request):
            if is_report and reply.kind in "$=":
                self.write(as_raw(reply).removesuffix(b"\n") + b"\n")
            else:
                self.show(reply)

    def show(self, reply: Reply) -> None:
        self.has_failed |= reply.is_error
        self.write(self._render(reply) + b"\n")

    def complain(self, message: str) -> None:
        self.has_failed = True
        print(as_page(message.encode(errors="replace")), file=sys.stderr)

    def write(self, data: bytes) -> None:
        """A pipe gets the bytes as they are. A terminal gets none that could steer it."""
        try:
            sys.stdout.buffer.write(as_page(data).encode() if self._is_terminal else data)
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            # Its reader, such as `head`, has had enough. Python would flush again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(128 + signal.SIGPIPE)
