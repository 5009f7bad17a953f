import pytest

from russet.assembly.standard import standard_catalog
from russet.declare.flags import ACL_CATEGORIES
from russet.kernel.absent_commands import ABSENT_CATEGORIES, is_absent
from tests.support.wire import OK

BANS = "+@all -hotkeys -cluster|migration -@search -ft.dropindex"


@pytest.mark.parametrize("kind", ["redis", "valkey"])
def test_a_rule_may_name_every_command_and_category_of_a_peer(start_server, client, kind):
    with start_server(kind).client() as peer:
        names = [*peer("COMMAND", "LIST"), *(b"@" + name for name in peer("ACL", "CAT"))]
    for sign in b"+", b"-":
        assert client("ACL", "SETUSER", "u", *(sign + name for name in names)) == OK


def test_nothing_that_russet_has_counts_as_absent():
    assert not [command.name for command in standard_catalog().by_number if is_absent(command.name)]
    assert set(ABSENT_CATEGORIES).isdisjoint(ACL_CATEGORIES)


@pytest.mark.parametrize(
    "rules",
    [
        "+@all -HOTKEYS +hotkeys|get -vadd",
        "+hotkeys|get +hotkeys|stop -hotkeys +vdim|first",
        "+cluster -cluster|migration (+@all -xnack)",
        "-hotkey",
        "+hotkeys|nonsense",
        "-vdim|first",
        "+hotkeys|get|x",
    ],
)
def test_rules_are_listed_or_refused_as_in_redis(client, reference, rules):
    ours, theirs = (
        each.pipeline(
            [("ACL", "SETUSER", "u", *rules.split()), ("ACL", "LIST"), ("ACL", "DELUSER", "u")]
        )
        for each in (client, reference)
    )
    assert ours == theirs


@pytest.mark.parametrize("is_in_acl_file", [False, True])
def test_a_ban_is_saved_and_read_again(start_server, tmp_path, is_in_acl_file):
    config, users = tmp_path / "redis.conf", tmp_path / "users.acl"
    users.write_text(f"user shop on nopass {BANS}\n")
    others = f"aclfile {users}\n" if is_in_acl_file else users.read_text()
    config.write_text(f"rename-command clusterscan ''\n{others}")
    with start_server("russet", config).client() as client:
        assert client("ACL", "SETUSER", "shop", "-vsim") == OK
        assert client("CONFIG", "REWRITE") == OK
        assert not is_in_acl_file or client("ACL", "SAVE") == OK
    assert "rename-command clusterscan ''\n" in config.read_text()
    with start_server("russet", config).client() as client:
        assert client("ACL", "LIST")[1].decode().endswith(f"{BANS} -vsim")


def test_a_saved_ban_holds_on_a_server_that_has_the_command(start_server, client, tmp_path):
    client("ACL", "SETUSER", "shop", "on", "nopass", "~*", "+@all", "-hotkeys")
    (users := tmp_path / "users.acl").write_bytes(b"\n".join(client("ACL", "LIST")))
    with start_server("redis", aclfile=users).client() as redis:
        assert b"no permissions" in redis("ACL", "DRYRUN", "shop", "HOTKEYS", "GET")
