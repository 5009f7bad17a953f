"""Rows from a file of pytest-benchmark cases in benches/micro."""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benches.harness.rows import Row


def micro_rows(run, file_name):
    """A row for each `benchmark.group`, from the median time of each of its contenders."""
    path = Path(__file__).parents[1] / "micro" / file_name
    with tempfile.NamedTemporaryFile(suffix=".json") as results:
        options = [
            f"--benchmark-json={results.name}",
            f"--benchmark-max-time={run.size(0.3, 0.05)}",
        ]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", path, *options], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout
        cases = json.load(results)["benchmarks"]
    samples = defaultdict(dict)
    for case in cases:
        samples[case["group"]][case["extra_info"]["contender"]] = [1 / case["stats"]["median"]]
    return [Row(name, "calls / s", figures) for name, figures in samples.items()]
