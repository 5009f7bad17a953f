from types import ModuleType

from russet._core._bloom import BloomFilter as BloomFilter
from russet._core._bloom import CountingBloomFilter as CountingBloomFilter
from russet._core._dispatch import CommandCore as CommandCore
from russet._core._dispatch import CommandTable as CommandTable
from russet._core._dispatch import ConnectionCore as ConnectionCore
from russet._core._dispatch import Converter as Converter
from russet._core._dispatch import EngineCore as EngineCore
from russet._core._dispatch import HotKeyMeter as HotKeyMeter
from russet._core._dispatch import Origin as Origin
from russet._core._dispatch import Poller as Poller
from russet._core._dispatch import RecoveredReceipts as RecoveredReceipts
from russet._core._dispatch import Signature as Signature
from russet._core._dispatch import SlotMeter as SlotMeter
from russet._core._embedded import Decoder as Decoder
from russet._core._embedded import GuestSocket as GuestSocket
from russet._core._embedded import HotMethods as HotMethods
from russet._core._embedded import RemoteConnection as RemoteConnection
from russet._core._embedded import ReplyBuffer as ReplyBuffer
from russet._core._embedded import Shortcut as Shortcut
from russet._core._embedded import may_skip_redis_py as may_skip_redis_py
from russet._core._host import PythonTime as PythonTime
from russet._core._host import ShieldedLock as ShieldedLock
from russet._core._host import await_thread as await_thread
from russet._core._host import defer as defer
from russet._core._host import forget_other_threads as forget_other_threads
from russet._core._host import is_shielded as is_shielded
from russet._core._host import uninterrupted as uninterrupted
from russet._core._keyspace import Db as Db
from russet._core._keyspace import Keyspace as Keyspace
from russet._core._log import LogAppender as LogAppender
from russet._core._lua import LuaFunction as LuaFunction
from russet._core._lua import LuaVm as LuaVm
from russet._core._persistence import DamageError as DamageError
from russet._core._persistence import LoadedSnapshot as LoadedSnapshot
from russet._core._persistence import SlotSnapshot as SlotSnapshot
from russet._core._persistence import Snapshot as Snapshot
from russet._core._persistence import dump_functions as dump_functions
from russet._core._persistence import find_log_damage as find_log_damage
from russet._core._persistence import replay_log as replay_log
from russet._core._persistence import undump_functions as undump_functions
from russet._core._platform import start_detached as start_detached
from russet._core._replication import MasterStream as MasterStream
from russet._core._replication import strip_annotations as strip_annotations
from russet._core._reply import CommandError as CommandError
from russet._core._reply import Reply as Reply
from russet._core._text import encode_request as encode_request
from russet._core._text import first_request as first_request
from russet._core._text import format_float as format_float
from russet._core._text import glob_matches as glob_matches
from russet._core._text import globs_matching as globs_matching
from russet._core._text import key_slot as key_slot
from russet._core._text import parse_float as parse_float
from russet._core._text import parse_int as parse_int
from russet._core._text import parse_seconds as parse_seconds
from russet._core._text import quote_word as quote_word
from russet._core._text import split_reply as split_reply
from russet._core._text import split_requests as split_requests
from russet._core._text import split_words as split_words

__version__: str
ABANDONED_REQUEST: bytes
"""Stands for a request that there was no memory to hold."""
FLAG_BITS: dict[str, int]
"""By name, the bits of the command flags that the dispatch loop reads."""
NO_MEMORY: str
TYPE_NAMESPACES: dict[str, ModuleType]
"""The `native` module of each type, by its full name."""

def monotonic() -> float: ...
def purge_memory() -> None: ...
def allocator_name() -> str: ...
def allocator_stats() -> str: ...
def type_folders() -> list[tuple[str, str]]: ...
