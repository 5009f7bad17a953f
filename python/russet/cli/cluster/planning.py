"""Which node should have which role and which slots. Nothing here talks to a node."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from russet.cli.cluster.console import ClusterError
from russet.cli.cluster.slots import SLOT_COUNT, describe_slots
from russet.cli.cluster.view import Address, Member


@dataclass
class Shard:
    master: Address
    slots: range
    replicas: list[Address] = field(default_factory=list)


@dataclass(frozen=True)
class Move:
    source: Member
    target: Member
    slots: list[int]

    def __str__(self) -> str:
        return f"move {describe_slots(self.slots)} from {self.source} to {self.target}"


def plan_shards(addresses: Sequence[Address], replicas: int) -> list[Shard]:
    """Masters are spread over the hosts, and replicas kept off the hosts of their shard."""
    count = len(addresses) // (replicas + 1)
    if not count:
        raise ClusterError(f"--replicas {replicas} needs at least {replicas + 1} nodes")
    by_host = defaultdict(list)
    for address in addresses:
        by_host[address.host].append(address)
    spread = [a for turn in itertools.zip_longest(*by_host.values()) for a in turn if a]
    shards = [
        Shard(master, range(n * SLOT_COUNT // count, (n + 1) * SLOT_COUNT // count))
        for n, master in enumerate(spread[:count])
    ]
    for shard, replica in zip(itertools.cycle(shards), spread[count:]):
        shard.replicas.append(replica)
    while any(_swap_replicas(*pair) for pair in itertools.combinations(shards, 2)):
        pass
    return shards


def _swap_replicas(one: Shard, other: Shard) -> bool:
    """Exchange two replicas, if that leaves fewer nodes of one shard on one host."""
    before = _crowding(one) + _crowding(other)
    if before:
        for i, j in itertools.product(range(len(one.replicas)), range(len(other.replicas))):
            one.replicas[i], other.replicas[j] = other.replicas[j], one.replicas[i]
            if _crowding(one) + _crowding(other) < before:
                return True
            one.replicas[i], other.replicas[j] = other.replicas[j], one.replicas[i]
    return False


def _crowding(shard: Shard) -> int:
    hosts = Counter(address.host for address in [shard.master, *shard.replicas])
    return sum(count * (count - 1) for count in hosts.values())


def plan_balance(masters: Sequence[Member], weights: Mapping[str, Fraction]) -> list[Move]:
    """Give each master slots in proportion to its weight, which is 1 unless its ID is listed."""
    weight = {master.id: weights.get(master.id, Fraction(1)) for master in masters}
    if not any(weight.values()):
        raise ClusterError("at least one master must have a weight above 0")
    total = sum(len(master.slots) for master in masters)
    exact = {id: total * share / sum(weight.values()) for id, share in weight.items()}
    quotas = {id: int(share) for id, share in exact.items()}
    # The odd slots stay with masters that have them already.
    rounded = sorted(
        (master for master in masters if exact[master.id] > quotas[master.id]),
        key=lambda master: len(master.slots) <= quotas[master.id],
    )
    for master in rounded[: total - sum(quotas.values())]:
        quotas[master.id] += 1
    return _moves_to_quotas(masters, quotas)


def plan_growth(target: Member, sources: Sequence[Member], total: int) -> list[Move]:
    """Take slots from whichever source has most, until `target` has `total`."""
    quotas = {source.id: len(source.slots) for source in sources}
    if not len(target.slots) <= total <= len(target.slots) + sum(quotas.values()):
        raise ClusterError(
            f"{target} cannot be brought up to {total} slots: it has {len(target.slots)}, "
            f"and the sources have {sum(quotas.values())}"
        )
    for _ in range(total - len(target.slots)):
        quotas[max(quotas, key=quotas.__getitem__)] -= 1
    return _moves_to_quotas([*sources, target], {**quotas, target.id: total})


def plan_drain(source: Member, targets: Sequence[Member]) -> list[Move]:
    """Give each of the source's slots to whichever target has fewest."""
    quotas = {target.id: len(target.slots) for target in targets}
    if source.slots and not targets:
        raise ClusterError(f"{source} is the only master, so its slots have nowhere to go")
    for _ in source.slots:
        quotas[min(quotas, key=quotas.__getitem__)] += 1
    return _moves_to_quotas([source, *targets], {**quotas, source.id: 0})


def plan_handover(target: Member, sources: Iterable[Member], slots: set[int]) -> list[Move]:
    moves = (Move(source, target, sorted(source.slots & slots)) for source in sources)
    return [move for move in moves if move.slots]


def _moves_to_quotas(masters: Sequence[Member], quotas: Mapping[str, int]) -> list[Move]:
    wanted = {master.id: max(0, quotas[master.id] - len(master.slots)) for master in masters}
    moves = []
    for source in masters:
        spare = sorted(source.slots)[quotas[source.id] :]
        for target in masters:
            if given := spare[: wanted[target.id]]:
                moves.append(Move(source, target, given))
                wanted[target.id] -= len(given)
                del spare[: len(given)]
    return moves
