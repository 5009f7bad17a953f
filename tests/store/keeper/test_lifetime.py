"""When there is a keeper, and what it has to do with the program that started it."""

import asyncio
import contextlib
import os
import shutil
import signal
import sys

import psutil
import pytest
import redis

import russet
from tests.support.keepers import keepers_of, kill, serving_keeper
from tests.support.waiting import eventually


def owner_of(client):
    return client.info("server")["process_id"]


def outlast_the_delay(client):
    client.blpop("nothing", 1.2)


def test_the_last_user_can_remove_the_directory_once_it_has_closed(data, start_owner):
    first = start_owner(data)
    with russet.Redis(data) as client:
        keeper = serving_keeper(data, client)
        first.finish()
        assert client.set("k", "v")
        assert owner_of(client) == keeper.pid
    assert not keepers_of(data)
    with russet.Redis(data) as client:
        assert (client.get("k"), owner_of(client)) == (b"v", os.getpid())
    shutil.rmtree(data)


def test_it_ends_when_its_last_user_is_killed(data, start_owner):
    user = start_owner(data, keeper=True, maxmemory="1gb")
    assert len(keepers_of(data)) == 1
    user.crash()
    eventually(lambda: not keepers_of(data))
    with russet.Redis(data) as client:
        assert client.config_get("maxmemory") == {"maxmemory": "0"}


def test_an_owner_that_exits_hands_over_first(data, start_owner):
    first = start_owner(data)
    with russet.Redis(data) as client, client.pubsub() as listener:
        listener.subscribe("news")
        assert listener.get_message(timeout=30)
        run_id = client.info()["run_id"]
        first.finish()
        assert client.info()["run_id"] == run_id
        assert [owner_of(client)] == [keeper.pid for keeper in keepers_of(data)]
        assert client.publish("news", "hello") == 1


def test_a_guest_starts_another_when_it_is_killed(data):
    with russet.Redis(data, keeper=True) as client:
        killed = set()
        for count in range(1, 4):
            assert client.incr("n") == count
            keeper = serving_keeper(data, client)
            killed.add(keeper.pid)
            kill(keeper)
        assert len(killed) == 3


@pytest.mark.parametrize("manner", ["visit", "keeper=False", "clock", "frozen", "idle child"])
def test_some_sharing_moves_nothing(data, start_program, start_owner, monkeypatch, clock, manner):
    keywords = {"keeper=False": {"keeper": False}, "clock": {"clock": clock}}.get(manner, {})
    monkeypatch.setattr(sys, "frozen", manner == "frozen", raising=False)
    if manner == "idle child":
        source = "s = russet.Store(sys.argv[1]); os.fork() or print('open'); sys.stdin.read()"
        owner = start_program(source, data)
        assert owner.line() == "open"
        with russet.Redis(data, keeper=False) as client:
            outlast_the_delay(client)
            assert (owner_of(client), keepers_of(data)) == (owner.pid, [])
        return
    with russet.Redis(data, **keywords) as client:
        if manner == "visit":
            source = """
                from russet.cli.main import main
                sys.argv[1:] = ["cli", "--store", sys.argv[1], "blpop", "nothing", "0"]
                main()
            """
            start_program(source, data)
            eventually(lambda: client.info()["blocked_clients"])
        else:
            start_owner(data)
        outlast_the_delay(client)
        assert (owner_of(client), keepers_of(data)) == (os.getpid(), [])


