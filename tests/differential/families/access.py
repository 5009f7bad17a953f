"""Users, and the commands on a connection. The connection itself keeps every right."""

from tests.differential.comparing import by_form
from tests.differential.grammar import Shape, shapes

RULES = [
    *("on", "off", "ON", "nopass", "resetpass", "reset", ">p", "<p", ">q", "#" + "a" * 64, "!x"),
    *("~a", "~[bc]", "%R~b", "%W~b", "%rw~c", "%X~a", "%~a", "~*", "allkeys", "resetkeys"),
    *("&a", "&b*", "&*", "resetchannels", "clearselectors", "skip-sanitize-payload", "", "x"),
    *("+@all", "+@all", "-@all", "+@read", "-@write", "+@slow", "-@fast", "-@dangerous", "+@x"),
    *("+get", "-get", "+SET", "+client", "-client|id", "+client|list", "+client|x", "+get|a|b"),
    *("+select|1", "-select|1", "-select", "+config|get|a", "+@pubsub", "-@connection"),
    *("(+@all ~d &a)", "()", "(on)", "(+get", "%R~*", "+copy)", "-@array"),
]
TRIED = (
    "(GET <key> | SET <key> 1 [GET] | COPY <key> <key> | EXISTS <key>+ | MSET (<key> 1)+"
    " | SELECT <db> | CLIENT (ID | LIST) | COMMAND COUNT | PUBLISH <key> x | SPUBLISH <key> x"
    " | SUBSCRIBE <key>+ | PSUBSCRIBE <pattern> | EVAL x <count> <key>+ | AUTH x"
    " | ZUNIONSTORE <key> <count> <key>+ | XREAD STREAMS <key> 0)"
)
SHAPES = shapes(
    Shape(
        "ACL SETUSER <user> <rule>+",
        weight=6,
        damage=0,
        then=lambda request: [["ACL", "GETUSER", request[2]], ["ACL", "LIST"]],
    ),
    Shape(f"ACL DRYRUN <user> {TRIED}", weight=10),
    "ACL (USERS | WHOAMI | DELUSER <user> | LOAD | SAVE)",
    Shape("ACL CAT (x | x x)", damage=0),
    Shape("ACL (GENPASS | genpass | GenPass) <int>", by_form),
    "(acl log | CLIENT Pause | slowlog GET | function Flush | PUBSUB channels) x x x x",
    Shape("AUTH [nobody] x", damage=0),
    Shape("HELLO (1 | x | 4 | 2 AUTH nobody x | 3 SETNAME | 2 AUTH x)", damage=0),
    f"COMMAND (GETKEYS | GETKEYSANDFLAGS) {TRIED}",
    "CLIENT (SETNAME <member> | GETNAME | SETINFO (lib-name | LIB-VER | x) <member>)",
    "CLIENT (NO-TOUCH | NO-EVICT) (on | OFF)",
    Shape("CLIENT UNBLOCK <int> [TIMEOUT | ERROR | x]", damage=0),
    Shape("CLIENT KILL ID (0 | x | 999999) [TYPE x | USER x | MAXAGE <int> | SKIPME]", damage=0),
    "OBJECT FREQ <key>",
    user=["u", "v"],
    rule=RULES,
)
