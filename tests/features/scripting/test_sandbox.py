import ctypes
import logging

import pytest

from russet import _core
from russet.features.scripting import machine
from tests.support.wire import Error


@pytest.fixture
def run(client):
    return lambda source, *arguments: client("EVAL", source, 0, *arguments)


@pytest.mark.parametrize(
    "name",
    ["io", "debug", "package", "require", "dofile", "loadfile", "print", "setfenv", "newproxy"],
)
def test_nothing_reaches_the_host(run, name):
    assert f"nonexistent global variable '{name}'" in run(f"return {name}").text


def test_os_has_only_its_clock(run):
    assert run("local n = {} for k in pairs(os) do n[#n + 1] = k end return n") == [b"clock"]


@pytest.mark.parametrize(
    "change",
    [
        "x = 1",
        "_G.tostring = nil",
        "redis.call = 1",
        "server.call = 1",
        "string.len = 1",
        "rawset(_G, 'x', 1)",
        "rawget(_G, 'math').pi = 3",
        "select(2, pairs(cjson)).encode = 1",
        "table.insert(bit, 1)",
        "setmetatable(table, nil)",
        "getmetatable(_G).__index = 1",
        "getmetatable('').__index = 1",
        "getmetatable('').__index.len = 1",
        "loadstring('x = 1')()",
        "coroutine.wrap(function() x = 1 end)()",
    ],
)
def test_shared_tables_are_read_only(run, change):
    assert "Attempt to modify a readonly table" in run(change).text


@pytest.mark.parametrize("value", ["1", "nil", "true", "type", "cjson.null"])
def test_basic_types_take_no_metatable(run, value):
    assert "table expected" in run(f"setmetatable({value}, {{}})").text


@pytest.mark.parametrize(
    "loader", ["loadstring(code)", "load(function() local c = code; code = nil return c end)"]
)
def test_bytecode_is_not_loaded(run, loader):
    function, message = run(
        f"local code = string.dump(function() end) local f, e = {loader} return {{type(f), e}}"
    )
    assert function == b"nil"
    assert b"unexpected symbol" in message


def test_bytecode_is_not_a_script(run):
    assert "Error compiling" in run(run("return string.dump(function() end)")).text


def test_collecting_garbage_in_a_reader_does_not_disturb_the_compiler(run):
    source = """
        local pieces = {'error(', '"late"', ')'}
        local f = load(function() collectgarbage() return table.remove(pieces, 1) end, '=n1')
        return select(2, pcall(f))"""
    assert run(source) == b"n1:1: late"


@pytest.mark.parametrize("bounds", ["1, 8000", "0, 2^31 - 1", "-2^31, 2^31 - 1", "-2, 2^31 - 1"])
def test_unpack_refuses_a_huge_range_in_a_way_that_pcall_catches(run, bounds):
    assert run(f"return {{pcall(unpack, {{}}, {bounds})}}") == [None, b"too many results to unpack"]


@pytest.mark.parametrize(
    "source",
    [
        "local function f() return 1 + f() end f()",
        "local function f() string.gsub('a', 'a', f) end f()",
        "local function f() coroutine.wrap(f)() end f()",
        "local t = setmetatable({}, {__index = function(t, k) return t[k] + 1 end}) return t.x",
        "return string.find(('a'):rep(300000), ('a?'):rep(300000))",
        "cjson.decode_max_depth(1e9) cjson.decode(('['):rep(1e6))",
        "cjson.encode_max_depth(1e9) local t = {} t[1] = t cjson.encode(t)",
        "cmsgpack.unpack(('\\145'):rep(1e6))",
        "local t = {} t[1], t[2] = t, t return t",
        "return " + "(" * 1000,
    ],
    ids=range(10),
)
def test_endless_recursion_is_an_error(run, source):
    assert isinstance(run(source), Error)
    assert run("return 1") == 1


@pytest.mark.parametrize(
    "source",
    [
        "local t = {} for i = 1, 1e9 do t[i] = i end",
        "local s = 'x' for i = 1, 60 do s = s .. s end",
        "local t for i = 1, 1e9 do t = {t, cjson.decode('[1]')} end",
        "return string.rep('x', 1e12)",
        "local t = {} for i = 1, 60 do t = {t, t} end return cjson.encode(t)",
        "local t = {} for i = 1, 30 do t[i] = t end return cmsgpack.pack(t)",
    ],
)
def test_endless_allocation_is_an_error(run, monkeypatch, source):
    monkeypatch.setattr(machine, "MEMORY_LIMIT", 1 << 18)
    assert "not enough memory" in run(source).text
    assert run("return #string.rep('x', 100000)") == 100000


def test_a_reply_cannot_outgrow_the_memory_limit(run, monkeypatch):
    monkeypatch.setattr(machine, "MEMORY_LIMIT", 1 << 18)
    assert "too large" in run("local t = {} for i = 1, 60 do t = {t, t} end return t").text


def test_a_huge_source_is_refused(run):
    assert "longer than 64 MB" in run(b" " * (2**26 + 1)).text


def test_an_error_stays_one_line(run):
    assert "a  +OK script: " in run("error('a\\r\\n+OK')").text


def test_a_logged_message_stays_one_line(run, caplog):
    with caplog.at_level(logging.WARNING, "russet"):
        run("redis.log(redis.LOG_WARNING, 'a\\nb', 7)")
    assert caplog.messages == ["a\\x0ab 7"]


@pytest.mark.parametrize("symbol", ["lua_newstate", "lua_pcall", "luaL_loadbuffer", "luaopen_base"])
def test_no_lua_symbol_is_exported(symbol):
    assert not hasattr(ctypes.CDLL(_core.__file__), symbol)


@pytest.mark.parametrize(
    "source",
    [
        "return {type(getmetatable(redis)), type(getmetatable(string)), type(getmetatable(cjson))}",
        "return getmetatable(setmetatable({}, {__metatable = false})) == false",
        "return {getmetatable('').__index == string, pcall(getmetatable)}",
        "return {pcall(cjson.encode, os)}",
        "return cmsgpack.pack(os)",
        "return {type(getmetatable(_G).__index), string.gfind == string.gmatch}",
        "return {xpcall(error, function() error('again') end)}",
        "local json = cjson.new() json.decode_array_with_array_mt(true) "
        "local mark = getmetatable(json.decode('[]')) "
        "return {json.encode(setmetatable({}, mark)), mark.__is_cjson_array, getmetatable(mark), "
        "(pcall(rawset, mark, 1, 1)), json.encode(setmetatable(json.decode('[]'), nil))}",
    ],
)
def test_the_guards_do_not_show(run, reference, source):
    assert run(source) == reference("EVAL", source, 0)


def test_the_deprecated_functions_can_be_asked_for(engine, run):
    engine.settings[machine.DEPRECATED_API] = True
    assert run("local f = function() return x end setfenv(f, {x = 7}) return f()") == 7
    assert run("return getfenv() == _G and getfenv(type) == _G") == 1
    for change in ("getfenv(0).x = 1", "setfenv(0, {})"):
        assert "readonly table" in run(change).text
    finalized = """
        local calls, proxy = 0, newproxy(true)
        getmetatable(proxy).__len = function() return 3 end
        getmetatable(proxy).__gc = function() calls = calls + 1 error('raised') end
        for _ = 1, 10000 do cjson.encode{type(newproxy(proxy))} end
        collectgarbage()
        return {#proxy, calls}"""
    assert run(finalized) == [3, 0]
