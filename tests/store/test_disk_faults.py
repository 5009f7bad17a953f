"""Each write, sync and rename in a store's life fails in turn, and the power is cut at each."""

import contextlib
import errno
import shutil
import threading

import pytest

import russet
from tests.support.power_cuts import Platter, plant
from tests.support.wire import to_request

# For each directory that it is given: open, write, rewrite, save and close, whatever fails.
LIFE = """
import contextlib, logging, time, redis
from russet.persistence import log_writer
log_writer._LONGEST_EMBEDDED_HOLD = 0.1
logging.disable()

def live(directory, note):
    def write(job):
        try:
            r.pipeline().rpush("jobs", job).incr("count").execute()
        except redis.ResponseError:
            note("refused", job)
        except redis.ConnectionError:
            pass
        else:
            note("acknowledged", job)

    with russet.Store(directory, appendfsync=sys.argv[1], hz=500) as store:
        r = russet.Redis(store=store)
        write(1)
        with contextlib.suppress(redis.RedisError):
            r.bgrewriteaof()
        write(2)
        while r.info("persistence")["aof_rewrite_in_progress"]:
            time.sleep(0.002)
        write(3)
        with contextlib.suppress(redis.RedisError):
            r.save()
        write(4)

for line in sys.stdin:
    with open(sys.argv[2], "w", buffering=1) as notes:
        try:
            live(line.strip(), lambda *words: print(*words, file=notes))
        except OSError as error:
            print(error)
        else:
            print("closed")
"""
FIRST_JOB = to_request(["RPUSH", "jobs", 0]) + to_request(["INCR", "count"])


def start_with_log(directory, **settings):
    with russet.Store(directory, **settings) as store:
        russet.Redis(store=store).pipeline().rpush("jobs", 0).incr("count").execute()


def start_with_torn_log(directory):
    start_with_log(directory)
    with next(directory.glob("appendonlydir/*.incr.aof")).open("ab") as file:
        file.write(FIRST_JOB[:9])


def start_with_single_file(directory):
    directory.mkdir()
    (directory / "appendonly.aof").write_bytes(FIRST_JOB)


STARTS = {
    "new": lambda directory: None,
    "torn log": start_with_torn_log,
    "snapshot": lambda directory: start_with_log(directory, appendonly=False),
    "log of Redis 6": start_with_single_file,
}


class Lives:
    """Runs LIFE again and again from one start, and checks what could be left of each."""

    def __init__(self, disk, start_program, start, policy):
        self._disk, self._policy = disk, policy
        self._scratch = disk.root.parent
        self._notes = self._scratch / "notes"
        (self._scratch / "start").mkdir()
        STARTS[start](self._scratch / "start/store")
        self._first = set() if start == "new" else {0}
        self._program = start_program(LIFE, policy, self._notes, env=disk.environment)
        self._checked = set()

    def run(self, fails=lambda number, step: False, skips=lambda step: False, cuts=False):
        """Give the steps that it took. A sync that it `skips` succeeds and does nothing."""
        root, steps, moments, lock = self._disk.root, [], [], threading.Lock()
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(self._scratch / "start", root)

        def before(step):
            with lock:
                if cuts:
                    moments.append((step, self._promises(), platter.remains()))
                steps.append(step)
                if fails(len(steps) - 1, step):
                    if step.kind == "sync":
                        platter.fail_sync(step.path)
                    raise OSError(errno.EIO, "")
                if step.kind == "sync" and not skips(step):
                    platter.sync(step.path)

        with contextlib.closing(Platter(root)) as platter:
            self._disk.before = before
            self._program.tell(root / "store")
            ending = self._program.line()
            assert ending == "closed" or "Input/output error" in ending
            moments.append(("the end", self._promises(), [platter.synced_alone()]))
        for step, promises, trees in moments:
            for tree in trees:
                self._check_tree(tree, promises, step)
        self._check(root / "store", self._promises(is_synced=True), "no power cut")
        return steps

    def _promises(self, is_synced=False):
        """The jobs that must be there, and those that must not."""
        notes = [line.split() for line in self._notes.read_text().splitlines()]
        jobs = {
            kind: {int(job) for each, job in notes if each == kind}
            for kind in ("acknowledged", "refused")
        }
        safe = jobs["acknowledged"] if is_synced or self._policy == "always" else set()
        return self._first | safe, jobs["refused"]

    def _check_tree(self, tree, promises, step):
        if (case := repr((tree, promises))) not in self._checked:
            self._checked.add(case)
            remains = self._scratch / "remains"
            shutil.rmtree(remains, ignore_errors=True)
            plant(tree, remains)
            self._check(remains / "store", promises, step)

    def _check(self, directory, promises, moment):
        kept, refused = promises
        try:
            with russet.Redis(directory, appendfsync="no") as client:
                jobs, count = [*map(int, client.lrange("jobs", 0, -1))], client.get("count")
        except OSError as error:
            raise AssertionError(f"at {moment}: {error}") from None
        assert (jobs, len(jobs)) == (sorted(set(jobs)), int(count or 0)), moment
        assert (kept - set(jobs), refused & set(jobs)) == (set(), set()), moment


@pytest.mark.parametrize("policy", ["always", "everysec"])
@pytest.mark.parametrize("start", STARTS)
def test_a_power_cut_at_any_step_loses_nothing_that_was_promised(
    disk, start_program, start, policy
):
    steps = Lives(disk, start_program, start, policy).run(cuts=True)
    assert {step.kind for step in steps} >= {"write", "sync", "rename", "remove"}


@pytest.mark.parametrize("lasts", [False, True], ids=["once", "from then on"])
@pytest.mark.parametrize("policy", ["always", "everysec"])
@pytest.mark.parametrize("start", STARTS)
def test_a_failure_of_any_step_loses_nothing_that_was_promised(
    disk, start_program, start, policy, lasts
):
    lives = Lives(disk, start_program, start, policy)
    for failing in range(len(lives.run())):
        lives.run(lambda number, step, at=failing: number >= at if lasts else number == at)


@pytest.mark.parametrize("name", ["*.incr.aof", "*.base", "*.manifest", "appendonlydir", "store"])
def test_the_simulation_notices_a_sync_that_is_left_out(disk, start_program, name):
    with pytest.raises(AssertionError):
        Lives(disk, start_program, "new", "always").run(
            skips=lambda step: step.path.match(name), cuts=True
        )