def test_with_no_interpreter_to_start_the_opener_owns_the_data(data, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with russet.Redis(data, keeper=True) as client:
        assert owner_of(client) == os.getpid()


def test_what_stops_a_keeper_is_raised_to_its_opener(data):
    data.mkdir()
    (data / "dump.rdb").write_bytes(b"REDIS0011 and then nonsense")
    with pytest.raises(OSError, match=r"cannot load .*dump\.rdb"):
        russet.Store(data, keeper=True)


@pytest.mark.parametrize("keywords", [{}, {"path": "data", "clock": lambda: 1.0}])
def test_a_keeper_needs_a_directory_and_the_real_clock(keywords, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="keeper=True needs"):
        russet.Store(keeper=True, **keywords)


def test_it_has_nothing_of_its_starter(data, start_program, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("open('ran', 'a').write('.')")
    (tmp_path / "secrets.py").write_text("raise SystemExit('the program has its own')")
    source = """
        import signal, secrets, threading
        sys.path.insert(0, os.getcwd())
        os.environ["PYTHONPATH"] = os.getcwd()
        os.set_inheritable(os.open("mine", os.O_CREAT), True)
        signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD"))
        r = russet.Redis(sys.argv[1], keeper=True)
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            print(r.info()["process_id"])
        sys.stdin.read()
    """
    starter = start_program(
        source.replace("import signal", "sys.path.remove(''); import signal"), data, cwd=tmp_path
    )
    keeper = psutil.Process(int(starter.line()))
    assert keeper.ppid() != starter.pid
    assert os.getsid(keeper.pid) not in (os.getsid(starter.pid), keeper.pid)
    assert keeper.cwd() == "/"
    assert not [file for file in keeper.open_files() if file.path.endswith("mine")]
    assert not (tmp_path / "ran").exists()
    assert starter.finish() == []


def test_it_outlasts_the_signals_that_are_meant_for_the_application(data):
    with russet.Redis(data, keeper=True) as client:
        keeper = serving_keeper(data, client)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            keeper.send_signal(number)
        client.blpop("nothing", 0.2)
        assert owner_of(client) == keeper.pid


def test_a_store_with_no_log_is_saved_by_its_keeper(data, move):
    with russet.Redis(data, appendonly=False, keeper=True) as client:
        client.set("k", "v")
    with russet.Redis(data, appendonly=False) as client:
        assert client.get("k") == b"v"


def test_it_has_no_soft_limit_of_the_process_that_started_it(data, start_program):
    first = start_program(
        """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 22, resource.RLIM_INFINITY))
        store = russet.Store(sys.argv[1], keeper=True)
        print("open"), sys.stdin.read()
        """,
        data,
    )
    assert first.line() == "open"
    with russet.Redis(data) as client:
        assert client.set("large", bytes(1 << 23))


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_worker_of_multiprocessing_closes_its_store_after_its_threads(
    data, tmp_path, start_program, method
):
    (tmp_path / "worker.py").write_text(
        "import russet, threading\n"
        "def work(path):\n"
        "    global r\n"
        "    r = russet.Redis(path, appendonly=False)\n"
        "    threading.Timer(0.2, r.set, ('late', 1)).start()\n"
    )
    program = start_program(
        """
        import multiprocessing, worker
        process = multiprocessing.get_context(sys.argv[2]).Process(
            target=worker.work, args=sys.argv[1:2]
        )
        process.start(), process.join(), print(process.exitcode)
        """,
        data,
        method,
        cwd=tmp_path,
    )
    assert program.finish() == ["0"]
    with russet.Redis(data, appendonly=False) as client:
        assert client.get("late") == b"1"


def test_a_url_outlives_the_parent_of_a_daemon(data, start_program):
    program = start_program(
        """
        import warnings
        warnings.simplefilter("ignore")
        print(russet.Store(sys.argv[1]).url)
        if not os.fork():
            sys.stdin.read()
        """,
        data,
    )
    client = redis.Redis.from_url(program.line())
    assert program.wait(60) == 0

    def answers():
        with contextlib.suppress(redis.ConnectionError):
            return client.ping()

    eventually(answers)
    program.finish()


def test_a_pop_that_is_cancelled_as_the_keeper_dies_takes_nothing(data):
    async def main(admin):
        async with await russet.asyncio.connect(data) as client:
            keeper, pop = serving_keeper(data, admin), asyncio.create_task(client.blpop("jobs"))
            await asyncio.to_thread(eventually, lambda: admin.info()["blocked_clients"])
            admin.rpush("jobs", bytes(1 << 20))  # Too large for the socket to take at once.
            kill(keeper)
            pop.cancel()
            await asyncio.wait([pop])
            assert pop.cancelled()
            await asyncio.to_thread(eventually, lambda: admin.llen("jobs") == 1)

    with russet.Redis(data, keeper=True) as admin:
        asyncio.run(main(admin))


@pytest.mark.parametrize("ending", ["close", "move"])
def test_a_former_owner_frees_its_data(data, move, ending):
    with russet.Store(data) as store:
        client, engine = russet.Redis(store=store), store._backend.owner.engine
        client.set("large", bytes(1 << 23))
        assert engine.keyspace.used_memory > 1 << 23
        move(client) if ending == "move" else store.close()
        eventually(lambda: engine.keyspace.used_memory < 1 << 20)
