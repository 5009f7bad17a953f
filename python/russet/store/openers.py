"""What the processes that have opened a store may ask of its owner, whatever its ACL says.

They can read its files anyway. A client that merely reaches its socket cannot, and lacks the key.
"""

import hmac
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from russet.declare.declaration import Family
from russet.declare.replies import OK, CommandError, Value, raw, text
from russet.declare.settings import ConfigError, Setting
from russet.features.acl.access import Access
from russet.kernel.engine import Connection, Engine, Part
from russet.store.keywords import can_change

if TYPE_CHECKING:
    from russet.server.server import Server

log = logging.getLogger("russet")


class Openers(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.key = ""
        self.served: dict[tuple[str, int], int] = {}
        """By the host and the port that `Store.serve` was given, the port that it listens on."""
        self.on_change: Callable[[], object] = lambda: None
        self.admitted: set[Connection] = set()

    def reset_connection(self, connection: Connection) -> None:
        self.admitted.discard(connection)

    def serve(self, host: str, port: int) -> int:
        server = self._server()
        try:
            number = server.listen_tcp(self.served.get((host, port), port), host)
        except ConfigError:
            if port or (host, port) not in self.served:
                raise
            number = server.listen_tcp(port, host)  # Another program has taken the former one.
        self.served[host, port] = number
        return number

    def serve_again(self) -> None:
        """For a server that has just started."""
        for (host, _), port in self.served.items():
            try:
                self._server().listen_tcp(port, host)
            except ConfigError as error:
                log.warning("A port from serve() is lost: %s", error)

    def _server(self) -> "Server":
        from russet.server.server import Server

        return self.engine.part(Server)


subcommand = Family("connection", "@connection").within("client")
_INTERNAL = "noscript loading stale no_auth no_multi skip_monitor skip_slowlog"


@subcommand(_INTERNAL)
def client_configure(call: Connection, key: bytes, *pairs: bytes) -> Value:
    """Give an embedded store the settings of its newest opener; for russet's own use."""
    openers, settings = _admit(call, key), call.engine.settings
    values: dict[Setting[Any], object] = {}
    try:
        for name, word in zip(pairs[::2], pairs[1::2], strict=True):
            if not can_change(setting := call.engine.catalog.setting(text(name))):
                raise ConfigError(f"{setting.name} cannot change while the store is open")
            values[setting] = settings.completed(setting, setting.parse(text(word)))
        settings.change(call.engine, values)
    except ValueError as error:
        raise CommandError(f"ERR {error}") from None
    openers.on_change()
    return OK


@subcommand(_INTERNAL)
def client_serve(call: Connection, key: bytes, host: bytes, port: int) -> Value:
    """Have an embedded store listen on a port, and give its number; for russet's own use."""
    openers = _admit(call, key)
    try:
        number = openers.serve(text(host), port)
    except ConfigError as error:
        raise CommandError(f"ERR {error}") from None
    openers.on_change()
    return number


@subcommand(f"{_INTERNAL} allow_busy")
def client_admit(call: Connection, key: bytes) -> Value:
    """Sign in to an embedded store for a backup or a restore; for russet's own use."""
    _admit(call, key).admitted.add(call)
    call.engine.part(Access).sign_in(call, None)
    return OK


def _admit(call: Connection, key: bytes) -> Openers:
    openers = call.engine.existing(Openers)
    if not (openers and openers.key and hmac.compare_digest(raw(openers.key), key)):
        raise CommandError("ERR this is for the processes that have opened an embedded store")
    return openers
