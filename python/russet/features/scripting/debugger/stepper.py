"""Where a script stops, and what each of the debugger's commands does."""

import re
from collections.abc import Generator, Sequence
from typing import Any, TypeAlias, TypeVar

from russet._core import monotonic, parse_int
from russet.features.scripting.debugger.console import Console, ScriptEndedError

T = TypeVar("T")
Asking: TypeAlias = Generator[tuple[str, list[bytes]], Any, T]
"""Yields questions for the paused script, which `lua/debugger/mod.rs` answers."""

_MOST_BREAKPOINTS = 64
_SHORTEST_TRIM = 60
_WORDS_SHOWN = 10
_TIMEOUT = b"timeout reached, infinite loop?"
_NAMES = b"help step next continue list whole print break trace eval redis maxlen abort".split()
_COMMANDS = {spelling: name for name in _NAMES for spelling in (name, name[:1])}
_HELP = b"""\
Redis Lua debugger help:
[h]elp               Show these lines.
[s]tep               Run one line.
[n]ext               The same as step.
[c]ontinue           Run until a breakpoint.
[l]ist [line] [ctx]  Show [ctx] lines of source on each side of [line].
                     Line 0 is the current one.
[w]hole              Show the whole source.
[p]rint              Show the local variables.
[p]rint <var>        Show a local variable, KEYS or ARGV.
[b]reak              Show the breakpoints.
[b]reak <line>       Add a breakpoint.
[b]reak -<line>      Remove a breakpoint.
[b]reak 0            Remove every breakpoint.
[t]race              Show the calls that led here.
[e]val <code>        Run Lua code, which sees no local variable.
[r]edis <cmd>        Run a command.
[m]axlen [len]       Trim values and replies to [len] bytes, or with 0, do not.
[a]bort              End the script. In sync mode its writes so far stay.

A script may call:
redis.debug(...)     Show values here.
redis.breakpoint()   Stop at the next line."""


