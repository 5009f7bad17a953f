"""Settings of the `russet-server` process. A program that embeds a store keeps these to itself."""

from typing import Any, TypeVar

from russet.declare.setting_types import Boolean, Choice, Integer, SettingType, Text, Words
from russet.declare.settings import Setting

T = TypeVar("T")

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


def _setting(name: str, kind: SettingType[T], default: T, summary: str, **more: Any) -> Setting[T]:
    return Setting(name, kind, default, summary, server_only=True, **more)


DAEMONIZE = _setting("daemonize", Boolean(), False, "Run in the background.", immutable=True)
SUPERVISED = _setting(
    "supervised",
    Choice("upstart", "systemd", "auto", "no"),
    "no",
    "Which service manager is told that the server is ready.",
    immutable=True,
)
PIDFILE = _setting("pidfile", Text(), "", "The file that holds the process ID.", immutable=True)
LOGFILE = _setting("logfile", Text(), "", "The log; standard output if empty.", immutable=True)
LOGLEVEL = _setting(
    "loglevel",
    Choice("debug", "verbose", "notice", "warning", "nothing"),
    "notice",
    "The least that is logged.",
)
SYSLOG_ENABLED = _setting("syslog-enabled", Boolean(), False, "Log to syslog too.", immutable=True)
SYSLOG_IDENT = _setting("syslog-ident", Text(), "redis", "The name in syslog.", immutable=True)
SYSLOG_FACILITY = _setting(
    "syslog-facility", _FACILITIES, "local0", "The facility in syslog.", immutable=True
)
OOM_SCORE_MODE = _setting(
    "oom-score-adj",
    Choice("no", "yes", "relative", "absolute"),
    "no",
    "Whether Linux's OOM score is moved by `oom-score-adj-values`, or with `absolute`, set to it.",
)
OOM_SCORES = _setting(
    "oom-score-adj-values",
    _Scores(),
    ("0", "200", "800"),
    "For a master, a replica, and a forked child, which russet never has.",
)
SHUTDOWN_ON_SIGINT = _setting(
    "shutdown-on-sigint", _ShutdownWords(), ("default",), "SHUTDOWN's words, for SIGINT."
)
SHUTDOWN_ON_SIGTERM = _setting(
    "shutdown-on-sigterm", _ShutdownWords(), ("default",), "SHUTDOWN's words, for SIGTERM."
)
