"""One master, its replicas, and the other Sentinels that watch them."""

from logging import INFO, WARNING
from typing import TYPE_CHECKING

from russet.sentinel.addresses import Address
from russet.sentinel.election import Election
from russet.sentinel.failover import Failover
from russet.sentinel.instances import Instance, Node, Peer
from russet.sentinel.messages import Hello, RunScript
from russet.sentinel.options import GroupOptions
from russet.sentinel.repair import Repair

if TYPE_CHECKING:
    from russet.sentinel.machine import Sentinel


class Group:
    """Of two opinions on where the master is, the one with the higher `config_epoch` is right."""

    def __init__(
        self, sentinel: "Sentinel", name: str, address: Address, options: GroupOptions
    ) -> None:
        self.sentinel, self.name, self.options = sentinel, name, options
        self.master = Node(self, address, reports_master=True)
        self.replicas: list[Node] = []
        self.peers: dict[str, Peer] = {}
        self.config_epoch = 0
        self.election = Election(self)
        self.failover: Failover | None = None
        self._repair = Repair(self)

    @property
    def instances(self) -> list[Instance]:
        return [self.master, *self.replicas, *self.peers.values()]

    @property
    def acting_master(self) -> Node:
        """A promoted replica takes writes at once, before the others have been sent to it."""
        return (self.failover and self.failover.promoted) or self.master

    @property
    def majority(self) -> int:
        return (len(self.peers) + 1) // 2 + 1

    @property
    def down_after(self) -> int:
        return self.options.down_after_milliseconds

    @property
    def ping_period(self) -> int:
        return min(self.sentinel.timing.ping_period, self.down_after // 4)

    def event(self, level: int, name: str, message: str) -> None:
        self.sentinel.event(level, name, message)
        if level >= WARNING and (script := self.options.notification_script):
            self.sentinel.outputs.append(RunScript((script, name, message)))

    def tick(self) -> None:
        is_tilted = self.sentinel.is_tilted
        for instance in self.instances:
            instance.watch()
            if not is_tilted:
                instance.judge()
        self.decide()

    def decide(self) -> None:
        """Act on what is known. It runs at each piece of news, so no step waits for a tick."""
        if self.sentinel.is_tilted:
            return
        self.election.count_witnesses()
        if not self.failover and self.election.may_stand:
            self.failover = Failover(self, is_forced=False)
        if self.failover:
            self.failover.step()
        self.election.ask_peers()
        self._repair.step()

    # Members

    def add_replica(self, address: Address) -> Node | None:
        """Give the replica if it is new."""
        if any(node.is_at(address) for node in (self.master, *self.replicas)):
            return None
        self.replicas.append(Node(self, address, reports_master=False))
        self.sentinel.has_new_members = True
        return self.replicas[-1]

    def discover_replica(self, address: Address) -> None:
        if self.sentinel.directory.knows(address) and (replica := self.add_replica(address)):
            replica.event(INFO, "+slave")

    def add_peer(self, address: Address, run_id: str) -> Peer:
        """It replaces any with its ID or its address, so that no Sentinel counts twice."""
        for other in list(self.peers.values()):
            if other.run_id == run_id or other.is_at(address):
                self.peers.pop(other.run_id).release()
        peer = self.peers[run_id] = Peer(self, address, run_id)
        self.sentinel.has_new_members = True
        return peer

    def reset(self) -> None:
        """Forget the replicas and the other Sentinels. Those that still exist are found again."""
        address = self.acting_master.address
        self.release()
        self.master = Node(self, address, reports_master=True)
        self.replicas, self.peers = [], {}
        self._start_afresh()
        self.master.event(WARNING, "+reset-master")

    def release(self) -> None:
        for instance in self.instances:
            instance.release()

    # The configuration

    def hello(self, local_ip: str) -> Hello:
        sentinel, options = self.sentinel, self.sentinel.options
        sender = Address(options.announce_ip or local_ip, options.announce_port or sentinel.port)
        master, epoch = self.acting_master.announced, self.config_epoch
        return Hello(sender, sentinel.id, sentinel.current_epoch, self.name, master, epoch)

    def hear(self, hello: Hello) -> None:
        peer = self.peers.get(hello.sender_id)
        if not (peer and peer.is_at(hello.sender)):
            if not self.sentinel.directory.knows(hello.sender):
                return
            peer = self._meet(hello)
        peer.heard_at = self.sentinel.now
        self.sentinel.reach_epoch(max(hello.current_epoch, hello.config_epoch), self)
        if hello.config_epoch > self.config_epoch and self.sentinel.directory.knows(hello.master):
            self._adopt(hello, peer)

    def announce(self, epoch: int, successor: Node, role: str) -> None:
        """Take on a new configuration, and have the operator's script tell clients of it."""
        self.config_epoch = epoch
        self.sentinel.has_unsaved_state = True
        if successor is not self.master and (script := self.options.client_reconfig_script):
            places = map(str, (*self.master.announced, *successor.announced))
            self.sentinel.outputs.append(RunScript((script, self.name, role, "start", *places)))

    def switch_to(self, successor: Node) -> None:
        former = self.master
        places = (*former.announced, *successor.announced)
        self.event(WARNING, "+switch-master", " ".join(map(str, (self.name, *places))))
        self.master = successor
        self.replicas = [node for node in (*self.replicas, former) if node is not successor]
        self._start_afresh()
        former.was_promoted = False  # The configuration that promoted it is over.
        successor.pardon()
        for node in (successor, *self.replicas):
            node.role_since = node.following_since = self.sentinel.now
            node.rebooted_at = None
            node.refresh()
        for replica in self.replicas:
            replica.event(INFO, "+slave")
            if replica.is_down:
                replica.event(WARNING, "+sdown")

    def _start_afresh(self) -> None:
        self.failover = None
        self.election.forget_master()
        self._repair = Repair(self)
        self.sentinel.has_unsaved_state = True

    def _meet(self, hello: Hello) -> Peer:
        has_moved = hello.sender_id in self.peers
        for other in self.peers.values():
            if other.is_at(hello.sender):
                other.event(INFO, "+sentinel-invalid-addr")
        peer = self.add_peer(hello.sender, hello.sender_id)
        if has_moved:
            detail = f"ip {hello.sender.host} port {hello.sender.port} for {hello.sender_id}"
            self.master.event(INFO, "+sentinel-address-switch", detail)
        else:
            peer.event(INFO, "+sentinel")
        return peer

    def _adopt(self, hello: Hello, sender: Peer) -> None:
        self.add_replica(hello.master)
        successor = next(n for n in (self.master, *self.replicas) if n.is_at(hello.master))
        self.announce(hello.config_epoch, successor, "observer")
        if successor is not self.master:
            sender.event(WARNING, "+config-update-from")
            self.switch_to(successor)
        elif self.failover and self.failover.epoch <= self.config_epoch:
            self.failover = None
