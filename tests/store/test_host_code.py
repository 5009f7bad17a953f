"""The host's code never runs inside a unit. Each kind is set off in the middle of a transaction."""

import ctypes
import gc
import logging
import shutil
import signal
import sys
import threading
import time
import weakref

import pytest
import redis

import russet
from russet.declare.flags import Flag
from russet.kernel.hooks import Observer
from tests.support.waiting import eventually


class TimeLimit(BaseException):
    pass


@pytest.fixture
def store(tmp_path):
    with russet.Store(tmp_path / "data") as store:
        yield store


@pytest.fixture
def r(store):
    with russet.Redis(store=store) as r:
        r.mset({"a": 0, "b": 0})
        yield r


@pytest.fixture(params=["in one call", "through the pool"])
def transfer(request, store, r):
    """Runs a transaction, and a function between its two writes."""

    def run(midway):
        def notice(connection, command, argv):
            if command.name == "decrby":
                midway()

        observers, observer = store._backend.owner.engine.observers, Observer(Flag.WRITE, notice)
        observers.set(observer, True)
        try:
            with r.pipeline() as pipe:
                if request.param == "through the pool":
                    pipe.watch("a"), pipe.multi()
                pipe.decrby("a", 1).incrby("b", 1).execute()
        finally:
            observers.set(observer, False)

    return run


@pytest.fixture
def seen():
    return []


@pytest.fixture
def look(r, seen):
    return lambda *ignored: seen.append((r.mget("a", "b"), r.incr("looks")))


def logged(tmp_path, *keys):
    shutil.copytree(tmp_path / "data" / "appendonlydir", tmp_path / "copy" / "appendonlydir")
    with russet.Redis(tmp_path / "copy") as copy:
        return copy.mget(keys)


def assert_whole(tmp_path, seen):
    assert seen == [([b"-1", b"1"], 1)]
    assert logged(tmp_path, "a", "b", "looks") == [b"-1", b"1", b"1"]


@pytest.mark.parametrize("kind", ["finalizer", "weakref callback"])
def test_the_collector_waits(tmp_path, transfer, look, seen, kind):
    class Garbage:
        if kind == "finalizer":
            __del__ = look

    def litter():
        garbage = Garbage()
        garbage.cycle = garbage
        if kind == "weakref callback":
            weakref.finalize(garbage, look)
        del garbage
        return [[] for _ in range(50_000)]

    transfer(litter)
    gc.collect()
    eventually(gc.isenabled)  # The store's own thread pauses it too, for each tick.
    assert_whole(tmp_path, seen)


def test_a_collector_that_is_off_stays_off(transfer):
    gc.disable()
    try:
        transfer(lambda: None)
        assert not gc.isenabled()
    finally:
        gc.enable()


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGWINCH, signal.SIGPROF])
def test_a_signal_handler_waits(tmp_path, start_program, number):
    source = """
        import signal
        from russet.kernel.hooks import Observer
        store = russet.Store(sys.argv[1])
        r, number = russet.Redis(store=store), int(sys.argv[2])
        signal.signal(number, lambda *_: print(*map(int, r.mget("a", "b"))))
        notice = lambda _, command, argv: command.name == "decrby" and signal.raise_signal(number)
        store._backend.owner.engine.observers.set(Observer(1, notice), True)
        for _ in range(2):
            r.pipeline().decrby("a", 1).incrby("b", 1).execute()
    """
    assert start_program(source, tmp_path, int(number)).finish() == ["-1", "1", "-2", "2"]


def test_an_exception_from_another_thread_is_raised_afterwards(tmp_path, transfer, look, seen):
    target = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(TimeLimit)

    def impose_limit():
        thread = threading.Thread(target=ctypes.pythonapi.PyThreadState_SetAsyncExc, args=target)
        thread.start()
        thread.join()

    with pytest.raises(TimeLimit):
        transfer(impose_limit)
    look()
    assert_whole(tmp_path, seen)


