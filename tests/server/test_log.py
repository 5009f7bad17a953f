import logging
import syslog

import pytest

from russet.assembly.standard import standard_catalog
from russet.server.log import LineFormat, start_logging


@pytest.fixture
def start(monkeypatch, tmp_path):
    root = logging.RootLogger(logging.WARNING)
    monkeypatch.setattr(logging, "root", root)
    monkeypatch.setattr(logging, "raiseExceptions", True)

    def start(settings):
        given = {"dir": str(tmp_path), "logfile": "log", **settings}
        root.handlers.clear()  # Those of pytest, whose workers cannot report a lone surrogate.
        start_logging(standard_catalog().parse(given), LineFormat())
        return root

    yield start
    for handler in root.handlers:
        handler.close()


def test_a_message_is_always_one_printable_line(start, tmp_path):
    start({}).warning("a\r\nb\x1b[2J\udcff é")
    assert (tmp_path / "log").read_text("utf-8").endswith(" # a\\r\\nb\\x1b[2J\\udcff é\n")


def test_a_log_that_was_rotated_is_made_again(start, tmp_path):
    log = start({"loglevel": "warning"})
    (tmp_path / "log").rename(tmp_path / "log.1")
    log.info("quiet")
    log.warning("loud")
    assert [line.split()[-1] for line in (tmp_path / "log").read_text().splitlines()] == ["loud"]


def test_syslog_gets_messages_too(start, monkeypatch):
    calls = []
    for name in ("openlog", "syslog"):
        monkeypatch.setattr(syslog, name, lambda *arguments: calls.append(arguments))
    start({"syslog-enabled": "yes", "syslog-facility": "local3"}).info("hello")
    assert calls == [("redis", syslog.LOG_PID, syslog.LOG_LOCAL3), (syslog.LOG_NOTICE, "hello")]
