"""The program. It works until a line arrives, then gives its digest and waits for its end."""

import ctypes
import gc
import logging
import os
import random
import resource
import select
import signal
import sys
import threading
import time
import warnings
import weakref
from pathlib import Path

import redis

import russet
from tests.store.hostile.actor import Actor, fail
from tests.store.hostile.model import CHILDREN, INTRUDERS, Model
from tests.support.waiting import eventually

_UNITS_A_CHILD = 150
_MOST_TURNS = 10**6


class TimeLimit(BaseException):
    pass


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


class HostileProgram:
    def __init__(self, place, port, seed, keeper):
        self.model, self.seed, self.random = Model(place / "model"), seed, random.Random(seed)
        self.is_on = False
        self.may_be_stopped = threading.local()
        self.children = {}
        self.store = russet.Store(
            place / "data",
            port=port,
            bind="127.0.0.1",
            enable_debug_command="yes",
            auto_aof_rewrite_min_size=self.random.choice(["200kb", "64mb"]),
            appendfsync=self.random.choice(["everysec", "everysec", "always"]),
            repl_diskless_sync_delay=0,
            clock=self.random.choice([None, self.clock]),
            keeper=keeper,
        )
        self.client = russet.Redis(store=self.store)
        self.intruders = {name: self.actor(name, self.client) for name in INTRUDERS}

    def actor(self, name, client=None):
        return Actor(name, client or russet.Redis(store=self.store), self.model, self.seed)

    def intrude(self, name):
        """An exception from another thread could leave an intruder's turn taken for good."""
        if self.is_on and not vars(self.may_be_stopped):
            self.intruders[name].intrude()

    def clock(self):
        if self.random.random() < 0.02:
            self.intrude("clock")
        return time.time()

    def run(self):
        self.set_traps()
        self.is_on = True
        jobs = self.impose_time_limits, self.work_under_a_tracer, self.fill_the_disk
        threads = [threading.Thread(target=job) for job in jobs]
        for thread in threads:
            thread.start()
        print("working", flush=True)
        self.work()
        self.is_on = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        for thread in threads:
            thread.join()
        for pid in self.children:
            assert os.waitpid(pid, 0)[1] == 0
        for intruder in self.intruders.values():
            intruder.turn.acquire()

    def set_traps(self):
        gc.set_threshold(self.random.choice([20, 100, 700]))
        signal.signal(signal.SIGALRM, lambda *_: self.intrude("signal"))
        signal.setitimer(signal.ITIMER_REAL, 0.003, 0.003)
        handler = logging.Handler()
        handler.handle = lambda record: self.intrude("logger")
        logging.getLogger("russet").addHandler(handler)
        logging.getLogger("russet").setLevel(logging.DEBUG)

    def work(self):
        program, actor = self, self.actor("main", self.client)

        class Garbage:
            def __init__(self):
                self.cycle = self
                weakref.finalize(self, program.intrude, "weakref")

            def __del__(self):
                program.intrude("finalizer")

        class Number(int):
            def __repr__(self):
                program.intrude("argument")
                return "1"

        for turn in range(_MOST_TURNS):
            actor.act()
            if turn % 5 == 0:
                Garbage()
            if turn % 20 == 0:
                self.client.pipeline().echo(Number()).execute()
                self.client.eval("redis.log(redis.LOG_WARNING, 'from a script')", 0)
                self.fork()
                if select.select([sys.stdin], [], [], 0)[0]:
                    return

    def fork(self):
        for pid in list(self.children):
            ended, status = os.waitpid(pid, os.WNOHANG)
            assert status == 0
            self.children.pop(ended, None)
        name = self.random.choice(CHILDREN)
        if name in self.children.values() or self.random.random() < 0.7:
            return
        if pid := os.fork():
            self.children[pid] = name
            return
        limit_files(resource.RLIM_INFINITY)
        actor = self.actor(name, self.client)
        for _ in range(_UNITS_A_CHILD):
            actor.act()
        os._exit(0)

    def impose_time_limits(self):
        while self.is_on:
            started, actor = threading.Event(), self.actor("limited")
            thread = threading.Thread(target=self.work_until_stopped, args=(actor, started))
            thread.start()
            started.wait()
            # A finalizer or a weakref callback may swallow the exception.
            while thread.is_alive():
                time.sleep(actor.random.uniform(0.001, 0.01))
                identity, kind = ctypes.c_ulong(thread.ident), ctypes.py_object(TimeLimit)
                if started.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(identity, kind)
                thread.join(0.5)

    def work_until_stopped(self, actor, started):
        self.may_be_stopped.is_set = True
        actor.random.seed(self.random.random())
        try:
            started.set()
            for _ in range(_MOST_TURNS):
                actor.act()
        except TimeLimit:
            started.clear()

    def work_under_a_tracer(self):
        actor = self.actor("traced")

        def trace(frame, event, argument):
            if actor.random.random() < 0.005:
                self.intrude("tracer")
            return trace

        sys.settrace(trace)
        while self.is_on:
            actor.act()

    def fill_the_disk(self):
        chance = random.Random(self.seed)
        while self.is_on:
            time.sleep(chance.uniform(0.05, 0.6))
            limit_files(chance.choice([0, chance.randrange(1_000_000)]))
            time.sleep(chance.uniform(0.005, 0.05))
            limit_files(resource.RLIM_INFINITY)

    def lose_a_write(self):
        """A commit that is broken on purpose: the write is answered, and not logged."""
        keyspace = self.store._backend.owner.engine.keyspace
        keyspace.set_effects_enabled(False)
        self.actor("main")._write("incr")
        keyspace.set_effects_enabled(True)

    def takes_writes(self):
        try:
            return self.client.ping() and not self.client.info()["aof_rewrite_in_progress"]
        except redis.ResponseError:
            return False


def report(failure):
    if not isinstance(failure.exc_value, TimeLimit):
        try:
            raise failure.exc_value
        except BaseException:
            fail()


def main(place, port, seed, last_order):
    warnings.simplefilter("ignore", DeprecationWarning)  # It forks with threads on purpose.
    threading.excepthook = sys.unraisablehook = report
    keeper = None if last_order == "rest" else False  # The other order needs the engine here.
    program = HostileProgram(Path(place), int(port), int(seed), keeper)
    program.run()
    eventually(program.takes_writes)
    if sys.stdin.readline() == "lose a write\n":
        program.client.config_set("auto-aof-rewrite-percentage", 0)
        eventually(program.takes_writes)
        program.lose_a_write()
    print("resting", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
