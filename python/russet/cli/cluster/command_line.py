"""The options of `russet cluster`."""

import argparse
import contextlib
import os
import re
import sys
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

from russet.cli.access import add_access_options, client_options
from russet.cli.cluster import local, membership, resharding
from russet.cli.cluster.console import ClusterError, Consent, DryRunEnd
from russet.cli.cluster.node import Network
from russet.cli.cluster.slots import SLOT_COUNT, parse_slots
from russet.cli.cluster.survey import Survey
from russet.cli.cluster.view import Address
from russet.server.log import printable

T = TypeVar("T")

_NODE = "an address, or the start of an ID"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run)
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    address = _explained(Address.parse)

    def action(name: str, summary: str, *, changes: bool = True) -> argparse.ArgumentParser:
        parser = actions.add_parser(name, help=summary, description=summary)
        if changes:
            parser.add_argument("-y", "--yes", action="store_true", help="do not ask first")
            parser.add_argument("--dry-run", action="store_true", help="only show the plan")
        parser.add_argument(
            "--timeout",
            type=_whole(1, 86400),
            default=120,
            metavar="SECONDS",
            help="how long to wait for nodes to start, agree or pass keys (default: %(default)s)",
        )
        add_access_options(parser)
        return parser

    def add_entry(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "entry", type=address, metavar="HOST:PORT", help="any node of the cluster"
        )

    create = action("create", "join empty nodes into a cluster")
    create.add_argument("addresses", type=address, nargs="+", metavar="HOST:PORT")
    create.add_argument("--replicas", type=_whole(0, 100), default=0, help="for each master")

    check = action("check", "list the nodes, and fail if anything is wrong")
    add_entry(check)
    check.add_argument("--fix", action="store_true", help="finish interrupted moves of slots")

    add = action("add-node", "add an empty node")
    add.add_argument("new", type=address, metavar="NEW_HOST:PORT")
    add_entry(add)
    role = add.add_mutually_exclusive_group()
    role.add_argument("--replica", action="store_true", help="of the master that has fewest")
    role.add_argument("--replica-of", metavar="NODE", help=_NODE)

    remove = action("remove-node", "hand over a node's slots and replicas, and remove it")
    add_entry(remove)
    remove.add_argument("node", metavar="NODE", help=_NODE)

    reshard = action("reshard", "move slots to one master")
    add_entry(reshard)
    reshard.add_argument("--to", required=True, metavar="NODE", help=_NODE)
    reshard.add_argument(
        "--from",
        dest="sources",
        action="append",
        default=[],
        metavar="NODE",
        help="may be repeated (default: all other masters)",
    )
    goal = reshard.add_mutually_exclusive_group(required=True)
    goal.add_argument(
        "--range",
        dest="goal",
        type=_explained(parse_slots),
        metavar="SLOTS",
        help="these slots, such as 0-99,200",
    )
    goal.add_argument(
        "--total", dest="goal", type=_whole(1, SLOT_COUNT), metavar="N", help="until it has N slots"
    )

    rebalance = action("rebalance", "share the slots evenly among all masters")
    add_entry(rebalance)
    rebalance.add_argument(
        "--weight",
        type=_explained(_weight),
        action="append",
        default=[],
        metavar="NODE=WEIGHT",
        help="a larger or smaller share than 1; may be repeated",
    )

    up = action("up", "run a cluster on this machine until Ctrl-C", changes=False)
    up.add_argument("--dir", type=Path, default="russet-cluster", help="(default: %(default)s)")
    up.add_argument("--port", type=_whole(1, 65535), help="of the first node (default: 7001)")
    size = up.add_mutually_exclusive_group()
    size.add_argument("--masters", type=_whole(1, 1000), help="(default: 3)")
    size.add_argument("--per-core", action="store_true", help="a master a core, and no replicas")
    up.add_argument("--replicas", type=_whole(0, 100), help="for each master (default: 1)")
    up.add_argument("--server", metavar="PROGRAM", help="to run in place of russet-server")
    up.add_argument("flags", nargs="*", metavar="-- FLAG", help="for every server")


def _run(options: argparse.Namespace) -> None:
    try:
        with contextlib.closing(Network(client_options(options), options.timeout)) as network:
            if options.action == "up":
                _up(network, options)
            else:
                _administer(network, options)
    except DryRunEnd:
        pass
    except (ClusterError, OSError) as error:
        sys.exit(f"russet cluster: {printable(str(error))}")
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command again to go on.", file=sys.stderr)
        sys.exit(130)


def _administer(network: Network, options: argparse.Namespace) -> None:
    consent = Consent(options.yes, options.dry_run)
    if options.action == "create":
        membership.create(network, consent, options.addresses, options.replicas).show()
        return
    survey = Survey(network, options.entry)
    match options.action:
        case "check":
            resharding.check(survey, consent, options.fix)
        case "add-node":
            membership.add_node(survey, consent, options.new, options.replica_of, options.replica)
        case "remove-node":
            membership.remove_node(survey, consent, options.node)
        case "reshard":
            resharding.reshard(survey, consent, options.to, options.sources, options.goal)
        case "rebalance":
            resharding.rebalance(survey, consent, options.weight)


def _up(network: Network, options: argparse.Namespace) -> None:
    wishes = {"masters": os.cpu_count() or 1, "replicas": 0} if options.per_core else {}
    for name in "port", "masters", "replicas":
        if (wish := getattr(options, name)) is not None:
            wishes[name] = wish
    local.up(network, options.dir, wishes, options.server, options.flags)


def _weight(text: str) -> tuple[str, Fraction]:
    if not (match := re.fullmatch(r"(.+)=\s*(\d{1,9}(\.\d{1,9})?)\s*", text)):
        raise ValueError(f"{text!r} is not NODE=WEIGHT, such as 127.0.0.1:7001=1.5")
    return match[1], Fraction(match[2])


def _whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.strip().isdecimal() and least <= int(text) <= most):
            raise ValueError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return _explained(parse)


def _explained(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Have argparse show the text of a ValueError."""

    def parse_argument(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return parse_argument
