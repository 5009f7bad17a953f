"""What passes between the state machine and its driver, and between one Sentinel and another."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias

from russet.sentinel.addresses import Address

if TYPE_CHECKING:
    from russet.sentinel.links import InstanceLink

HELLO_CHANNEL = "__sentinel__:hello"
ID_LENGTH = 40
NOBODY = "*"
LAST_EPOCH = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Refusal:
    """An error reply."""

    text: str


Request: TypeAlias = tuple[str, ...]
Answer: TypeAlias = "str | int | Refusal | list[Answer] | None"


@dataclass(slots=True)
class Open:
    """Connect, and tell the link with `connected`, `received` and `lost` how it goes."""

    link: "InstanceLink"
    ip: str
    port: int


@dataclass(slots=True)
class Send:
    link: "InstanceLink"
    requests: list[Request]


@dataclass(slots=True)
class Close:
    """Drop the connection, and tell the link no more about it."""

    link: "InstanceLink"


@dataclass(slots=True)
class Resolve:
    """Look a name up, and give the result to `Directory.learn`."""

    host: str


@dataclass(slots=True)
class Event:
    """To be logged, and published on the channel `name`."""

    level: int
    name: str
    message: str


@dataclass(slots=True)
class Complaint:
    """To be logged."""

    message: str


@dataclass(slots=True)
class RunScript:
    words: tuple[str, ...]


@dataclass(slots=True)
class Crash:
    """End the process, as SENTINEL SIMULATE-FAILURE has asked."""


Output: TypeAlias = Open | Send | Close | Resolve | Event | Complaint | RunScript | Crash


class Vote(NamedTuple):
    """A restart keeps the epoch and forgets the leader, which is enough not to vote twice."""

    leader: str = NOBODY
    epoch: int = 0


class Hello(NamedTuple):
    """A Sentinel says who it is, and where it believes a master to be."""

    sender: Address
    sender_id: str
    current_epoch: int
    name: str
    master: Address
    config_epoch: int

    def __str__(self) -> str:
        sender = (*self.sender, self.sender_id, self.current_epoch)
        return ",".join(map(str, (*sender, self.name, *self.master, self.config_epoch)))

    @classmethod
    def parse(cls, message: str) -> Self | None:
        try:
            host, port, sender_id, current_epoch, rest = message.split(",", 4)
            name, master_host, master_port, config_epoch = rest.rsplit(",", 3)
            sender, master = Address.parse(host, port), Address.parse(master_host, master_port)
            epochs = parse_epoch(current_epoch), parse_epoch(config_epoch)
            return cls(sender, parse_id(sender_id), epochs[0], name, master, epochs[1])
        except ValueError:
            return None


def parse_epoch(word: str) -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 20 and int(word) <= LAST_EPOCH):
        raise ValueError(f"an epoch is a whole number from 0 to {LAST_EPOCH}")
    return int(word)


def parse_id(word: str) -> str:
    if not (len(word) == ID_LENGTH and word.isascii() and word.isalnum()):
        raise ValueError(f"a Sentinel's ID has {ID_LENGTH} letters and digits")
    return word
