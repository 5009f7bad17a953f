"""The features of every russet engine."""

from functools import cache

from russet.assembly.index import INDEX
from russet.declare.catalog import Catalog
from russet.declare.feature import CommandRow, Feature, Module

PACKAGES = {
    "kernel": ["keyspace_settings"],
    "features.acl": ["access"],
    "features.admin": ["guards"],
    "features.blocking": [],
    "features.clients": ["limits"],
    "features.hotkeys": [],
    "features.info": [],
    "features.keys": [],
    "features.latency": [],
    "features.memory": ["limit"],
    "features.monitoring": ["slowlog"],
    "features.network": [],
    "features.pubsub": [],
    "features.scripting": [],
    "features.tracking": [],
    "features.transactions": [],
    "types.string": [],
    "types.list": [],
    "types.hash": [],
    "types.set": [],
    "types.zset": [],
    "types.stream": [],
    "types.array": [],
    "types.bitmap": [],
    "types.hyperloglog": [],
    "types.geo": [],
    "types.bloom": [],
    "types.cuckoo": [],
    "types.cms": [],
    "types.topk": [],
    "types.tdigest": [],
    "types.timeseries": [],
    "types.json": [],
    "persistence": [],
    "configuration": [],
    "replication": [],
    "cluster": [],
    "sentinel": [],
    "server": [],
    "store": [],
}
"""Each feature's package, with its `always` modules. They start in this order."""


@cache
def standard_catalog() -> Catalog:
    return Catalog(map(_feature, PACKAGES))


def server_catalog() -> Catalog:
    """Without the commands by which a store's processes talk to each other."""
    return Catalog(each for each in standard_catalog().features if each.package != "russet.store")


def _feature(package: str) -> Feature:
    prefix = f"russet.{package}."
    modules = (_module(prefix + name, **found) for name, found in INDEX.get(package, {}).items())
    return Feature(prefix[:-1], tuple(modules), tuple(prefix + name for name in PACKAGES[package]))


def _module(
    name: str, commands: str = "", settings: str = "", directives: str = "", adds_to: str = ""
) -> Module:
    rows = (word.split("/") for word in commands.split())
    points = (word.partition("?") for word in adds_to.split())
    return Module(
        name,
        tuple(CommandRow(row[0], int(row[1]), int(row[2], 16), len(row) == 3) for row in rows),
        tuple(settings.split()),
        tuple(directives.split()),
        tuple((point, when.replace(",", " ")) for point, _, when in points),
    )
