"""The `sentinel` lines of sentinel.conf. They hold the operator's options and the saved state."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence

from russet.declare.config_files import wrong_separator
from russet.declare.setting_types import Integer
from russet.declare.settings import Line
from russet.sentinel.addresses import Address, literal_ip
from russet.sentinel.group import Group
from russet.sentinel.machine import Sentinel
from russet.sentinel.messages import Vote, parse_epoch, parse_id
from russet.sentinel.options import GroupOptions, Options, SentinelOptions

_OLD_NAMES = {
    "known-slave": "known-replica",
    "primary-reboot-down-after-period": "master-reboot-down-after-period",
}
_OF_THE_SENTINEL = dict.fromkeys((*SentinelOptions.kinds(), "myid", "current-epoch"), "VALUE")
_ARGUMENTS = {
    **_OF_THE_SENTINEL,
    **dict.fromkeys(GroupOptions.kinds(), "MASTER VALUE"),
    "monitor": "MASTER HOST PORT QUORUM",
    "config-epoch": "MASTER EPOCH",
    "leader-epoch": "MASTER EPOCH",
    "known-replica": "MASTER HOST PORT",
    "known-sentinel": "MASTER HOST PORT ID",
    "rename-command": "MASTER COMMAND NAME",
}


def option_name(word: str) -> str:
    return _OLD_NAMES.get(word.lower(), word.lower())


def topic(words: Sequence[str]) -> tuple[str, ...]:
    """The option that a line is about and, unless it is the Sentinel's own, the master."""
    name = option_name(words[0]) if words else ""
    return (name,) if name in _OF_THE_SENTINEL else (name, *words[1:2])


def load(sentinel: Sentinel, lines: Iterable[Line]) -> None:
    """The lines may come in any order. A bad one raises `ConfigError`."""

    def turn(line: Line) -> int:
        name = topic(line.words)[0]
        return 0 if name in _OF_THE_SENTINEL else 1 if name == "monitor" else 2

    for line in sorted(lines, key=turn):
        try:
            _apply(sentinel, *(line.words or ("",)))
        except ValueError as error:
            raise line.error(error) from None
    for group in sentinel.groups.values():
        epochs = (sentinel.current_epoch, group.config_epoch, group.election.vote.epoch)
        sentinel.current_epoch = max(epochs)


def _apply(sentinel: Sentinel, word: str, *arguments: str) -> None:
    name = option_name(word)
    if mistake := wrong_separator(word):
        raise ValueError(mistake)
    if name not in _ARGUMENTS:
        nearest = difflib.get_close_matches(name[:100], _ARGUMENTS, n=1)
        hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
        raise ValueError(f"unknown option {word[:100]!r}{hint}")
    if name == "known-sentinel" and len(arguments) == 3:
        return  # Redis before 3.2 wrote no ID. That Sentinel's next hello brings it.
    if len(arguments) != len(_ARGUMENTS[name].split()):
        raise ValueError(f"wrong number of arguments: write `sentinel {name} {_ARGUMENTS[name]}`")
    match name, *arguments:
        case "myid", run_id:
            sentinel.id = parse_id(run_id)
        case "current-epoch", epoch:
            sentinel.current_epoch = max(sentinel.current_epoch, parse_epoch(_plain(epoch)))
        case _, value:
            _set(sentinel.options, name, value)
        case "monitor", master, host, port, quorum:
            if master in sentinel.groups:
                raise ValueError(f"the master {master!r} is monitored twice")
            group = sentinel.monitor(master, _address(sentinel, host, port), 1)
            _set(group.options, "quorum", quorum)
        case _, master, *values:
            if master not in sentinel.groups:
                raise ValueError(f"no `sentinel monitor` line names the master {master!r}")
            _apply_to_group(sentinel.groups[master], name, values)


def _apply_to_group(group: Group, name: str, values: Sequence[str]) -> None:
    match name, *values:
        case "config-epoch", epoch:
            group.config_epoch = parse_epoch(_plain(epoch))
        case "leader-epoch", epoch:
            vote = Vote(epoch=parse_epoch(_plain(epoch)))
            group.election.vote = group.election.saved_vote = vote
        case "parallel-syncs", count if _plain(count) == "0":
            group.options.parallel_syncs = 0  # As in Redis, only SENTINEL SET refuses it.
        case "known-replica", host, port:
            group.add_replica(_address(group.sentinel, host, port))
        case "known-sentinel", host, port, run_id:
            # Port 0 marks one that has lost its address, and a copied file may list its reader.
            if port != "0" and run_id != group.sentinel.id:
                group.add_peer(_address(group.sentinel, host, port), parse_id(run_id))
        case "rename-command", command, new_name:
            group.options.rename(command, new_name)
        case _, value:
            _set(group.options, name, value)


def _set(options: Options, name: str, value: str) -> None:
    try:
        options.set(name, _plain(value) if isinstance(options.kinds()[name], Integer) else value)
    except ValueError as error:
        raise ValueError(f"{name}: {error} (found {value!r})") from None


def _plain(number: str) -> str:
    """Redis takes a plus sign and leading zeros here, and an empty value for 0."""
    found = re.fullmatch(r"\s*\+?([0-9]*)\s*", number)
    return (found[1].lstrip("0") or "0") if found else number


def _address(sentinel: Sentinel, host: str, port: str) -> Address:
    address = Address.parse(host, _plain(port))
    if not (literal_ip(host) or sentinel.options.resolve_hostnames):
        raise ValueError(f"{host!r} is no IP address; names need `sentinel resolve-hostnames yes`")
    return address


def lines_of(sentinel: Sentinel) -> list[tuple[str, ...]]:
    """The words after `sentinel` on each line, in a form that Redis reads too."""
    lines: list[tuple[object, ...]] = [
        *_chosen(sentinel.options, SentinelOptions()),
        *(line for group in sentinel.groups.values() for line in _group_lines(group)),
        ("myid", sentinel.id),
        ("current-epoch", sentinel.current_epoch),
    ]
    return [tuple(map(str, line)) for line in lines]


def _group_lines(group: Group) -> Iterator[tuple[object, ...]]:
    name, options, master = group.name, group.options, group.acting_master
    stored = group.sentinel.directory.stored
    yield "monitor", name, *stored(master.address), options.quorum
    for option, value in _chosen(options, GroupOptions()):
        if option != "quorum":
            yield option, name, value
    for renaming in options.renamed.items():
        yield "rename-command", name, *renaming
    yield "config-epoch", name, group.config_epoch
    yield "leader-epoch", name, group.election.vote.epoch
    for node in (*group.replicas, group.master):
        if node is not master:
            yield "known-replica", name, *stored(node.address)
    for peer in group.peers.values():
        yield "known-sentinel", name, *stored(peer.address), peer.run_id


def _chosen(options: Options, defaults: Options) -> Iterator[tuple[str, str]]:
    """A line that spells out a default stays, unless it is empty: Redis refuses an empty path."""
    for name in options.kinds():
        value = options.get(name)
        if value != defaults.get(name) or (value and name in options.given):
            yield name, value
