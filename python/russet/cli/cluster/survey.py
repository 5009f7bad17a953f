"""A cluster as all its nodes see it, and what is wrong with it."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterator

from russet.cli.cluster.atomic_moves import open_imports
from russet.cli.cluster.console import ClusterError, say, say_table
from russet.cli.cluster.node import Network, Node, NodeError
from russet.cli.cluster.slots import SLOT_COUNT, describe_slots
from russet.cli.cluster.view import Address, Member, View


class Survey:
    """The members are those that `entry` knows. Each that answers is taken at its own word."""

    def __init__(self, network: Network, entry: Address, ignored: Collection[str] = ()) -> None:
        self.network, self.entry, self.ignored = network, entry, set(ignored)
        self.members: dict[str, Member] = {}
        self.views: dict[str, View] = {}
        self.silent: dict[str, str] = {}
        self.refresh()

    def refresh(self) -> None:
        first = self.network.node(self.entry).view()
        self.members, self.views, self.silent = {}, {}, {}
        for listed in sorted(first.members.values(), key=lambda member: member.address):
            # A node that has met no other does not know its own address.
            address = (
                listed.address if listed.address.host or listed is not first.me else self.entry
            )
            self.members[listed.id] = listed
            try:
                view = first if listed is first.me else self._view_of(listed)
            except NodeError as error:
                self.silent[listed.id] = str(error)
            else:
                self.views[listed.id] = view
                self.members[listed.id] = dataclasses.replace(view.me, address=address)

    def node(self, member: Member) -> Node:
        return self.network.node(member.address)

    @property
    def masters(self) -> list[Member]:
        """Those that can take slots."""
        return [
            member
            for id, member in self.members.items()
            if member.is_master and id in self.views and id not in self.ignored
        ]

    def replicas_of(self, master: Member) -> list[Member]:
        return [member for member in self.members.values() if member.master_id == master.id]

    def find(self, name: str) -> Member:
        """The member with this address, or whose ID starts so."""
        start = name.strip().lower()
        found = [m for id, m in self.members.items() if len(start) >= 4 and id.startswith(start)]
        with contextlib.suppress(ValueError, NodeError):
            address = Address.parse(name)
            found = [member for member in self.members.values() if member.address == address]
            if not found:  # It may have another name.
                id = self.network.node(address).view().me.id
                found = [self.members[id]] if id in self.members else []
        if len(found) != 1:
            raise ClusterError(
                f"{name} names {len(found) or 'no'} nodes of the cluster at {self.entry}: "
                "give an address or an ID that `russet cluster check` lists"
            )
        return found[0]

    def find_master(self, name: str) -> Member:
        member = self.find(name)
        if member not in self.masters:
            raise ClusterError(self.silent.get(member.id, f"{member} is a replica, not a master"))
        return member

    def wait_for_agreement(self) -> None:
        """Wait until all nodes that answer agree."""

        def obstacles() -> Iterator[str]:
            self.refresh()
            return self.disagreements()

        self.network.wait_until("the nodes to agree", obstacles)

    def require_owners(self) -> None:
        for id, reason in self.silent.items():
            if self.members[id].slots:
                raise ClusterError(f"{reason}. It holds slots: start it, or wait for a failover")

    def disagreements(self) -> Iterator[str]:
        views = {id: view for id, view in self.views.items() if id not in self.ignored}
        layouts = {id: view.layout() for id, view in views.items()}
        for id, layout in layouts.items():
            for other in sorted(self.members.keys() - self.ignored):
                if other not in layout:
                    yield f"{self.members[id]} does not know {self.members[other]}"
                elif other in layouts and layout[other] != layouts[other][other]:
                    yield f"{self.members[id]} has an outdated view of {self.members[other]}"
            for other in layout.keys() - self.members.keys() - self.ignored:
                stranger = views[id].members[other]
                yield f"{self.members[id]} knows {stranger}, which {self.entry} does not"

    def outages(self) -> Iterator[str]:
        for id in self.views:
            member = self.members[id]
            if not self.node(member).is_serving():
                yield f"{member} reports that the cluster is down"
            if member.master_id:
                link = self.node(member)("INFO", "replication").get("master_link_status")
                if link != "up":
                    yield f"{member} has no working link to its master"

    def problems(self) -> Iterator[str]:
        yield from self.silent.values()
        yield from self.disagreements()
        owned = set().union(*(member.slots for member in self.members.values()))
        if unowned := set(range(SLOT_COUNT)) - owned:
            yield f"nobody owns {describe_slots(unowned)}: CLUSTER ADDSLOTS gives them to a master"
        for member in self.members.values():
            for verb, slots in ("importing", member.importing), ("migrating", member.migrating):
                if slots:
                    yield f"{member} is {verb} {describe_slots(slots)}: --fix finishes the move"
        for master in self.masters:
            for task in open_imports(self.node(master)):
                state = task.last_error or task.state
                yield f"{master} is importing {task.slots[:80]} ({state}): --fix waits for that"
        yield from self.outages()

    def show(self) -> None:
        rows = [["node", "id", "role", "keys", "slots"]]
        for member in self.members.values():
            keys = (
                str(sum(self.node(member).key_counts().values()))
                if member.id in self.views
                else "?"
            )
            master = self.members.get(member.master_id or "", member.master_id)
            role = f"replica of {master}" if master else "master"
            slots = "" if master else describe_slots(member.slots)
            rows.append([str(member), member.id[:8], role, keys, slots])
        say_table(rows)
        if any(member.master_id for member in self.members.values()):
            for master in self.masters:
                if master.slots and not self.replicas_of(master):
                    say(f"Note: {master} has no replica.")

    def _view_of(self, member: Member) -> View:
        if not member.address.host:
            raise NodeError(f"the address of {member} is unknown")
        view = self.node(member).view()
        if view.me.id != member.id:
            raise NodeError(f"{member} is now another node than {member.id}")
        return view