@pytest.mark.parametrize("install", [sys.settrace, sys.setprofile])
def test_tracers_see_nothing_of_a_unit(store, transfer, install):
    lock, is_inside = store._backend.owner.engine.lock, set()

    def trace(frame, event, argument):
        is_inside.add(lock.is_mine and event == "call")
        return trace

    install(trace)
    try:
        transfer(lambda: None)
    finally:
        install(None)
    assert is_inside == {False}


def test_a_tracer_outlasts_the_stores_own_work(start_program):
    source = """
        engine = (store := russet.Store())._backend.owner.engine
        sys.settrace(lambda *event: None)
        with engine.working():
            print(engine.lock.is_mine)
    """
    assert start_program(source).finish() == ["True"]


def test_a_logging_handler_waits(tmp_path, transfer, look, seen):
    log, handler = logging.getLogger("russet"), logging.Handler(logging.WARNING)
    handler.emit = look
    log.addHandler(handler)
    try:
        transfer(lambda: log.warning("midway"))
    finally:
        log.removeHandler(handler)
    assert_whole(tmp_path, seen)


def test_an_arguments_own_methods_run_before_its_transaction(r):
    class Amount(int):
        def __repr__(self):
            return str(r.incr("a"))

    assert r.pipeline().get("a").incrby("b", Amount()).get("a").execute() == [b"1", 1, b"1"]


def test_a_call_with_the_stack_nearly_spent_is_whole_or_absent(tmp_path, r):
    def descend():
        try:
            descend()
        except RecursionError:
            r.pipeline().decrby("a", 1).bitfield("c").incrby("u8", 0, 1).execute().incr(
                "b"
            ).execute()

    descend()
    assert int(r.get("a")) == -int(r.get("b")) == -r.get("c")[0] < 0
    assert logged(tmp_path, "a", "b", "c") == r.mget("a", "b", "c")


def test_a_clock_may_call_its_store(tmp_path):
    clients = []

    def clock():
        if threading.current_thread() is caller:
            for client in clients:
                client.incr("readings")
        return time.time()

    caller = threading.current_thread()
    with russet.Redis(tmp_path / "data", clock=clock) as r:
        r.ping(), clients.append(r)
        first, _, _, last = r.pipeline().get("readings").incr("n").time().get("readings").execute()
        clients.clear()
        assert first == last == r.get("readings") == b"1"
        assert logged(tmp_path, "readings", "n") == [b"1", b"1"]


def test_what_a_clock_writes_is_not_both_in_a_rewrite_and_after_it(tmp_path):
    writers = []

    def clock():
        for writer in writers:
            writer.incr("readings")
        return time.time()

    with russet.Store(tmp_path, clock=clock, hz=500) as store:
        client = russet.Redis(store=store)
        writers.append(russet.Redis(store=store))
        client.pipeline().bgrewriteaof().execute()  # A transaction leaves it to the next tick.
        eventually(lambda: client.info()["aof_rewrites"])
        eventually(lambda: not client.info()["aof_rewrite_in_progress"])
        writers.clear()
        readings = client.get("readings")
    with russet.Redis(tmp_path) as reopened:
        assert reopened.get("readings") == readings


def test_a_clock_that_opens_its_store_while_that_is_opening_is_refused(tmp_path):
    outcomes = []

    def clock():
        if not outcomes and (tmp_path / ".russet" / "owner.lock").exists():
            outcomes.append("called")
            with pytest.raises(ConnectionError, match="while it was opening"):
                russet.Store(tmp_path, clock=clock)
            outcomes.append("refused")
        return time.time()

    with russet.Redis(tmp_path, clock=clock) as r:
        assert (r.incr("n"), outcomes) == (1, ["called", "refused"])


def test_a_clock_that_fails_refuses_the_whole_unit():
    is_broken = False
    with russet.Redis(clock=lambda: 1 / (not is_broken) + 1e9) as r:
        r.ping()
        is_broken = True
        for call in (lambda: r.incr("n"), r.pipeline().incr("n").incr("n").execute):
            with pytest.raises(redis.ResponseError, match=r"clock failed.*ZeroDivisionError"):
                call()
        is_broken = False
        assert r.get("n") is None


