"""A store's keyword arguments, which are redis.conf's settings."""

import os
from collections.abc import Mapping
from typing import Any

from russet.assembly.standard import standard_catalog
from russet.declare.settings import ConfigError, Setting

Texts = dict[str, str]
"""Settings by their names, as CONFIG GET shows them."""


def read_keywords(keywords: Mapping[str, object]) -> Texts:
    """From such as `maxmemory_policy="allkeys-lru", appendonly=True, port=6379`."""
    texts = {}
    for keyword, value in keywords.items():
        setting = standard_catalog().setting(keyword.lower().replace("_", "-"))
        if setting.name == "dir":
            raise ConfigError("dir: give the directory as the first argument")
        if setting.server_only:
            raise ConfigError(f"{setting.name}: this is for russet-server, not for a store")
        texts[setting.name] = setting.type.render(setting.parse(_as_text(value)))
    return texts


def can_change(setting: Setting[Any]) -> bool:
    return not (setting.immutable or setting.protected)


def compare(wanted: Texts, opened: Texts, current: Texts) -> tuple[Texts, list[str]]:
    """Give the wanted settings that an open store must change, and explain those that it cannot."""
    changes, conflicts = {}, []
    for name, text in wanted.items():
        setting = standard_catalog().setting(name)
        first = opened.get(name, setting.type.render(setting.default))
        if text == (actual := current.get(name, first)):
            continue
        if can_change(setting):
            changes[name] = text
        elif text != first:
            conflicts.append(name if setting.secret else f"{name} is {actual!r}, not {text!r}")
    return changes, conflicts


def _as_text(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case list() | tuple():
            return " ".join(map(_as_text, value))
        case bytes() | os.PathLike():
            return os.fsdecode(value)
    return str(value)
