import pytest

import russet


@pytest.mark.parametrize("is_durable", [False, True])
def test_a_child_reaches_the_same_store(tmp_path, start_program, is_durable):
    source = """
        import warnings
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        r = russet.Redis(sys.argv[1])
        r.incr("n")
        for ending in (os._exit, sys.exit):
            if not (child := os.fork()):
                print(r.incr("n"), r.info()["process_id"] == os.getppid())
                ending(0)
            os.waitpid(child, 0)
            print(r.incr("n"))
    """
    program = start_program(source, tmp_path if is_durable else ":memory:")
    assert program.finish() == ["2", "True", "3", "4", "True", "5"]
    if is_durable:
        with russet.Redis(tmp_path) as client:
            assert client.get("n") == b"5"


ORPHAN = """
    import redis
    r = russet.Redis(sys.argv[1])
    r.incr("n")
    if os.fork():
        os.kill(os.getpid(), 9)
    sys.stdin.readline()
    try:
        print(r.incr("n"))
    except redis.ConnectionError as error:
        print(error)
"""


def test_a_child_keeps_no_lock_of_its_dead_parent(tmp_path, start_program):
    program = start_program(ORPHAN, tmp_path)
    program.wait(60)
    with russet.Redis(tmp_path) as client:
        assert client.incr("n") == 2
        program.tell()
        assert program.line() == "3"


def test_a_child_takes_over_from_its_dead_parent(tmp_path, start_program):
    program = start_program(ORPHAN, tmp_path)
    program.wait(60)
    program.tell()
    assert program.line() == "2"


def test_a_child_is_told_that_a_store_in_memory_died_with_its_parent(start_program):
    program = start_program(ORPHAN, ":memory:")
    program.wait(60)
    program.tell()
    assert "memory of a parent process" in program.line()


def test_a_pool_of_processes_counts_while_threads_write(tmp_path, start_program):
    source = """
        import multiprocessing, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        r = russet.Redis(sys.argv[1])

        def count(_):
            return r.incr("n")

        writer = threading.Thread(target=lambda: [count(0) for _ in range(20000)])
        writer.start()
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            pool.map(count, range(100), chunksize=10)
        writer.join()
        print(int(r.get("n")))
    """
    assert start_program(source, tmp_path).finish() == ["20100"]


def test_a_child_is_not_held_up_by_threads_that_it_lacks(tmp_path, start_program, start_owner):
    start_owner(tmp_path)
    source = """
        import signal, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        r = russet.Redis(sys.argv[1])
        listener = r.pubsub()
        listener.subscribe("news")
        busy = threading.Thread(target=listener.connection.link._state.__enter__)
        busy.start(), busy.join()
        if not os.fork():
            signal.alarm(30)
            print(r.incr("n"))
        else:
            os.wait()
        os._exit(0)
    """
    assert start_program(source, tmp_path).finish() == ["1"]


def test_a_first_call_imports_nothing_that_a_fork_could_catch_half_done(tmp_path, start_program):
    source = """
        r = russet.Redis(sys.argv[1])
        lock = r.store._backend.owner.engine.lock  # A fork waits for it.
        sys.addaudithook(lambda event, args: event == "exec" and not lock.is_mine and print(args))
        r.incr("n")
    """
    for target in (":memory:", tmp_path):
        assert start_program(source, target).finish() == []
