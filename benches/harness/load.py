"""Load from redis-benchmark, on the client's core."""

import subprocess

from benches.harness.servers import CLIENT_CORE, pin_to
from tests.support.servers import peer_program


def generate_load(server, words, requests, *, pipeline=16, clients=50, keys=100_000):
    """Give redis-benchmark's report. `words` is a command, or options such as `-t set`.

    `__rand_int__` in a word becomes a 12-digit number below `keys`. An error reply fails the run.
    """
    options = {"-p": server.port, "-n": requests, "-P": pipeline, "-c": clients, "-r": keys}
    flags = [word for option in options.items() for word in option]
    done = subprocess.run(
        [peer_program("redis-benchmark"), *map(str, [*flags, "-d", 16, *words])],
        capture_output=True,
        text=True,
        timeout=600,
        preexec_fn=pin_to(CLIENT_CORE),
    )
    assert done.returncode == 0, f"{words} failed on {server.kind}: {done.stderr}"
    return done.stdout


def speed_under_load(server, words, requests, *, pipeline=16, **options):
    """Commands a second of the server's CPU time."""
    requests -= requests % pipeline
    before = server.cpu_seconds()
    generate_load(server, words, requests, pipeline=pipeline, **options)
    return requests / (server.cpu_seconds() - before)
