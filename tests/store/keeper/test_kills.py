"""Killing the keeper or a user at any moment, during a move too, loses and repeats nothing."""

import os
import random
import signal
import time

import pytest

import russet
from tests.support.keepers import keepers_of, kill
from tests.support.waiting import eventually

COUNTER = """
    import select
    r = russet.Redis(sys.argv[1])
    name, count = str(os.getpid()), 0
    record = os.open(sys.argv[2] + name, os.O_WRONLY | os.O_CREAT)
    print("counting")
    while not select.select([sys.stdin], [], [], 0.0005)[0]:
        count += 1
        if count % 2:
            mine = r.incr(name)
        else:
            mine, _ = r.pipeline(count % 4 == 0).incr(name).get(name).execute()
        assert mine == count, (mine, count)
        os.write(record, b".")
"""
AT_STEP = """
    from russet.store.keeper import move
    from russet.store.keeper.channel import Channel
    from tests.support.keepers import keepers_of, kill
    import logging; logging.disable()

    def strike():
        if sys.argv[4] == "owner":
            os.kill(os.getpid(), 9)
        for keeper in keepers_of(sys.argv[1]):
            kill(keeper)

    def striking(method, is_due):
        def wrapper(*arguments):
            if is_due(*arguments) and not os.path.exists(sys.argv[2] + "struck"):
                open(sys.argv[2] + "struck", "w").close()
                strike()
            return method(*arguments)
        return wrapper

    owner, name, is_due = {
        "loading": (move._Move, "_is_calm", lambda *_: True),
        "passing sockets": (Channel, "receive", lambda _, seconds: seconds == move._LONGEST_HOLD),
        "stepping down": (move._Move, "_step_down", lambda *_: True),
        "go": (Channel, "send", lambda _, message, *rest: message == "go"),
    }[sys.argv[3]]
    setattr(owner, name, striking(getattr(owner, name), is_due))
"""


class Counters:
    def __init__(self, data, start_program):
        self.data, self.records, self._start = data, data.with_name("counts"), start_program
        self.running, self.killed = [], []

    def start(self, before="", *arguments):
        program = self._start(before + COUNTER, self.data, self.records, *arguments)
        assert program.line() == "counting"
        self.running.append(program)
        return program

    def crash(self, program):
        program.crash()
        assert program.returncode == -signal.SIGKILL, program.stderr.read()
        self.running.remove(program), self.killed.append(program)

    def acknowledged(self, program):
        return os.stat(f"{self.records}{program.pid}").st_size  # noqa: PTH116

    def advance(self, calls):
        for program in self.running:
            goal = self.acknowledged(program) + calls
            eventually(lambda p=program, goal=goal: p.poll() or self.acknowledged(p) >= goal, 60)

    def check(self):
        self.advance(50)
        for program in self.running:
            program.stdin.close()
            assert program.wait(60) == 0, program.stderr.read()
        with russet.Redis(self.data) as client:
            for program in (*self.running, *self.killed):
                in_flight = int(client.get(program.pid) or 0) - self.acknowledged(program)
                assert in_flight in ((0, 1) if program in self.killed else (0,))


@pytest.mark.parametrize("victim", ["owner", "keeper"])
@pytest.mark.parametrize("step", ["loading", "passing sockets", "stepping down", "go"])
def test_counts_are_exact_after_a_kill_at_each_step_of_a_move(data, start_program, step, victim):
    counters = Counters(data, start_program)
    owner = counters.start(AT_STEP, step, victim)
    counters.start()
    eventually(data.with_name("countsstruck").exists, 60)
    if victim == "owner":
        owner.wait(60)
        counters.crash(owner)
    counters.check()


def test_counts_are_exact_while_keepers_and_users_are_killed(data, start_program):
    counters, chance = Counters(data, start_program), random.Random(int(os.getenv("SEED", "7")))
    for _ in range(3):
        counters.start()
    for _ in range(int(os.getenv("KILLS", "10"))):
        time.sleep(chance.random() * 0.8)
        if chance.random() < 0.6 and (keepers := keepers_of(data)):
            kill(keepers[0])
        else:
            counters.crash(chance.choice(counters.running))
            counters.start()
    counters.check()
