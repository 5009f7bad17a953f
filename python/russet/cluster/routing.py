"""Whether a request runs here, and if not, where its client should go.

The Rust loop lets through a request whose keys are all in one slot that is simply served here.
Every other request with keys comes to the gate in this module.
"""

from collections.abc import Sequence

from russet._core import key_slot
from russet.cluster import settings
from russet.cluster.endpoints import endpoint_for, port_for
from russet.cluster.protocol.context import Context
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.slots import Slots, to_bitmap
from russet.declare.flags import Flag
from russet.declare.replies import CommandError, Reply
from russet.features.blocking.waits import WAIT, KeyWait
from russet.features.pubsub.channels import PubSub
from russet.features.transactions.watching import Transactions, queued_requests
from russet.kernel.engine import Connection, Engine, Request
from russet.kernel.hooks import Gate, Stage

_WRITE, _ASKING = int(Flag.WRITE), int(Flag.ASKING)
_CROSS_SLOT = "CROSSSLOT Keys in request don't hash to the same slot"
_TRY_AGAIN = "TRYAGAIN Multiple keys request during rehashing of slot"
_NOT_SERVED = "CLUSTERDOWN Hash slot not served"
_DOWN = "CLUSTERDOWN The cluster is down"
_DOWN_FOR_WRITES = "CLUSTERDOWN The cluster is down and only accepts read commands"


class Router:
    def __init__(self, engine: Engine, context: Context) -> None:
        self._engine = engine
        self._context = context
        self._topology = context.topology
        self._asking: dict[Connection, bool] = {}
        """Those that have sent ASKING, and whether a request has followed it yet."""
        self._spend_asking = Gate(Stage.PROTECTED, Flag.ANY, self._note_request)
        engine.start_routing([command.key_runs for command in engine.catalog.by_number])
        engine.gates.set(Gate(Stage.ROUTING, Flag.KEYED, self._check), True)

    def refresh(self) -> None:
        """Follow a change of the topology or of the cluster's health."""
        topology, myself = self._topology, self._topology.myself
        moving = sum(1 << slot for slot in topology.migrating)
        settled = ~moving if self._context.is_healthy else 0
        self._engine.set_routes(
            to_bitmap(myself.slots & settled), to_bitmap(myself.head.slots & settled)
        )
        for client in list(self._engine.connections.values()):
            if isinstance(wait := WAIT.of(client), KeyWait) and (refusal := self._end_of(wait)):
                wait.fail(refusal)
        before, self._engine.shard_slots = self._engine.shard_slots, myself.head.slots
        if lost := before & ~myself.head.slots:
            self._close_shard_channels(lost)
        if changed := before ^ myself.head.slots:
            for notice in self._engine.on_shard_change:
                notice(changed)

    def set_asking(self, client: Connection, is_asking: bool) -> None:
        if is_asking:
            self._asking[client] = False
        elif self._asking.pop(client, None) is None:
            return
        client.gates.set(self._spend_asking, is_asking)

    def _note_request(self, request: Request) -> None:
        """ASKING holds for one request, be that a whole transaction or one that has to wait."""
        client = request.connection
        if self._asking[client] and not (client.in_transaction or WAIT.of(client)):
            self.set_asking(client, False)
        else:
            self._asking[client] = True

    def _check(self, request: Request) -> Reply | None:
        client = request.connection
        if request.command.name != "exec":
            if refusal := self._refusal(client, [request], request.flags):
                raise CommandError(refusal)
        elif refusal := self._refusal(client, queued_requests(client), request.flags):
            # Clients must see the redirection itself, and not an EXECABORT around it.
            self._engine.part(Transactions).end(client)
            return Reply.error(refusal)
        return None

    def _refusal(self, client: Connection, requests: Sequence[Request], flags: int) -> str | None:
        keys = [each.argv[at] for each in requests for at, _ in each.command.find_keys(each.argv)]
        if not keys:
            return None
        topology, myself, slot = self._topology, self._topology.myself, key_slot(keys[0])
        if (owner := topology.owners[slot]) is None:
            return _NOT_SERVED
        if any(key_slot(key) != slot for key in keys[1:]):
            return _CROSS_SLOT
        names_channels = any(each.command.group == "pubsub" for each in requests)
        if not self._context.is_healthy and (refusal := self._while_down(flags, names_channels)):
            return refusal
        target = topology.migrating.get(slot) if owner is myself else None
        is_importing = slot in topology.importing
        if target or is_importing:
            if requests[0].command.name == "migrate":
                return None
            distinct = set() if names_channels else set(keys)
            if flags & _WRITE and not flags & _ASKING:
                # A write would take a linked key that is on the other node for a deleted one.
                distinct.update(*map(client.db.linked_keys, distinct))
            absent = sum(key not in client.db for key in distinct)
            if target and absent:
                is_split = absent < len(distinct)
                return _TRY_AGAIN if is_split else _redirection("ASK", slot, target, client)
            if is_importing and (client in self._asking or flags & _ASKING):
                return _TRY_AGAIN if absent and len(distinct) > 1 else None
        may_use_replica = (client.reads_replica or names_channels) and not flags & _WRITE
        if owner is myself or (may_use_replica and owner is myself.master):
            return None
        return _redirection("MOVED", slot, owner, client)

    def _while_down(self, flags: int, names_channels: bool) -> str | None:
        values = self._engine.settings
        if names_channels and not flags & _WRITE:
            return None if values[settings.ALLOW_SHARD_CHANNELS_WHEN_DOWN] else _DOWN
        if not values[settings.ALLOW_READS_WHEN_DOWN]:
            return _DOWN
        return _DOWN_FOR_WRITES if flags & _WRITE else None

    def _end_of(self, wait: KeyWait) -> str | None:
        """Why a blocked client would wait here in vain."""
        topology, client, slot = self._topology, wait.connection, key_slot(wait.keys[0])
        if not self._context.is_healthy:
            return _DOWN
        owner, command = topology.owners[slot], self._engine.table.find(wait.argv)
        if owner is topology.myself or slot in topology.importing:
            return None
        if owner is None:
            return _NOT_SERVED
        only_reads = client.reads_replica and command and not command.bits & _WRITE
        is_served = only_reads and owner is topology.myself.master
        return None if is_served else _redirection("MOVED", slot, owner, client)

    def _close_shard_channels(self, slots: Slots) -> None:
        channels = self._engine.part(PubSub).shard_channels
        for name in [name for name in channels.subscribers if slots >> key_slot(name) & 1]:
            for client in list(channels.subscribers.get(name, ())):
                client.send(channels.unsubscribe(client, name))


def _redirection(code: str, slot: int, node: Node, client: Connection) -> str:
    return f"{code} {slot} {endpoint_for(client, node)}:{port_for(client, node)}"
