"""A MariaDB server of the tests' own, reached through a Unix socket."""

import contextlib
import getpass
import subprocess
import tempfile
from pathlib import Path

import pymysql

from tests.support.servers import system_program
from tests.support.waiting import eventually


class MariaDB:
    def __init__(self, directory):
        self.program = system_program("mariadbd", "mariadb-server")
        self.directory = directory
        self.connection = {"unix_socket": str(directory / "sock"), "user": "root"}

    def start(self):
        options = {
            "datadir": self.directory,
            "tmpdir": self.directory,
            "socket": self.connection["unix_socket"],
            "log-error": self.directory / "errors.log",
            "user": getpass.getuser(),
            "server-id": 1,
            "log-bin": "binlog",
            "binlog-format": "ROW",
            "binlog-row-metadata": "FULL",
            "character-set-server": "utf8mb4",
            "innodb-log-file-size": "4M",
            "innodb-flush-log-at-trx-commit": 0,
        }
        # Without grant tables it starts in an empty directory, and needs no slow installation.
        flags = ["--no-defaults", "--skip-networking", "--skip-grant-tables"]
        flags += [f"--{name}={value}" for name, value in options.items()]
        self.process = subprocess.Popen([self.program, *flags], stderr=subprocess.DEVNULL)
        eventually(self._answers, 120)

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def __call__(self, *statements):
        """Run statements in one session, and give the last one's rows."""
        with pymysql.connect(**self.connection, autocommit=True) as db, db.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()

    def _answers(self):
        assert self.process.poll() is None, (self.directory / "errors.log").read_text()
        try:
            return self("SELECT 1")
        except pymysql.OperationalError:
            return False


@contextlib.contextmanager
def running_mariadb():
    with tempfile.TemporaryDirectory() as directory:  # A socket's path must be short.
        server = MariaDB(Path(directory))
        try:
            server.start()
            yield server
        finally:
            server.stop()
