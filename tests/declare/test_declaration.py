"""Each declaration says what Redis's COMMAND INFO says."""

import pytest

from russet.assembly.standard import standard_catalog
from russet.declare.flags import Flag
from russet.declare.keys import Counted
from russet.kernel.command_set import declared_commands

UNLISTED = (
    Flag.ANY | Flag.COMPOUND | Flag.KEYED | Flag.MAY_REPLICATE | Flag.SENTINEL | Flag.PROTECTED
) | (Flag.TOUCHES_ARBITRARY_KEYS | Flag.NEVER_QUEUED)
NOT_IN_REDIS = ("delifeq", "client|resume", "client|end-session", "client|spoil-watch")
NOT_IN_REDIS += ("client|admit", "client|upload", "client|restore")
NOT_IN_REDIS += ("client|configure", "client|serve", "client|resubscribe")
CATALOG = declared_commands(standard_catalog(), False)
COMMANDS = [c for top in CATALOG.commands.values() for c in (top, *CATALOG.subcommands(top))]


def fields(items):
    return dict(zip(items[::2], items[1::2], strict=True))


def their_spec(spec):
    spec = fields(spec)
    begin, find = (
        list(fields(fields(spec[part])[b"spec"]).values())
        for part in (b"begin_search", b"find_keys")
    )
    return set(spec[b"flags"]), begin, find


def our_spec(spec):
    extent = spec.extent
    if extent is None:
        return set(spec.flags), [], []
    begin = [spec.keyword, spec.index] if spec.keyword else [spec.index]
    find = (
        [0, 1, extent.step]
        if isinstance(extent, Counted)
        else [extent.last, extent.step, extent.limit]
    )
    return set(spec.flags), begin, find


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_a_declaration_agrees_with_redis(command, reference):
    assert command.summary.endswith(".")
    [info] = reference("COMMAND", "INFO", command.name)
    if info is None:
        assert command.name in NOT_IN_REDIS or Flag.MODULE in command.flags
        return
    _, arity, flags, _, _, _, categories, tips, specs, _ = info
    assert command.arity == arity
    assert {flag.name.lower() for flag in command.flags & ~UNLISTED} == set(flags)
    assert [f"@{name}" for name in command.categories] == categories
    assert [tip.encode() for tip in command.tips] == tips
    assert [our_spec(spec) for spec in command.key_specs] == [their_spec(spec) for spec in specs]