@pytest.mark.parametrize("ending", ["close", "rest"])
def test_a_close_outlasts_a_finalizer_on_the_stores_own_thread(tmp_path, ending):
    store, outcomes = russet.Store(tmp_path), []
    r, backend = russet.Redis(store=store), store._backend
    has_begun = threading.Event()

    def finalize():
        has_begun.set()
        eventually(lambda: not store._finalizer.alive)
        try:
            outcomes.append(r.get("k"))
        except redis.ConnectionError as error:
            outcomes.append(type(error))

    backend.owner.engine.timers.post(lambda: russet._core.defer(finalize))
    assert has_begun.wait(30)
    store.close() if ending == "close" else store._rest()
    assert outcomes == [redis.ConnectionError]


def test_dropping_a_pipeline_runs_no_code_that_could_swallow_a_time_limit(r):
    idle, watching, frames = r.pipeline().incr("a"), r.pipeline(), []
    watching.watch("a")
    sys.setprofile(lambda frame, event, argument: frames.append(event))
    del idle
    sys.setprofile(None)
    assert "call" not in frames
    del watching
    assert r.info("clients")["watching_clients"] == 0


@pytest.mark.parametrize("call", ["r.get('k')", "russet.Redis().get('k')"])
def test_a_finalizer_cannot_open_a_store_once_the_program_has_ended(tmp_path, start_program, call):
    source = f"""
        r = russet.Redis(sys.argv[1])
        r.close()

        class Session:
            def __del__(self, r=r, russet=russet):
                try:
                    {call}
                except Exception as error:
                    print("has ended" in str(error))

        session = Session()
    """
    assert start_program(source, tmp_path).finish() == ["True"]


def test_importing_leaves_the_interpreter_fit_for_a_tracer(start_program):
    program = start_program("russet.Redis; sys.settrace(lambda *_: None); print((lambda: 7)())")
    assert program.finish() == ["7"]


@pytest.mark.parametrize("threads", [1, 4])
def test_the_host_may_call_the_store_during_a_takeover(
    tmp_path, start_owner, start_program, threads
):
    source = """
        import concurrent.futures, contextlib, logging, signal
        r, handler = russet.Redis(sys.argv[1]), logging.Handler()
        handler.emit = lambda record: r.lpush("log", record.getMessage())
        logging.basicConfig(level=logging.INFO, handlers=[handler])
        with r.pipeline() as first, r.pipeline() as second:  # This leaves idle connections.
            first.watch("a"), second.watch("a")

        def beat(*_):
            r.incr("beats"), signal.setitimer(signal.ITIMER_REAL, 0.002)

        def work(_):
            while r.info("server")["process_id"] != os.getpid():
                logging.info("a job")

        signal.signal(signal.SIGALRM, beat), beat()
        with concurrent.futures.ThreadPoolExecutor() as pool:
            others = pool.map(work, range(1, int(sys.argv[2])))
            print("working"), work(0), list(others)
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        print(any(line.startswith(b"Loaded the log") for line in r.lrange("log", 0, -1)))
    """
    owner, guest = start_owner(tmp_path), start_program(source, tmp_path, threads)
    assert guest.line() == "working"
    owner.crash()
    assert guest.finish() == ["True"]


def test_a_close_is_not_undone_by_a_handler_of_what_it_logs(tmp_path, caplog):
    client, handler, refusals = russet.Redis(tmp_path, save="900 1"), logging.Handler(), []

    def emit(record):
        try:
            client.incr("records")
        except redis.ConnectionError as error:
            refusals.append(str(error))

    handler.emit = emit
    caplog.set_level(logging.INFO, "russet")
    logging.getLogger("russet").addHandler(handler)
    try:
        client.close()
    finally:
        logging.getLogger("russet").removeHandler(handler)
    assert "is closing" in refusals[0]
    assert client._own_store._backend.owner is None
