"""What an operator can set. Each option is a field, named as in sentinel.conf with `_` for `-`."""

from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, TypeVar

from russet.declare.setting_types import Boolean, Integer, SettingType, Text

T = TypeVar("T")

_POSITIVE, _TEXT, _SWITCH = Integer(1), Text(), Boolean()


def _option(kind: SettingType[T], default: T) -> T:
    return field(default=default, metadata={"kind": kind})


@dataclass
class Options:
    given: frozenset[str] = field(default=frozenset(), kw_only=True)
    """The names of those that have been set."""

    @classmethod
    @cache
    def kinds(cls) -> dict[str, SettingType[Any]]:
        return {f.name.replace("_", "-"): f.metadata["kind"] for f in fields(cls) if f.metadata}

    def get(self, name: str) -> str:
        return self.kinds()[name].render(getattr(self, name.replace("-", "_")))

    def set(self, name: str, word: str) -> None:
        """Raises `ValueError` for a bad value."""
        setattr(self, name.replace("-", "_"), self.kinds()[name].parse(word))
        self.given |= {name}


@dataclass
class SentinelOptions(Options):
    deny_scripts_reconfig: bool = _option(_SWITCH, True)
    resolve_hostnames: bool = _option(_SWITCH, False)
    announce_hostnames: bool = _option(_SWITCH, False)
    announce_ip: str = _option(_TEXT, "")
    announce_port: int = _option(Integer(0, 65535), 0)
    sentinel_user: str = _option(_TEXT, "")
    sentinel_pass: str = _option(_TEXT, "")


@dataclass
class GroupOptions(Options):
    """Those of one master and its replicas."""

    quorum: int = _option(_POSITIVE, 1)
    down_after_milliseconds: int = _option(_POSITIVE, 30_000)
    failover_timeout: int = _option(_POSITIVE, 180_000)
    parallel_syncs: int = _option(_POSITIVE, 1)
    notification_script: str = _option(_TEXT, "")
    client_reconfig_script: str = _option(_TEXT, "")
    auth_user: str = _option(_TEXT, "")
    auth_pass: str = _option(_TEXT, "")
    master_reboot_down_after_period: int = _option(Integer(0), 0)
    renamed: dict[str, str] = field(default_factory=dict)
    """What the servers call a command, by its usual name in capitals."""

    def rename(self, command: str, name: str) -> None:
        if command.upper() == name.upper():
            self.renamed.pop(command.upper(), None)
        else:
            self.renamed[command.upper()] = name


SCRIPT_OPTIONS = ("notification-script", "client-reconfig-script")


@dataclass
class Timing(Options):
    """Milliseconds, which SENTINEL DEBUG shows and changes."""

    info_period: int = _option(_POSITIVE, 10_000)
    ping_period: int = _option(_POSITIVE, 1000)
    ask_period: int = _option(_POSITIVE, 1000)
    publish_period: int = _option(_POSITIVE, 2000)
    default_down_after: int = _option(_POSITIVE, GroupOptions.down_after_milliseconds)
    default_failover_timeout: int = _option(_POSITIVE, GroupOptions.failover_timeout)
    tilt_trigger: int = _option(_POSITIVE, 2000)
    tilt_period: int = _option(_POSITIVE, 30_000)
    slave_reconf_timeout: int = _option(_POSITIVE, 10_000)
    min_link_reconnect_period: int = _option(_POSITIVE, 15_000)
    election_timeout: int = _option(_POSITIVE, 10_000)
    script_max_runtime: int = _option(_POSITIVE, 60_000)
    script_retry_delay: int = _option(_POSITIVE, 30_000)
