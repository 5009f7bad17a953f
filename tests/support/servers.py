"""Servers in processes of their own: russet, and the peers that `make peers` installs."""

import os
import random
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from tests.support.left_out import missing
from tests.support.waiting import eventually
from tests.support.wire import Error, SocketClient

PEERS = Path(__file__).parents[2] / ".peers"


def peer_program(name):
    """The path of a program such as `redis-cli` or `valkey-server`."""
    path = PEERS / name.partition("-")[0] / "bin" / name
    if not path.exists():
        missing(name, "make peers")
    return str(path)


def system_program(name, package=None):
    """The path of a program that Debian packages."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or missing(name, f"apt-get install {package or name}")


def server_command(kind):
    if kind == "russet":
        return [sys.executable, "-m", "russet.cli.server"]
    return [peer_program(f"{kind}-server")]


def free_port():
    """A free port whose cluster bus port is free too. Neither is one that the kernel hands out."""
    for port in random.SystemRandom().sample(range(11000, 21000), 100):
        try:
            with (
                socket.create_server(("127.0.0.1", port)),
                socket.create_server(("127.0.0.1", port + 10000)),
            ):
                return port
        except OSError:
            continue
    raise OSError("no free port")


class ServerProcess:
    """`kind` is russet, redis or valkey. Keywords are settings, with `_` for `-`."""

    def __init__(self, kind, directory, *arguments, **settings):
        self.kind, self.directory = kind, Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.port = settings.pop("port", None) or free_port()
        self.log_path = self.directory.with_name(f"{self.directory.name}-{self.port}.log")
        self.program, self.arguments = server_command(kind), arguments
        self.settings = {"save": "", "enable_debug_command": "yes", **settings}
        self.process = None

    def command_line(self):
        settings = {"port": self.port, "bind": "127.0.0.1", "dir": self.directory, **self.settings}
        words = [*self.program, *self.arguments]
        for name, value in settings.items():
            if value is not None:
                words += [
                    f"--{name.replace('_', '-')}",
                    *(value if isinstance(value, tuple) else [value]),
                ]
        return [str(word) for word in words]

    def launch(self, **popen):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command_line(), stdout=log, stderr=log, cwd=self.directory, **popen
            )
        return self

    def start(self, **popen):
        self.launch(**popen)
        eventually(self._answers, 60)
        return self

    def client(self):
        return SocketClient(self.port)

    def log(self):
        return self.log_path.read_text(errors="replace")

    def stop(self):
        """End it with SIGTERM, and give its status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait(60)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *exception):
        self.kill()

    def _answers(self):
        assert self.process.poll() is None, f"{self.kind} ended at its start:\n{self.log()}"
        try:
            with self.client() as client:
                reply = client("PING")
        except OSError:
            return False
        return not (isinstance(reply, Error) and reply.text.startswith("LOADING"))
