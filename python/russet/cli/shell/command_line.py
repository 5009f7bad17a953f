"""The flags of `russet cli`, which are redis-cli's."""

import argparse
import contextlib
import os
import signal
import sys
from pathlib import Path

from russet.cli.endings import ending
from russet.cli.shell import batches
from russet.cli.shell.big_keys import find_big_keys
from russet.cli.shell.output import Output
from russet.cli.shell.replies import as_json, as_raw, for_people
from russet.cli.shell.session import Session
from russet.cli.target import add_target_options, opened_target, path_of, seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_options(parser)

    def switch(flag: str, name: str, value: object, summary: str) -> None:
        parser.add_argument(flag, dest=name, action="store_const", const=value, help=summary)

    switch("-c", "is_cluster", True, "follow a cluster's redirections")
    switch("-2", "protocol", 2, "speak RESP2, the default")
    switch("-3", "protocol", 3, "speak RESP3, the default with --json")
    switch("-x", "reads_last_word", True, "read the last argument from standard input")
    # Beside -2 and -3, argparse takes the -1 of `-r -1` for a flag, so it is made one.
    parser.add_argument("-r", dest="times", type=int, nargs="?", const=-1, default=1, help="repeat")
    switch("-1", "times", -1, "after -r: for ever")
    parser.add_argument("-i", dest="interval", type=seconds, default=0, help="seconds between")
    switch("--raw", "render", as_raw, "print values as they are, the default in a pipe")
    switch("--no-raw", "render", for_people, "print types and quotes, the default on a terminal")
    switch("--json", "render", as_json, "print JSON")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--pipe", action="store_true", help="send standard input as it is")
    modes.add_argument("--eval", type=Path, metavar="FILE", help="run Lua: FILE key... , arg...")
    modes.add_argument("--scan", action="store_true", help="list keys")
    modes.add_argument("--bigkeys", action="store_true", help="find the longest key of each type")
    modes.add_argument("--rdb", metavar="FILE", help="save a snapshot; - is standard output")
    parser.add_argument("--pattern", type=os.fsencode, default="*", help="for --scan and --bigkeys")
    parser.add_argument("--count", type=int, default=1000, help="for those two: keys a step")
    for has_no_effect in "-e", "--no-auth-warning":
        parser.add_argument(has_no_effect, action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="with none, a shell starts")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    output = Output(options.render or (for_people if sys.stdout.isatty() else as_raw))
    protocol = options.protocol or (3 if options.render is as_json else 2)
    try:
        with opened_target(options, only_reads=_only_reads(options)) as target:
            session = Session(target, protocol=protocol, follows_redirections=options.is_cluster)
            with contextlib.closing(session):
                _dispatch(session, output, options)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (OSError, ValueError, RecursionError) as error:
        output.complain(str(error))
    sys.exit(int(output.has_failed))


def _only_reads(options: argparse.Namespace) -> bool:
    """Whether a copy of a closed directory would do: nothing is written, or waited for."""
    if options.scan or options.bigkeys or options.rdb is not None:
        return True
    if options.eval or options.times != 1 or not (options.command and path_of(options)):
        return False
    from russet.assembly.standard import standard_catalog
    from russet.declare.flags import Flag

    command = standard_catalog().commands.get(options.command[0].lower())
    if not command:
        return True
    full_name = "|".join(options.command[:2]).lower()
    command = next((each for each in command.subcommands if each.name == full_name), command)
    acts = Flag.WRITE | Flag.MAY_REPLICATE | Flag.ADMIN | Flag.PUBSUB
    may_wait = command.flags & Flag.BLOCKING and "block" in map(str.lower, options.command)
    may_write = command.flags & Flag.COMPOUND and not command.flags & Flag.READONLY
    return command.name == "config|get" or not (command.flags & acts or may_wait or may_write)


def _dispatch(session: Session, output: Output, options: argparse.Namespace) -> None:
    request = [os.fsencode(word) for word in options.command]
    if options.reads_last_word:
        request.append(sys.stdin.buffer.read())
    if options.eval:
        request = batches.script_request(options.eval, request)
    if request and (options.pipe or options.scan):
        raise ValueError("--pipe and --scan take no command; --scan takes --pattern")
    if request and (options.bigkeys or options.rdb is not None):
        raise ValueError("--bigkeys and --rdb take no command")
    if options.rdb is not None:
        _save_snapshot(session, options.rdb)
    elif options.bigkeys:
        find_big_keys(session, output, options.pattern, options.count, options.interval)
    elif options.pipe:
        batches.pipe(session, output)
    elif options.scan:
        batches.scan(session, output, options.pattern, options.count, options.interval)
    elif request:
        batches.repeat(session, output, request, options.times, options.interval)
    elif not sys.stdin.isatty():
        batches.run_lines(session, output)
    else:
        from russet.cli.shell.prompt import interact  # It is slow to load, for a script's sake.

        interact(session, output)
        output.has_failed = False


def _save_snapshot(session: Session, name: str) -> None:
    from russet.cli.shell.download import Identity, download  # It loads the whole engine.

    server = Identity.of(session)
    if server.is_cluster_node:
        print("This is a node of a cluster: the file holds its shard alone", file=sys.stderr)
    with ending("cli"):
        size = download(session, server, name)
    print(f"Transfer finished with success after {size} bytes", file=sys.stderr)
