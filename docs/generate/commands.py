"""docs/commands.md."""

from collections import defaultdict
from collections.abc import Iterator

from docs.generate.markdown import code, table
from russet.assembly.standard import standard_catalog
from russet.declare.command import Command

TITLES = {
    "string": "Strings",
    "list": "Lists",
    "hash": "Hashes",
    "set": "Sets",
    "sorted-set": "Sorted sets",
    "stream": "Streams",
    "array": "Arrays",
    "bitmap": "Bitmaps",
    "hyperloglog": "HyperLogLogs",
    "geo": "Places",
    "json": "JSON",
    "bf": "Bloom filters",
    "cf": "Cuckoo filters",
    "cms": "Count-min sketches",
    "topk": "Top-k lists",
    "tdigest": "T-digests",
    "timeseries": "Time series",
    "generic": "Keys",
    "transactions": "Transactions",
    "scripting": "Scripts and functions",
    "pubsub": "Messages",
    "connection": "Connections",
    "server": "Server",
    "cluster": "Cluster",
    "sentinel": "Sentinel",
}
INTRODUCTION = """\
russet has {commands} commands and {subcommands} subcommands.
They behave as in Redis 8.8, apart from the [known differences](compatibility.md#known-differences).

`[…]` is optional, `<…>` groups, and `|` separates choices. A command with subcommands also has
`HELP`, and so does `DEBUG`. `SENTINEL` exists only under `--sentinel`."""


def page() -> Iterator[str]:
    listed = [
        c for c in standard_catalog().by_number if not (c.subcommands or c.name.endswith("|help"))
    ]
    groups: dict[str, list[Command]] = defaultdict(list)
    for command in sorted(listed, key=lambda command: command.name):
        groups[TITLES[command.group]].append(command)

    yield "# Commands"
    yield INTRODUCTION.format(
        commands=sum("|" not in command.name for command in standard_catalog().by_number),
        subcommands=sum("|" in command.name for command in listed),
    )
    yield " ·\n".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in TITLES.values())
    for title in TITLES.values():
        yield f"## {title}"
        yield table(["Command", "What it does", "ACL categories"], map(_row, groups[title]))


def _row(command: Command) -> list[str]:
    usage = f"{command.name.replace('|', ' ').upper()} {command.syntax}".rstrip()
    return [code(usage), command.summary, ", ".join(command.categories)]
