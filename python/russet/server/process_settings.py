"""Settings of the `russet-server` process. A program that embeds a store keeps these to itself."""

from russet.declare.setting_types import Boolean, Choice, Integer, Text, Words
from russet.declare.settings import Setting

_SHUTDOWN_WORD = Choice("default", "save", "nosave", "now", "force")
_FACILITIES = Choice("user", *(f"local{number}" for number in range(8)))


class _ShutdownWords(Words):
    def parse(self, text: str) -> tuple[str, ...]:
        given = {_SHUTDOWN_WORD.parse(word) for word in text.split() or [""]}
        if {"save", "nosave"} <= given:
            raise ValueError("shutdown options SAVE and NOSAVE can't be used simultaneously")
        return tuple(word for word in _SHUTDOWN_WORD.choices[1:] if word in given) or ("default",)


class _Scores(Words):
    def parse(self, text: str) -> tuple[str, ...]:
        if len(words := text.split()) != 3:
            raise ValueError("wrong number of arguments")
        try:
            return tuple(str(Integer(-2000, 2000).parse(word)) for word in words)
        except ValueError:
            raise ValueError(
                "Invalid oom-score-adj-values, elements must be between -2000 and 2000."
            ) from None


DAEMONIZE = Setting("daemonize", Boolean(), False, "Run in the background.", immutable=True)
SUPERVISED = Setting(
    "supervised",
    Choice("upstart", "systemd", "auto", "no"),
    "no",
    "Which service manager is told that the server is ready.",
    immutable=True,
)
PIDFILE = Setting("pidfile", Text(), "", "The file that holds the process ID.", immutable=True)
LOGFILE = Setting("logfile", Text(), "", "The log; standard output if empty.", immutable=True)
LOGLEVEL = Setting(
    "loglevel",
    Choice("debug", "verbose", "notice", "warning", "nothing"),
    "notice",
    "The least that is logged.",
)
SYSLOG_ENABLED = Setting("syslog-enabled", Boolean(), False, "Log to syslog too.", immutable=True)
SYSLOG_IDENT = Setting("syslog-ident", Text(), "redis", "The name in syslog.", immutable=True)
SYSLOG_FACILITY = Setting(
    "syslog-facility", _FACILITIES, "local0", "The facility in syslog.", immutable=True
)
OOM_SCORE_MODE = Setting(
    "oom-score-adj",
    Choice("no", "yes", "relative", "absolute"),
    "no",
    "Whether Linux's OOM score is moved by `oom-score-adj-values`, or with `absolute`, set to it.",
)
OOM_SCORES = Setting(
    "oom-score-adj-values",
    _Scores(),
    ("0", "200", "800"),
    "For a master, a replica, and a forked child, which russet never has.",
)
SHUTDOWN_ON_SIGINT = Setting(
    "shutdown-on-sigint", _ShutdownWords(), ("default",), "SHUTDOWN's words, for SIGINT."
)
SHUTDOWN_ON_SIGTERM = Setting(
    "shutdown-on-sigterm", _ShutdownWords(), ("default",), "SHUTDOWN's words, for SIGTERM."
)
