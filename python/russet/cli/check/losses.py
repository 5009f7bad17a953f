"""What the removed part of a log held. It cannot be parsed, so commands are found by their look."""

import mmap
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from russet.assembly.standard import standard_catalog
from russet.cli.display import as_count, as_name
from russet.kernel.command_set import declared_commands
from russet.kernel.directory import Entry

_COMMAND = re.compile(rb"\*\d+\r\n\$\d+\r\n([A-Za-z._-]+)\r\n(?:\$(\d{1,9})\r\n)?")
_NO_WRITES = frozenset({"select", "multi", "exec"})
_MOST_SHOWN = 10


def describe_losses(files: Sequence[Entry]) -> Iterator[str]:
    commands, keys = Counter[str](), dict[bytes, None]()
    for file in files:
        for name, key in _writes(file):
            commands[name] += 1
            if key is not None:
                keys[key] = None
    if not commands:
        yield "No write can be made out in what was removed."
        return
    names = [f"{count:,} {name.upper()}" for name, count in commands.most_common(_MOST_SHOWN)]
    yield f"Lost: about {as_count(commands.total(), 'write')} ({_some(names, len(commands))})"
    if keys:
        shown = [as_name(key) for key, _ in zip(keys, range(_MOST_SHOWN), strict=False)]
        yield f"They were to {as_count(len(keys), 'key')}: {_some(shown, len(keys))}"


def _writes(path: Entry) -> Iterator[tuple[str, bytes | None]]:
    """Each with its first key, if that is its first argument."""
    commands = declared_commands(standard_catalog(), False).commands
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        offset = 0
        while found := _COMMAND.search(content, offset):
            offset, command = found.end(), commands.get(found[1].lower())
            if command and command.name not in _NO_WRITES:
                run = command.key_specs[0].fixed_run if command.key_specs else None
                end = offset + int(found[2] or 0)
                has_key = run and run[0] == 1 and found[2] and content[end : end + 2] == b"\r\n"
                yield command.name, content[offset:end] if has_key else None


def _some(shown: list[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown):,} more" if total > len(shown) else "")
