"""Scripts run on the caller's thread, whose stack may be small."""

import json
import sys

import pytest
import redis

import russet

SMALLEST = 64 if sys.version_info < (3, 14) else 96  # CPython keeps 32 KB for itself.
NESTED = "local t = {} for i = 1, 900 do t = {t} end "
ENDLESS = {
    "pcall": "local function f() local ok, e = pcall(f) error(e, 0) end f()",
    "xpcall": "local function f() xpcall(f, f) end f() return 1",
    "gsub": "local function f() string.gsub('a', 'a', f) end f()",
    "sort": "local function f() table.sort({1, 2}, f) end f()",
    "foreach": "local function f() table.foreach({1}, f) end f()",
    "index": "return setmetatable({}, {__index = function(t, k) return t[k] end}).x",
    "tostring": "return tostring(setmetatable({}, {__tostring = tostring}))",
    "iterator": "local function f() for _ in f do end end f()",
    "coroutine": "local function f() coroutine.wrap(f)() end f()",
    "load": "local function f() load(f) error('deep') end f()",
    "parentheses": "assert(loadstring(string.rep('(', 500)))",
    "functions": "assert(loadstring(string.rep('return function() ', 500)))",
    "json text": "cjson.decode(string.rep('[', 100000))",
    "json table": "local t = {} t.t = t cjson.encode(t)",
    "commands": """local function f()
        redis.call('PFCOUNT', 'visits', 'none') redis.call('DUMP', 'text') redis.pcall('NOPE')
        string.gsub('a', 'a', f)
    end f()""",
    "commands in small steps": """local function f()
        redis.call('PFMERGE', 'all', 'visits') redis.call('DUMP', 'text') redis.log(0, 'deeper')
        string.format('%99.99f', 1e300) string.find(('a'):rep(32), ('a?'):rep(32))
        table.foreach({1}, f)
    end f()""",
}
DEEP = {
    "json": NESTED + "return #cjson.encode(cjson.decode(cjson.encode(t)))",
    "json past its usual limit": """local json = cjson.new()
        json.decode_max_depth(5000) json.encode_max_depth(5000)
        return #json.encode(json.decode(('['):rep(3000) .. (']'):rep(3000)))""",
    "msgpack": "return #cmsgpack.unpack(('\\145'):rep(3000) .. '\\1')",
    "packing": NESTED + "return #cmsgpack.pack(t)",
    "options": "return #string.match(('a'):rep(5000), ('a?'):rep(5000))",
    "repetitions": "return #string.match(('ab'):rep(3000), ('a*b+'):rep(3000) .. '$')",
    "source": "return " + "(" * 150 + "7" + ")" * 150,
    "callbacks": """local function f(n)
        return n == 0 and 'x' or (string.gsub('a', 'a', function() return f(n - 1) end))
    end return #f(90)""",
}
ON_A_THREAD = """
    import json, threading, redis
    r, outcomes = russet.Redis(), {}
    r.pfadd("visits", *range(5000))
    r.set("text", "words " * 1000)
    def run():
        for name, source in json.loads(sys.argv[2]).items():
            try:
                reply, depth = r.eval(source, 0), 0
                while isinstance(reply, list | dict):
                    items = reply.values() if isinstance(reply, dict) else reply
                    reply, depth = next(iter(items), None), depth + 1
                outcomes[name] = "error" if isinstance(reply, Exception) else depth or reply
            except redis.ResponseError:
                outcomes[name] = "error"
    threading.stack_size(int(sys.argv[1]) << 10)
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
    print(json.dumps(outcomes))
"""


def outcome(client, source):
    try:
        return client.eval(source, 0)
    except redis.ResponseError as error:
        return str(error)


@pytest.fixture
def peer(shared_redis):
    with redis.Redis(port=shared_redis.port) as client:
        yield client


@pytest.mark.parametrize("kilobytes", [SMALLEST, 128, 256, 512])
def test_a_deep_script_gives_its_result_or_an_error(start_program, peer, kilobytes):
    others = {
        "reply": NESTED + "return t",
        "cycle": "local t = {} t[1] = t return t",
        "map": "local t = {} t.map = {t} return t",
        "plain": "return select(2, pcall(redis.call, 'INCR', cjson.decode('[\"n\"]')[1]))",
    }
    program = start_program(ON_A_THREAD, kilobytes, json.dumps(ENDLESS | DEEP | others))
    outcomes = json.loads(program.line())
    program.finish()
    assert [name for name in ENDLESS if outcomes[name] != "error"] == ["xpcall"]
    for name, source in DEEP.items():
        assert outcomes[name] in ("error", peer.eval(source, 0)), name
    assert outcomes["reply"] in ("error", 901)
    assert (outcomes["cycle"], outcomes["map"], outcomes["plain"]) == ("error", "error", 1)


def test_a_stack_that_is_too_small_for_any_script_gives_an_error(start_program):
    program = start_program(ON_A_THREAD, SMALLEST - 28, json.dumps({"plain": "return 1"}))
    assert json.loads(program.line()) == {"plain": "error"}
    program.finish()


@pytest.mark.parametrize("name", [*ENDLESS, *DEEP])
def test_an_ordinary_stack_gives_what_redis_does(peer, name):
    source = (ENDLESS | DEEP)[name]
    with russet.Redis() as client:
        assert outcome(client, source) == outcome(peer, source)


def test_a_guest_reads_a_reply_that_nests_more_deeply_than_its_stack_could(
    tmp_path, start_owner, start_program
):
    start_owner(tmp_path)
    source = ON_A_THREAD.replace("russet.Redis()", "russet.Redis(sys.argv[3])")
    scripts = json.dumps({"reply": NESTED + "return t"})
    assert json.loads(start_program(source, 128, scripts, tmp_path).line()) == {"reply": 901}
