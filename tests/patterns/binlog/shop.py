"""A database with a table of users, and an application that caches them."""

import pytest

from russet.patterns import Cache, Invalidator
from russet.patterns.mysql import BinlogInvalidator

IDS, EMAILS = {1, 2, 3}, {"email:ann@a", "email:bob@b", "email:zoë@c"}
ANN, BOB, ZOE = {1, "email:ann@a"}, {2, "email:bob@b"}, {3, "email:zoë@c"}
EVERYTHING = IDS | EMAILS

on_mariadb = pytest.mark.parametrize("sql", ["mariadb"], indirect=True)
on_mysql = pytest.mark.parametrize("sql", ["mysql"], indirect=True)


def on_each(both=(), mariadb=(), mysql=()):
    """Gives a test each `script` on the servers that can run it."""
    cases = [("mariadb", script) for script in (*both, *mariadb)]
    cases += [("mysql", script) for script in (*both, *mysql)]
    return pytest.mark.parametrize(("sql", "script"), cases, indirect=["sql"])


def user_id(row):
    return row["id"]


def email_key(row):
    return f"email:{row['email']}"


class Shop:
    """Users are in a `Cache` by their IDs, and in keys of their own by their addresses."""

    def __init__(self, sql, name, client):
        self.sql, self.name, self.client = sql, name, client
        self.database, self.table = f"shop_{name}", f"shop_{name}.users"
        self.cache, self.handled = Cache(client, name), []
        sql(f"CREATE DATABASE {self.database}")
        self(
            "CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(50), bio TEXT, team INT);"
            "INSERT INTO users VALUES (1, 'ann@a', REPEAT('x', 500), 1), (2, 'bob@b', '', 2)"
        )

    def __call__(self, script, **settings):
        """Run statements in one session. `$db` is the database's name."""
        statements = script.replace("$db", self.database).split(";")
        return self.sql(f"USE {self.database}", *statements, **settings)

    def follower(self, keys=None, connection=None, delay=600, **options):
        return BinlogInvalidator(
            Invalidator(self.client, self.name, delay=delay),
            connection or self.sql.connection,
            {self.table: keys or [(self.cache, user_id), email_key]},
            **{"server_id": 7, "on_unmapped": self.forget_emails} | options,
        )

    def follow(self, *arguments, **options):
        """A follower that has saved its first position. All is cached after that."""
        follower = self.follower(*arguments, **options)
        follower.run_pending()
        self.fill()
        return follower

    def account(self, *grants):
        """The settings of a user who may read the log, and has these privileges besides."""
        user = f"`{self.name}`@localhost"
        grants = ["REPLICATION SLAVE, REPLICATION CLIENT ON *.*", *grants]
        self(f"CREATE USER {user} IDENTIFIED BY 'secret'")
        self(";".join(f"GRANT {grant} TO {user}" for grant in grants))
        address = {"host": "127.0.0.1", "port": self.sql.port, "ssl_disabled": True}
        return address | {"user": self.name, "password": "secret"}

    def forget_emails(self, table):
        self.handled.append(table)
        self.client.delete(*EMAILS)

    def fill(self):
        for id in IDS:
            self.cache.get(id, lambda: "cached")
        for key in EMAILS:
            self.client.set(key, "cached")

    def forgotten(self):
        """The IDs and keys that are not cached. Looking caches nothing."""
        ids = {id for id in IDS if not self._is_cached(id)}
        return ids | {key for key in EMAILS if not self.client.exists(key)}

    def _is_cached(self, id):
        try:
            return self.cache.get(id, lambda: {}[id]) == "cached"
        except KeyError:
            return False
