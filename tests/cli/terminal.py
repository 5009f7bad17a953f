"""A program in a real terminal: a tmux server of the test's own."""

import os
import shlex
import subprocess
import sys
import tempfile

from tests.support.servers import system_program
from tests.support.waiting import eventually

RUSSET = [sys.executable, "-m", "russet.cli.main"]


class Terminal:
    def __init__(self, *arguments, width=140, height=40, **environment):
        self._backend = tempfile.TemporaryDirectory()
        self._tmux = [
            system_program("tmux"),
            "-u",
            "-f",
            os.devnull,
            "-S",
            f"{self._backend.name}/s",
        ]
        size = {"COLUMNS": str(width), "LINES": str(height)}
        self._environment = os.environ | {"HOME": self._backend.name, **size, **environment}
        command = f"{shlex.join([*RUSSET, *map(str, arguments)])}; echo status $?; cat"
        self.tmux("new-session", "-d", "-x", str(width), "-y", str(height), command)

    def tmux(self, *words):
        return subprocess.check_output([*self._tmux, *words], env=self._environment).decode()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, *texts):
        """Wait until they are all on the screen, and give it."""

        def screen_with_all():
            screen = self.screen()
            return all(text in screen for text in texts) and screen

        try:
            return eventually(screen_with_all, 60)
        except AssertionError:
            raise AssertionError(f"{texts} never showed in:\n{self.screen()}") from None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.tmux("kill-server")
        self._backend.cleanup()
