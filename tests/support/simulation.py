"""A seeded network with a virtual clock, for protocols that are written without I/O.

A host is any hashable name. It lives from `start` to `crash`; its timers, its connections and the
messages on their way to it end with that life. A run is decided by its seed alone.
"""

import heapq
import itertools
import random


class Network:
    """Times are whole milliseconds. `delay` and `loss` may be changed at any moment."""

    def __init__(self, seed, *, delay=(1, 3), loss=0.0):
        self.random = random.Random(seed)
        self.now = 0
        self.delay = delay
        self.loss = loss
        self._queue = []
        self._numbers = itertools.count()
        self._lives = {}
        self._acceptors = {}
        self._ends = {}
        self._frozen = {}
        self._cuts = set()

    # Hosts

    def start(self, host, accept=None):
        """Bring a host up. `accept` is given its `End` of each connection that is made to it."""
        self._lives[host] = next(self._numbers)
        self._acceptors[host] = accept
        self._ends[host] = {}

    def crash(self, host):
        """Kill a host's process. Peers that it can reach see their connections close."""
        for end in list(self._ends.get(host, ())):
            end.close()
        self._lives.pop(host, None)
        self._frozen.pop(host, None)

    def freeze(self, host, duration):
        """Stop a host's process for a while. Its timers and its input wait for it."""
        self._frozen[host] = max(self._frozen.get(host, 0), self.now + duration)

    def is_up(self, host):
        return host in self._lives

    def is_frozen(self, host):
        return self._frozen.get(host, 0) >= self.now

    # Partitions

    def cut(self, source, target):
        """Let nothing pass from `source` to `target`. The way back is not touched."""
        self._cuts.add((source, target))

    def partition(self, *groups):
        """Separate each group of hosts from the others, in addition to the cuts so far."""
        for one, other in itertools.permutations(groups, 2):
            self._cuts.update(itertools.product(one, other))

    def heal(self):
        self._cuts.clear()

    def reaches(self, source, target):
        return (source, target) not in self._cuts

    # Time

    def after(self, delay, action, host=None):
        """Call `action` later. If it is a host's, then only within that host's present life."""
        if host is None or self.is_up(host):
            entry = (self.now + delay, next(self._numbers), action, host, self._lives.get(host))
            heapq.heappush(self._queue, entry)

    def every(self, period, action, host=None):
        """Call `action` again and again, out of step with other timers of the same period."""

        def repeat():
            self.after(period, repeat, host)
            action()

        self.after(self.random.randint(1, period), repeat, host)

    def run_for(self, duration):
        queue, until = self._queue, self.now + duration
        while queue and queue[0][0] <= until:
            self.now, number, action, host, life = heapq.heappop(queue)
            if self._lives.get(host) != life:
                continue
            thaw = self._frozen.get(host, 0)
            if thaw > self.now:
                heapq.heappush(queue, (thaw, number, action, host, life))
            else:
                action()
        self.now = until

    def run_until(self, condition, *, within=60_000, step=10):
        """Run until `condition()` holds, and return how long that took."""
        start = self.now
        while not condition():
            assert self.now - start < within, f"not within {within} ms: {condition}"
            self.run_for(step)
        return self.now - start

    # Messages

    def send(self, source, target, deliver):
        """A lone message: `deliver` is called on `target`, unless it is lost. Order is not kept."""
        if self._passes(source, target):
            self.after(self._latency(), deliver, target)

    def connect(self, source, target, on_message, on_close):
        """A connection like TCP's. It can be written to at once; a refusal shows as its closing."""
        near = End(self, source, target)
        near.on_message, near.on_close = on_message, on_close
        near.peer = far = End(self, target, source)
        far.peer = near
        self._ends[source][near] = None

        def arrive():
            if self.is_up(target):
                self._ends[target][far] = None
                self.after(0, lambda: far.is_open and self._acceptors[target](far), target)
            else:
                far.close()

        near._transmit(arrive)
        return near

    def _passes(self, source, target):
        return self.reaches(source, target) and not (self.loss and self.random.random() < self.loss)

    def _latency(self):
        least, most = self.delay
        return least + int(self.random.random() * (most - least + 1))


class End:
    """One end of a connection. Messages arrive in order, and one that is lost is sent again."""

    RETRANSMISSION = 200

    def __init__(self, network, host, remote):
        self.host, self.remote = host, remote
        self.on_message = lambda message: None
        self.on_close = lambda: None
        self.is_open = True
        self.peer = None
        self._network = network
        self._waiting = []
        self._last_arrival = 0

    def send(self, message):
        if self.is_open:
            self._transmit(lambda: self.peer._later(self.peer._receive, message))

    def close(self):
        """What has been held up by loss or a partition is never delivered, as after a reset."""
        if self.is_open:
            self._release()
            self._waiting.clear()
            self._transmit(lambda: self.peer._later(self.peer._reset))

    def _transmit(self, arrive):
        self._waiting.append(arrive)
        if len(self._waiting) == 1:
            self._flush()

    def _flush(self):
        network = self._network
        while self._waiting and network._passes(self.host, self.remote):
            self._last_arrival = max(self._last_arrival, network.now + network._latency())
            network.after(self._last_arrival - network.now, self._waiting.pop(0))
        if self._waiting:
            network.after(self.RETRANSMISSION, self._flush)

    def _later(self, action, *arguments):
        self._network.after(0, lambda: self.is_open and action(*arguments), self.host)

    def _receive(self, message):
        self.on_message(message)

    def _reset(self):
        self._release()
        self.on_close()

    def _release(self):
        self.is_open = False
        self._network._ends.get(self.host, {}).pop(self, None)
