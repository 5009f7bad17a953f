"""A follower for another process, which dies part of the way."""

from russet.patterns import Invalidator
from russet.patterns.mysql import BinlogInvalidator
from tests.patterns.binlog.shop import email_key
from tests.patterns.workers import die


def die_invalidating(target, name, connection, table):
    invalidator = Invalidator(target.connect(), name)
    invalidator.invalidate = lambda *keys: die()
    BinlogInvalidator(invalidator, connection, {table: email_key}, server_id=7).run_pending()


def die_sweeping(target, name, connection, table):
    BinlogInvalidator(
        Invalidator(target.connect(), name),
        connection,
        {table: email_key},
        server_id=7,
        on_unmapped=lambda table: die(),
    ).run_pending()
