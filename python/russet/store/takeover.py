"""Becoming the owner of a directory, in an application's process or in the keeper."""

import os

from russet._core import monotonic
from russet.assembly.standard import standard_catalog
from russet.declare.settings import Settings
from russet.persistence.data import Inherited, Persistence, ignore_annotation
from russet.persistence.errors import DataInUseError
from russet.store.handover import Tenure, Terms
from russet.store.host import Clock, Host
from russet.store.keywords import Texts
from russet.store.openers import Openers
from russet.store.receipts import Receipts
from russet.store.shared_directory import SharedDirectory
from russet.store.waiting import pause

RETRY_SECONDS = 0.002
SECONDS_TO_DIE = 1
"""A killed owner's locks go one by one, so its data may stay locked a moment after its seat."""

_DEFAULTS = {"port": "0", "appendonly": "yes"}


def start_owner(
    shared: SharedDirectory, texts: Texts, clock: Clock | None, *, is_keeper: bool = False
) -> Host:
    """Load the data and serve it. The caller has the seat. `texts` are for a cold start."""
    terms = shared.handover.read() or Terms(_DEFAULTS | texts)
    host = Host(settings_of(shared, terms), clock, is_keeper=is_keeper)
    try:
        open_files(host, shared, terms)
        host.engine.tick()  # So that no caller counts fields that expired on disk.
        begin_serving(host, shared)
    except BaseException:
        host.close(save=False)
        raise
    return host


def wait_for_seat(shared: SharedDirectory) -> None:
    """For a keeper. Guests leave the seat to it, but take it for a moment to see if it is free."""
    deadline = monotonic() + SECONDS_TO_DIE
    while not shared.take_seat():
        if monotonic() > deadline:
            raise DataInUseError(f"another process owns {shared.path}")
        pause(RETRY_SECONDS / 10)


def settings_of(shared: SharedDirectory, terms: Terms) -> Settings:
    return standard_catalog().parse(
        terms.opened | terms.current | {"dir": str(shared.data.locate())}
    )


def open_files(
    host: Host, shared: SharedDirectory, terms: Terms, inherited: Inherited | None = None
) -> None:
    engine, deadline = host.engine, monotonic() + SECONDS_TO_DIE
    receipts, is_takeover = engine.part(Receipts), shared.handover.is_left
    host.persistence = engine.part(Persistence)
    while not host.persistence.is_open:
        try:
            host.persistence.open(
                directory=shared.data,
                embedded=True,
                takes_newer=is_takeover,
                inherited=inherited,
                on_annotation=receipts.recovered.read_annotation
                if is_takeover
                else ignore_annotation,
                head_annotations=receipts.lines,
            )
        except DataInUseError:
            if not is_takeover or monotonic() > deadline:
                raise
            pause(RETRY_SECONDS)
    if is_takeover:
        engine.keyspace.mark_cursors(int.from_bytes(os.urandom(8)))
    engine.part(Tenure).begin(shared.handover, terms)


def begin_serving(host: Host, shared: SharedDirectory) -> None:
    host.listen(shared.sockets)
    with host.engine.lock:
        host.engine.part(Openers).serve_again()
    host.on_close = shared.leave_seat
