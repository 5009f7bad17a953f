"""`up`: a cluster of processes on this machine, with a directory for each."""

import contextlib
import dataclasses
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from russet.cli.cluster.console import ClusterError, Consent, say
from russet.cli.cluster.membership import await_service, create
from russet.cli.cluster.node import Network, NodeError
from russet.cli.cluster.survey import Survey
from russet.cli.cluster.view import Address
from russet.kernel.atomic_file import replace_file
from russet.persistence.locks import WriterLock

_HOST = "127.0.0.1"
_HIGHEST_PORT = 65535 - 10000  # The cluster bus is 10,000 higher.
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LONGEST_PAUSE = 30.0


@dataclass(frozen=True)
class Shape:
    """What cluster.json holds."""

    port: int = 7001
    masters: int = 3
    replicas: int = 1
    created: bool = False

    @property
    def addresses(self) -> list[Address]:
        return [Address(_HOST, self.port + n) for n in range(self.masters * (1 + self.replicas))]


def up(
    network: Network,
    directory: Path,
    wishes: Mapping[str, int],
    server: str | None,
    flags: Sequence[str],
) -> None:
    """`wishes` are the fields of `Shape` that the user gave. `flags` go to every server."""
    directory = directory.resolve()
    directory.mkdir(parents=True, exist_ok=True)
    record = directory / "cluster.json"
    program = [server] if server else [sys.executable, "-P", "-m", "russet.cli.server"]
    with contextlib.ExitStack() as stack:
        stack.callback(WriterLock(record, "another --dir", shown=directory).release)
        shape = _shape(record, wishes)
        group = stack.enter_context(_doomed_group())
        members = [_Member(program, flags, directory, each, group) for each in shape.addresses]
        stack.callback(_stop, members)
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            say(f"Starting {len(members)} nodes in {directory}")
            for member in members:
                member.start()
            network.wait_until("the nodes to start", lambda: _absentees(network, members))
            state = _rejoin(network, shape) if shape.created else _create(network, record, shape)
            say(f"{state} at redis://{shape.addresses[0]}. Ctrl-C stops it.")
            while True:
                time.sleep(0.1)
                for member in members:
                    member.keep_alive()


@contextlib.contextmanager
def _doomed_group() -> Iterator[int]:
    """A process group that gets SIGTERM once this process has gone, even by SIGKILL.

    A shell in the group waits for the end of a pipe that only this process holds open. So it works
    for any `--server`, and no process ID is kept that could since have been reused.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", "exec 3<&0; (trap '' HUP; read line <&3; kill 0) &"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as leader:
        leader.wait()
        yield leader.pid


@contextlib.contextmanager
def _stop_deferred() -> Iterator[None]:
    """A Ctrl-C within `Popen` would leave a node that nothing waits for."""
    caught: list[int] = []
    handlers = [
        signal.signal(each, lambda number, _: caught.append(number)) for each in _STOP_SIGNALS
    ]
    try:
        yield
    finally:
        for number, handler in zip(_STOP_SIGNALS, handlers, strict=True):
            signal.signal(number, handler)
    if caught:
        raise KeyboardInterrupt


class _Member:
    def __init__(
        self,
        program: Sequence[str],
        flags: Sequence[str],
        parent: Path,
        address: Address,
        group: int,
    ) -> None:
        self.address, self._directory, self._group = address, parent / str(address.port), group
        self.log = self._directory / "server.log"
        self._command = [
            *program,
            *("--bind", _HOST, "--port", str(address.port), "--dir", str(self._directory)),
            *("--cluster-enabled", "yes", "--appendonly", "yes"),
            *flags,
        ]
        self.process: subprocess.Popen[bytes] | None = None
        self._started, self._pause = 0.0, 0.0
        self._restart_at: float | None = None

    def start(self) -> None:
        self._directory.mkdir(exist_ok=True)
        with _stop_deferred(), self.log.open("ab") as log:
            # Outside the terminal's group, it hears of Ctrl-C once, from `_stop`.
            self.process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._group,
            )
        self._started, self._restart_at = time.monotonic(), None

    def keep_alive(self) -> None:
        """Restart it if it has ended, after a pause that grows while it keeps ending."""
        now = time.monotonic()
        if self._restart_at is not None:
            if now >= self._restart_at:
                self.start()
        elif self.process and (status := self.process.poll()) is not None:
            ran_well = now - self._started > _LONGEST_PAUSE
            self._pause = 1 if ran_well else min(max(1, self._pause * 2), _LONGEST_PAUSE)
            self._restart_at = now + self._pause
            say(f"{self.address} ended with status {status}; restarting it in {self._pause:g} s")


def _shape(record: Path, wishes: Mapping[str, int]) -> Shape:
    if not record.exists():
        shape = Shape(created=False, **wishes)
        if shape.port + shape.masters * (1 + shape.replicas) - 1 > _HIGHEST_PORT:
            raise ClusterError(f"a node's port may be {_HIGHEST_PORT} at most: lower --port")
        return shape
    try:
        saved = json.loads(record.read_bytes())
        port, masters, replicas = (int(saved[name]) for name in ("port", "masters", "replicas"))
        shape = Shape(port, masters, replicas, bool(saved["created"]))
    except (ValueError, KeyError, TypeError) as error:
        raise ClusterError(f"{record} is damaged: {error!r}") from error
    for name, wish in wishes.items():
        if wish != getattr(shape, name):
            raise ClusterError(
                f"the cluster in {record.parent} has --{name} {getattr(shape, name)}, not {wish}: "
                "leave that option out, or use another --dir"
            )
    return shape


def _absentees(network: Network, members: Sequence[_Member]) -> Iterator[str]:
    for member in members:
        assert member.process
        if member.process.poll() is not None:
            last_words = member.log.read_text(errors="replace").strip().splitlines()[-3:]
            raise ClusterError(f"{member.address} did not start: {' | '.join(last_words)}")
        try:
            # A stranger on this port must not be drawn into the cluster.
            if network.node(member.address)("INFO", "server")["process_id"] != member.process.pid:
                yield f"another server listens at {member.address}"
        except NodeError as error:
            yield str(error)


def _create(network: Network, record: Path, shape: Shape) -> str:
    _save(record, shape)
    survey = create(network, Consent(), shape.addresses, shape.replicas)
    _save(record, dataclasses.replace(shape, created=True))
    survey.show()
    return "Ready"


def _rejoin(network: Network, shape: Shape) -> str:
    try:
        survey = Survey(network, shape.addresses[0])
        await_service(survey)
        survey.show()
    except ClusterError as error:  # It can be repaired only while it runs.
        say(f"Problem: {error}")
        return "Running"
    return "Ready"


def _save(record: Path, shape: Shape) -> None:
    replace_file(record, json.dumps(dataclasses.asdict(shape)).encode() + b"\n")


def _stop(members: Sequence[_Member]) -> None:
    running = [(m, m.process) for m in members if m.process and m.process.poll() is None]

    def kill(number: int, frame: object) -> None:
        for _, process in running:
            process.kill()

    for number in _STOP_SIGNALS:
        signal.signal(number, kill if number == signal.SIGINT else signal.SIG_IGN)
    for _, process in running:
        process.terminate()
    with contextlib.suppress(OSError):  # The terminal may be gone.
        say("Stopping the nodes. Another Ctrl-C kills them.")
    failed = [str(member.log) for member, process in running if process.wait() > 0]
    if failed and sys.exception() is None:
        raise ClusterError(f"not every node stopped cleanly: see {', '.join(failed)}")
