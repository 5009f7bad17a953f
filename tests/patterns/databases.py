"""MariaDB and MySQL servers of the tests' own, on loopback."""

import contextlib
import getpass
import subprocess
import tempfile
from pathlib import Path

import pymysql

from tests.support.left_out import missing
from tests.support.servers import PEERS, free_port, system_program
from tests.support.waiting import eventually


class Database:
    """`kind` is mariadb or mysql. Root comes in by a Unix socket, and other users by TCP."""

    def __init__(self, kind, directory):
        self.kind, self.port, self._log = kind, free_port(), directory / "errors.log"
        self.connection = {"unix_socket": str(directory / "sock"), "user": "root"}
        self.connection["ssl_disabled"] = True  # Loading certificates takes 30 ms a connection.
        self._options = [
            "--no-defaults",
            f"--datadir={directory / 'data'}",
            f"--tmpdir={directory}",
            f"--user={getpass.getuser()}",
            "--performance-schema=OFF",
            "--innodb-flush-log-at-trx-commit=2",
            "--innodb-flush-method=nosync",
            "--innodb-doublewrite=0",
            "--sync-binlog=0",
        ]
        if kind == "mariadb":
            self._program = system_program("mariadbd", "mariadb-server")
            self._options += ["--innodb-log-file-size=4M", "--debug-no-sync"]
            installer = system_program("mariadb-install-db", "mariadb-server")
            install = [installer, *self._options, "--auth-root-authentication-method=normal"]
            install += ["--skip-test-db"]
            self._options += ["--binlog-format=ROW", "--character-set-server=utf8mb4"]
        else:
            self._program = PEERS / "mysql/bin/mysqld"
            if not self._program.exists():
                missing("mysqld", "make .peers/mysql")
            self._options += ["--innodb-redo-log-capacity=8M", "--mysqlx=OFF"]
            install = [self._program, *self._options, "--initialize-insecure"]
        done = subprocess.run(install, capture_output=True, text=True, timeout=150)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self, *flags):
        self._process = subprocess.Popen(
            [
                self._program,
                *self._options,
                "--bind-address=127.0.0.1",
                f"--port={self.port}",
                f"--socket={self.connection['unix_socket']}",
                f"--log-error={self._log}",
                "--server-id=1",
                "--log-bin=binlog",
                "--binlog-row-metadata=FULL",
                *flags,
            ],
            stderr=subprocess.DEVNULL,
        )
        eventually(self._answers, 120)

    def restart(self, *flags):
        """MySQL is killed, since it takes up to ten seconds to shut down."""
        if self.kind == "mariadb":
            self._process.terminate()
            self._process.wait(60)
        else:
            self.kill()
        self.start(*flags)

    def kill(self):
        self._process.kill()
        self._process.wait(60)

    def __call__(self, *statements, **settings):
        """Run statements in one session, and give the last one's rows."""
        with (
            pymysql.connect(**self.connection, **settings, autocommit=True) as db,
            db.cursor() as cursor,
        ):
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()

    def replicate(self, source, account):
        """Apply what `source` does from now on."""
        file, offset, *_ = source("SHOW BINARY LOGS")[-1]
        options = (
            f"SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {source.port}, "
            f"SOURCE_USER = '{account['user']}', SOURCE_PASSWORD = '{account['password']}', "
            f"SOURCE_LOG_FILE = '{file}', SOURCE_LOG_POS = {offset}"
        )
        if self.kind == "mariadb":
            self(f"CHANGE MASTER TO {options.replace('SOURCE', 'MASTER')}")
        else:
            self(f"CHANGE REPLICATION SOURCE TO {options}, GET_SOURCE_PUBLIC_KEY = 1")
        self("START REPLICA")

    def end_xa(self, verb, xid):
        """Another session may, once the server has seen the one that prepared it leave."""

        def ended():
            with contextlib.suppress(pymysql.OperationalError):
                return self(f"XA {verb} {xid}", "SELECT 1")

        eventually(ended)

    def _answers(self):
        assert self._process.poll() is None, self._log.read_text()
        try:
            return self("SELECT 1")
        except pymysql.OperationalError:
            return False


@contextlib.contextmanager
def running_database(kind, *flags):
    with tempfile.TemporaryDirectory() as directory:  # A socket's path must be short.
        server = Database(kind, Path(directory))
        try:
            server.start(*flags)
            yield server
        finally:
            server.kill()