class Stepper:
    """The debugger of one run. A script that runs for `patience` seconds on end is stopped."""

    def __init__(self, source: bytes, console: Console, patience: float, *, is_sync: bool) -> None:
        self.is_stepping = True
        self._source = source.rstrip(b"\r\n").split(b"\n")
        self._console, self._patience, self._is_sync = console, patience, is_sync
        self._line = 0
        self._breakpoints: list[int] = []
        self._is_break_asked = False
        self._is_evaluating = False
        self._deadline = monotonic() + patience
        self._maxlen, self._knows_of_maxlen = 256, False

    # The Lua host calls these five.

    def reach(self, line: int | None) -> Asking[str | None] | None:
        """The pause to make before a line, if any. It gives the error that ends the script."""
        is_late = monotonic() > self._deadline
        if self._console.terminal.is_closed:
            # Writes that stay must not be left half done, unless the script will not end.
            if self._is_sync and not is_late:
                return None
            return _ending("ERR timeout during Lua debugging with client closing connection")
        if self._is_evaluating:
            return _ending(_TIMEOUT.decode()) if is_late else None
        if line is not None:
            self._line = line
            if self._is_break_asked:
                return self._pause(b"redis.breakpoint() called")
            if line in self._breakpoints:
                return self._pause(b"break point")
            if self.is_stepping:
                return self._pause(b"step over")
        return self._pause(_TIMEOUT) if is_late else None

    def note_command(self, argv: list[bytes], error: bytes | None, reply: bytes | None) -> None:
        """With no `reply`, it was refused."""
        more = [b"... (%d more)" % (len(argv) - _WORDS_SHOWN)] * (len(argv) > _WORDS_SHOWN)
        self._console.show(b" ".join([b"<redis>", *argv[:_WORDS_SHOWN], *more]))
        if error is not None:
            is_plain = reply is None and error.startswith(b"ERR ")
            self.note_error(error.removeprefix(b"ERR ") if is_plain else b"-" + error)
        if reply is not None:
            self._show_trimmed(b"<reply> " + reply)

    def note_error(self, error: bytes) -> None:
        self._console.show(b"<error> " + error)

    def note_values(self, values: bytes) -> None:
        self._console.show(b"<debug> line %d: %b" % (self._line, values))

    def note_breakpoint(self) -> None:
        self._is_break_asked = True

    def _pause(self, reason: bytes) -> Asking[str | None]:
        console = self._console
        self.is_stepping = self._is_break_asked = False
        console.make_room()
        console.show(b"* Stopped at %d, stop reason = %b" % (self._line, reason))
        self._show_line(self._line)
        try:
            while True:
                console.flush()
                words = console.read_command()
                self._deadline = monotonic() + self._patience
                if words is None:
                    return None
                name = _COMMANDS.get(words[0].lower())
                if name in (b"step", b"next", b"continue"):
                    self.is_stepping = name != b"continue"
                    return None
                yield from self._obey(name, words[1:])
        except ScriptEndedError as error:
            return str(error)

    def _obey(self, name: bytes | None, words: list[bytes]) -> Asking[None]:
        match name, words:
            case b"help", _:
                for line in _HELP.splitlines():
                    self._console.show(line)
            case b"abort", _:
                raise ScriptEndedError("ERR script aborted for user request")
            case b"list", _:
                around = max(_number(words[0]), 0) if words else 0
                self._list(around or self._line, _number(words[1]) if words[1:] else 5)
            case b"whole", _:
                self._list(1, len(self._source))
            case b"break", []:
                self._list_breakpoints()
            case b"break", _:
                for word in words:
                    self._change_breakpoint(word)
            case b"maxlen", _:
                self._set_maxlen(words)
            case b"print", [variable]:
                yield from self._print(variable)
            case b"print", _:
                yield from self._print_locals()
            case b"trace", _:
                for level, function, number in (yield "calls", []):
                    lead = b"From" if level else b"In"
                    self._console.show(b"%b %b:" % (lead, function or b"top level"))
                    self._show_line(number)
            case b"eval", _:
                yield from self._evaluate(b" ".join(words))
            case b"redis", [_, *_]:
                self.is_stepping = True
                if not (yield "call", words):
                    self.note_error(b"max lua stack reached")
                self.is_stepping = False
            case _:
                self.note_error(b"Unknown Redis Lua debugger command or wrong number of arguments.")

    def _print(self, variable: bytes) -> Asking[None]:
        value = yield "variable", [variable]
        self._show_trimmed(b"No such variable." if value is None else b"<value> " + value)

    def _print_locals(self) -> Asking[None]:
        variables = yield "locals", []
        for name, value in variables:
            self._show_trimmed(b"<value> %b = %b" % (name, value))
        if not variables:
            self._console.show(b"No local variables in the current context.")

    def _evaluate(self, code: bytes) -> Asking[None]:
        self._is_evaluating = True
        succeeded, outcome = yield "evaluate", [code]
        self._is_evaluating = False
        if succeeded:
            self._show_trimmed(b"<retval> " + outcome)
        else:
            self.note_error(outcome)

    def _list(self, around: int, context: int) -> None:
        for number in range(max(around - context, 1), min(around + context, len(self._source)) + 1):
            self._show_line(number)

    def _show_line(self, number: int) -> None:
        arrow = b"->" if number == self._line else b"  "
        mark = b"#" if number in self._breakpoints else b" "
        is_known = 0 < number <= len(self._source)
        line = self._source[number - 1] if is_known else b"<out of range source code line>"
        self._console.show(b"%b%b%-3d %b" % (arrow, mark, number, line))

    def _list_breakpoints(self) -> None:
        if not self._breakpoints:
            self._console.show(b"No breakpoints set. Use 'b <line>' to add one.")
            return
        self._console.show(b"%d breakpoints set:" % len(self._breakpoints))
        for number in self._breakpoints:
            self._show_line(number)

    def _change_breakpoint(self, word: bytes) -> None:
        breakpoints, show = self._breakpoints, self._console.show
        if (number := parse_int(word)) is None:
            show(b"Invalid argument:'%b'" % word)
        elif number == 0:
            breakpoints.clear()
            show(b"All breakpoints removed.")
        elif -number in breakpoints:
            breakpoints.remove(-number)
            show(b"Breakpoint removed.")
        elif number < 0:
            show(b"No breakpoint in the specified line.")
        elif len(breakpoints) == _MOST_BREAKPOINTS:
            show(b"Too many breakpoints set.")
        elif number > len(self._source):
            show(b"Wrong line number.")
        else:
            if number not in breakpoints:
                breakpoints.append(number)
            self._list(number, 1)

    def _set_maxlen(self, words: Sequence[bytes]) -> None:
        if len(words) == 1:
            wanted = _number(words[0])
            self._maxlen, self._knows_of_maxlen = wanted and max(wanted, _SHORTEST_TRIM), True
        state = b"truncated at %d bytes" % self._maxlen if self._maxlen else b"unlimited"
        self._console.show(b"<value> replies are %b." % state)

    def _show_trimmed(self, line: bytes) -> None:
        if not 0 < self._maxlen < len(line):
            self._console.show(line)
            return
        self._console.show(line[: self._maxlen] + b" ...")
        if not self._knows_of_maxlen:
            self._knows_of_maxlen = True
            self._console.show(
                b"<hint> The above reply was trimmed. Use 'maxlen 0' to disable trimming."
            )


def _ending(error: str) -> Asking[str]:
    yield from ()
    return error


def _number(word: bytes) -> int:
    """The digits that a word starts with, or 0."""
    found = re.match(rb"[-+]?[0-9]{1,18}", word)
    return int(found[0]) if found else 0
