"""The server's log, in Redis's line format so that existing tools read it."""

import logging
import sys
import syslog
import time
from collections.abc import Callable

from russet.configuration.reading import located
from russet.declare.settings import ConfigError, Settings
from russet.server import process_settings as process

_LEVELS = {
    "debug": logging.DEBUG,
    "verbose": logging.DEBUG,
    "notice": logging.INFO,
    "warning": logging.WARNING,
    "nothing": logging.CRITICAL + 1,
}


def printable(message: str) -> str:
    """Clients' text can then neither add a line nor steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)


class LineFormat(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self.role: Callable[[], str] = lambda: "M"

    def format(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%d %b %Y %H:%M:%S", time.localtime(record.created))
        mark = {logging.DEBUG: "-", logging.INFO: "*"}.get(record.levelno, "#")
        start = f"{record.process}:{self.role()} {moment}.{int(record.msecs):03} {mark} "
        lines = [record.getMessage()]
        if record.exc_info:
            lines += [f"  {line}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(start + printable(line) for line in lines)


class _Syslog(logging.Handler):
    def __init__(self, ident: str, facility: str) -> None:
        super().__init__()
        syslog.openlog(ident, syslog.LOG_PID, getattr(syslog, f"LOG_{facility.upper()}"))

    def emit(self, record: logging.LogRecord) -> None:
        priorities = {logging.DEBUG: syslog.LOG_INFO, logging.INFO: syslog.LOG_NOTICE}
        priority = priorities.get(record.levelno, syslog.LOG_WARNING)
        syslog.syslog(priority, printable(record.getMessage()))


def start_logging(settings: Settings, line_format: LineFormat) -> None:
    handler: logging.Handler = logging.StreamHandler(sys.stdout)
    if path := located(settings, process.LOGFILE):
        from logging.handlers import WatchedFileHandler

        try:
            # It opens the path again after logrotate has moved the file.
            handler = WatchedFileHandler(path, encoding="utf-8")
        except OSError as error:
            raise ConfigError(f"cannot open the log file {path}: {error.strerror}") from None
    handler.setFormatter(line_format)
    logging.raiseExceptions = False  # A full disk is no reason for a traceback at each line.
    logging.root.addHandler(handler)
    if settings[process.SYSLOG_ENABLED]:
        ident, facility = settings[process.SYSLOG_IDENT], settings[process.SYSLOG_FACILITY]
        logging.root.addHandler(_Syslog(ident, facility))

    def follow_level() -> None:
        logging.root.setLevel(_LEVELS[settings[process.LOGLEVEL]])

    follow_level()
    settings.watch(follow_level, process.LOGLEVEL)
