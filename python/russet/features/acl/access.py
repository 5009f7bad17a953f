"""An engine's users, and which of them each connection is.

A connection that has signed in as a user who may do everything has no gate, and so pays nothing.
"""

from collections.abc import Callable, Iterable

from russet.declare.contributions import Fields
from russet.declare.flags import Flag
from russet.declare.replies import CommandError, raw, text
from russet.declare.setting_types import Choice, Text
from russet.declare.settings import Setting
from russet.features.acl.denials import DenialLog, Incident
from russet.features.acl.permissions import PERMISSION_GATE, USER, context_of, refusal_at_exec
from russet.features.acl.user import DEFAULT_NAME, User, password_hash
from russet.features.pubsub.channels import PubSub
from russet.kernel.engine import Connection, Engine, Part, Request, Slot
from russet.kernel.hooks import Gate, Stage

CREDENTIALS = Slot[tuple[bytes, bytes]]()
"""For a connection with no socket: the name and the password by which it last signed in."""

_NO_AUTH = int(Flag.NO_AUTH)


class Access(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.users = {DEFAULT_NAME: self.stock_default_user()}
        self._strangers: set[Connection] = set()
        """Those that arrived while a password was needed, and have not given one."""
        self.sign_in_node: Callable[[Connection, bytes], None] = _refuse_node
        """Checks the secret that the nodes of a cluster share."""
        engine.on_connect.append(self._greet)
        engine.recheck = refusal_at_exec

    @property
    def default_needs_password(self) -> bool:
        return self.users[DEFAULT_NAME].needs_password

    @property
    def grants_all_channels(self) -> bool:
        """To a new user or selector."""
        return self.engine.settings[PUBSUB_DEFAULT] == "allchannels"

    def sorted_users(self) -> list[User]:
        return [user for _, user in sorted(self.users.items())]

    def stock_default_user(self) -> User:
        """The default user where no rules describe it: all rights, behind `requirepass`."""
        user = User.blank(DEFAULT_NAME, all_channels=True)
        for rule in (b"on", b"~*", b"+@all", _password_rule(self.engine.settings[REQUIREPASS])):
            user.apply(rule, all_channels=True)
        return user

    def authenticate(self, connection: Connection, name: bytes, password: bytes, by: bytes) -> None:
        """Sign in, or raise. `by` is the command, for the log."""
        # Hashing comes first, so that the time taken does not tell which users exist.
        digest, user = password_hash(password), self.users.get(name)
        if user is None or not user.accepts(digest):
            incident = Incident("auth", context_of(connection), by, name)
            self.engine.part(DenialLog).record(connection, incident)
            raise CommandError("WRONGPASS invalid username-password pair or user is disabled.")
        self.sign_in(connection, user)
        if connection.descriptor < 0:
            CREDENTIALS.set(connection, (name, password))

    def sign_in_by_certificate(self, connection: Connection, name: bytes) -> None:
        """With no such user, or one that is off, the connection stays as it was."""
        if (user := self.users.get(name)) and user.enabled:
            self.sign_in(connection, user)
        else:
            incident = Incident("tls-cert", "toplevel", b"", name)
            self.engine.part(DenialLog).record(connection, incident)

    def sign_in(self, connection: Connection, user: User | None) -> None:
        """With `None` nothing is checked, as for the link to a master."""
        self._strangers.discard(connection)
        self._assign(connection, user)

    def change(
        self, users: Iterable[User], removed: Iterable[bytes] = (), by: Connection | None = None
    ) -> None:
        """Connections follow their users, or close if a user or a subscription of theirs goes."""
        for name in list(removed):
            del self.users[name]
        self.users.update((user.name, user) for user in users)
        for connection in list(self.engine.connections.values()):
            if (former := USER.of(connection)) is None:
                continue
            if (user := self.users.get(former.name)) is former:
                continue
            # The rest of a transaction may yet run on a connection that is closing.
            self._assign(connection, user or User.blank(former.name, all_channels=False))
            if user is None or not _may_stay_subscribed(connection, user):
                connection.dismiss(by)

    def reset_connection(self, connection: Connection) -> None:
        if USER.of(connection) and not connection.released:
            self._greet(connection)

    def release_connection(self, connection: Connection) -> None:
        self._strangers.discard(connection)

    def describe(self, connection: Connection) -> Fields:
        user = USER.of(connection)
        return {"user": text(user.name)} if user else {}

    @property
    def _is_open(self) -> bool:
        return self.users[DEFAULT_NAME].enabled and not self.default_needs_password

    def _greet(self, connection: Connection) -> None:
        if self._is_open:
            self._strangers.discard(connection)
        else:
            self._strangers.add(connection)
        self._assign(connection, self.users[DEFAULT_NAME])

    def _assign(self, connection: Connection, user: User | None) -> None:
        authenticated = connection not in self._strangers or self._is_open
        restricted = user is not None and user.is_restricted
        USER.set(connection, user)
        if authenticated != connection.authenticated:
            connection.authenticated = authenticated
            connection.gates.set(_AUTHENTICATION_GATE, not authenticated)
        if restricted != connection.restricted:
            connection.restricted = restricted
            connection.gates.set(PERMISSION_GATE, restricted)


def _may_stay_subscribed(connection: Connection, user: User) -> bool:
    if (held := connection.engine.part(PubSub).subscribers.get(connection)) is None:
        return True
    return all(
        user.allows_channel(name, is_pattern=names is held.patterns)
        for names in (held.channels, held.shard_channels, held.patterns)
        for name in names
    )


def _refuse_node(connection: Connection, secret: bytes) -> None:
    raise CommandError("ERR Cannot authenticate as an internal connection on non-cluster instances")


def _refuse_stranger(request: Request) -> None:
    if not request.command.bits & _NO_AUTH:
        raise CommandError("NOAUTH Authentication required.")


_AUTHENTICATION_GATE = Gate(Stage.AUTHENTICATION, Flag.ANY, _refuse_stranger)


def _password_rule(password: str) -> bytes:
    return b">" + raw(password) if password else b"nopass"


def _require_password(engine: Engine, password: str) -> None:
    access = engine.part(Access)
    user = access.users[DEFAULT_NAME].copy()
    for rule in (b"resetpass", _password_rule(password)):
        user.apply(rule, access.grants_all_channels)
    access.change([user])


PUBSUB_DEFAULT = Setting(
    "acl-pubsub-default",
    Choice("allchannels", "resetchannels"),
    "resetchannels",
    "Whether a new user may use every channel, or none.",
)
REQUIREPASS = Setting(
    "requirepass",
    Text(),
    "",
    "The password of the default user; empty for none.",
    apply=_require_password,
    secret=True,
)
