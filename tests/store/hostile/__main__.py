"""Run rounds, each with the next seed, until the time is up or one fails."""

import argparse
import faulthandler
import itertools
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.store.hostile.model import ACTORS
from tests.store.hostile.rounds import ENDINGS, Trial

_ROUNDS_A_TRIAL = 9

parser = argparse.ArgumentParser(prog="python -m tests.store.hostile", description=__doc__)
parser.add_argument("--minutes", type=float, default=60)
parser.add_argument("--seed", type=int, default=0, help="that of the first round")
options = parser.parse_args()
seeds, units = itertools.count(options.seed), Counter()
deadline = time.monotonic() + 60 * options.minutes
while time.monotonic() < deadline:
    with tempfile.TemporaryDirectory() as place, Trial(Path(place)) as trial:
        for seed in itertools.islice(seeds, _ROUNDS_A_TRIAL):
            faulthandler.dump_traceback_later(300, exit=True)
            print(f"Seed {seed}", flush=True)
            trial.run_round(seed, ENDINGS[seed % len(ENDINGS)])
        units.update({actor: trial.model.acknowledged(actor) for actor in ACTORS})
print(f"{next(seeds) - options.seed} rounds agreed on {units.total()} units: {dict(units)}")
