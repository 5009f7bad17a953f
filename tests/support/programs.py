"""Small Python programs in processes of their own, which talk to a test line by line."""

import subprocess
import sys
import textwrap


class Program(subprocess.Popen):
    """`os`, `sys` and `russet` are imported for it, and its output is not buffered."""

    def __init__(self, source, *arguments, **popen):
        code = "import os, sys, russet\n" + textwrap.dedent(source)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        super().__init__(
            [sys.executable, "-uc", code, *map(str, arguments)], text=True, **pipes, **popen
        )

    def line(self):
        line = self.stdout.readline()
        assert line, self.stderr.read()
        return line.strip()

    def tell(self, line=""):
        print(line, file=self.stdin, flush=True)

    def finish(self):
        """Close its input, see it end well and in silence, and give the rest of its words."""
        self.stdin.close()
        output, errors = self.stdout.read(), self.stderr.read()
        assert (self.wait(60), errors) == (0, "")
        return output.split()

    def crash(self):
        self.kill()
        self.wait(60)

    def __exit__(self, *exception):
        self.kill()
        super().__exit__(*exception)
