"""Becoming the owner of a directory, in an application's process or in the keeper."""

import os

from russet._core import monotonic
from russet.assembly.standard import standard_catalog
from russet.declare.settings import Settings
from russet.persistence.data import Inherited, Persistence, ignore_annotation
from russet.persistence.errors import DataInUseError
from russet.store.handover import Tenure, Terms
from russet.store.keywords import Texts
from russet.store.openers import Openers
from russet.store.owner import Clock, Owner
from russet.store.receipts import Receipts
from russet.store.shared_directory import SharedDirectory
from russet.store.waiting import pause

RETRY_SECONDS = 0.002
SECONDS_TO_DIE = 1
"""A killed owner's locks go one by one, so its data may be locked a moment after owner.lock."""

_DEFAULTS = {"port": "0", "appendonly": "yes"}


def start_owner(
    shared: SharedDirectory, texts: Texts, clock: Clock | None, *, is_keeper: bool = False
) -> Owner:
    """Load the data and serve it. The caller has owner.lock. `texts` are for a cold start."""
    terms = shared.handover.read() or Terms(_DEFAULTS | texts)
    owner = Owner(settings_of(shared, terms), clock, is_keeper=is_keeper)
    try:
        open_files(owner, shared, terms)
        owner.engine.tick()  # So that no caller counts fields that expired on disk.
        begin_serving(owner, shared)
    except BaseException:
        owner.close(save=False)
        raise
    return owner


def wait_for_ownership(shared: SharedDirectory) -> None:
    """For a keeper. Guests leave owner.lock to it, but take it for a moment to test it."""
    deadline = monotonic() + SECONDS_TO_DIE
    while not shared.take_ownership():
        if monotonic() > deadline:
            raise DataInUseError(f"another process owns {shared.path}")
        pause(RETRY_SECONDS / 10)


def settings_of(shared: SharedDirectory, terms: Terms) -> Settings:
    return standard_catalog().parse(
        terms.opened | terms.current | {"dir": str(shared.data.locate())}
    )


def open_files(
    owner: Owner, shared: SharedDirectory, terms: Terms, inherited: Inherited | None = None
) -> None:
    engine, deadline = owner.engine, monotonic() + SECONDS_TO_DIE
    receipts, is_takeover = engine.part(Receipts), shared.handover.is_left
    owner.persistence = engine.part(Persistence)
    while not owner.persistence.is_open:
        try:
            owner.persistence.open(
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


def begin_serving(owner: Owner, shared: SharedDirectory) -> None:
    owner.listen(shared.sockets)
    with owner.engine.lock:
        owner.engine.part(Openers).serve_again()
    owner.on_close = shared.give_up_ownership
