from russet.declare.syntax import Argument, parse_syntax
from tests.support.wire import Error


def test_command_info_gives_the_flags_and_key_positions_that_redis_does(client, reference):
    ours = [info for info in client("COMMAND") if not info[0].startswith(b"delifeq")]
    ours = [info for info in ours if "module" not in info[2]]
    theirs = reference("COMMAND", "INFO", *(info[0] for info in ours))
    assert [info[:8] for info in ours] == [info[:8] for info in theirs]


def test_every_command_and_subcommand_that_both_peers_have_is_offered(
    client, reference, start_server
):
    with start_server("valkey").client() as valkey:
        common = set(valkey("COMMAND", "LIST")) & set(reference("COMMAND", "LIST"))
    assert len([name for name in common if b"|" not in name]) == 254
    assert common - set(client("COMMAND", "LIST")) == set()


def test_every_command_has_docs(client):
    assert len(client("COMMAND", "DOCS")) == 2 * client("COMMAND", "COUNT")


def test_getkeys_finds_counted_keys_and_refuses_a_false_count(client):
    assert client("COMMAND", "GETKEYS", "SINTERCARD", 2, "a", "b", "LIMIT", 1) == [b"a", b"b"]
    assert isinstance(client("COMMAND", "GETKEYS", "SINTERCARD", 3, "a"), Error)


def test_syntax_becomes_a_tree_of_arguments():
    choices = (Argument("nx", "pure-token", "NX"), Argument("seconds", "integer", "EX"))
    pair = (Argument("field", "string"), Argument("value", "string"))
    assert parse_syntax("key [NX | EX seconds] field value [field value ...]") == (
        Argument("key", "key"),
        Argument("choice", "oneof", optional=True, parts=choices),
        Argument("field", "block", multiple=True, parts=pair),
    )
    assert parse_syntax("") == ()


def test_docs_give_the_releases_and_the_key_specifications_that_redis_does(client, reference):
    def paired(flat):
        return dict(zip(flat[::2], flat[1::2], strict=True))

    def key_specs(docs):
        for argument in map(paired, docs.get(b"arguments", ())):
            yield from key_specs(argument)
            if argument[b"type"] == b"key":
                yield argument[b"key_spec_index"]

    ours, theirs = (paired(each("COMMAND", "DOCS")) for each in (client, reference))
    for name in ours.keys() & theirs.keys():
        mine, their = paired(ours[name]), paired(theirs[name])
        assert all(isinstance(number, int) for number in key_specs(mine))
        if their[b"group"] != b"module":
            for field in (b"since", b"doc_flags", b"deprecated_since"):
                assert mine.get(field) == their.get(field), name
    for name in (b"get", b"mset", b"copy", b"lmove", b"sort", b"zunionstore"):
        assert list(key_specs(paired(ours[name]))) == list(key_specs(paired(theirs[name])))
