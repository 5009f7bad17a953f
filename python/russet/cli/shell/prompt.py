"""The interactive shell."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.layout.processors import AfterInput
from prompt_toolkit.shortcuts import clear

from russet._core import split_words
from russet.cli.shell import manual
from russet.cli.shell.output import Output
from russet.cli.shell.session import Session
from russet.declare.replies import raw, text


class _Commands(Completer):
    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        begun = document.get_word_before_cursor(WORD=True)
        for word in manual.next_words(_words(document.text_before_cursor.removesuffix(begun))):
            if word.lower().startswith(begun.lower()):
                yield Completion(word.lower() if begun.islower() else word, -len(begun))


class _DiscreetHistory(FileHistory):
    def store_string(self, string: str) -> None:
        if not manual.may_hold_a_password(string):
            super().store_string(string)


def interact(session: Session, output: Output) -> None:
    def hint() -> list[tuple[str, str]]:
        line = prompt.default_buffer.text
        left = "" if prompt.app.is_done else manual.hint(_words(line))
        return [("ansibrightblack", left if line.endswith(" ") or not left else f" {left}")]

    prompt = PromptSession[str](
        history=_history(),
        completer=_Commands(),
        complete_while_typing=False,
        input_processors=[AfterInput(hint)],  # type: ignore[arg-type]
    )
    session.on_note = print
    _ = session.wire
    while True:
        try:
            line = prompt.prompt(f"{session.title}> ")
            if line.strip().lower() in ("quit", "exit"):
                return
            _run(session, output, line)
        except EOFError:
            return
        except KeyboardInterrupt:
            print()
            with contextlib.suppress(OSError):
                _ = session.wire
        except OSError as error:
            output.complain(str(error))


def _run(session: Session, output: Output, line: str) -> None:
    match split_words(raw(line)):
        case None:
            output.complain("The quotes do not match.")
        case [word, *topic] if word.lower() in (b"help", b"?"):
            print(manual.explain([text(each) for each in topic]))
        case [word] if word.lower() == b"clear":
            clear()
        case [_, *_] as request:
            output.run(session, request)


def _words(line: str) -> list[str]:
    return [text(word) for word in split_words(raw(line)) or ()]


def _history() -> History:
    path = Path(os.environ.get("RUSSET_HISTFILE") or "~/.russet_history").expanduser()
    try:
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError:
        return InMemoryHistory()
    return _DiscreetHistory(path)
