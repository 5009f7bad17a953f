"""A group's results as a Markdown table, as JSON and as a plot."""

import json
import platform
import subprocess
from dataclasses import asdict, dataclass
from datetime import date
from importlib.metadata import version

import cpuinfo
import psutil
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from benches.harness.rows import Row
from tests.support.servers import peer_program

AHEAD, BEHIND = "#b7410e", "#9a9a9a"


@dataclass
class Table:
    group: str
    title: str
    rows: list[Row]

    def markdown(self):
        contenders = list(dict.fromkeys(name for row in self.rows for name in row.samples))
        header = ["", "Unit", *contenders, "Ratio", "Spread", "Target"]
        rule = ["---", "---", *["---:"] * (len(contenders) + 2), "---"]
        lines = [header, rule, *(cells(row, contenders) for row in self.rows)]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def plot(self, path):
        """Bars from parity to each ratio, with the rounds' range and the target."""
        rows = [row for row in self.rows if row.has_ratio and 0 < row.ratio < float("inf")]
        if not rows:
            return
        figure = Figure(figsize=(8, 1.2 + 0.24 * len(rows)), layout="constrained")
        axes = figure.subplots()
        for place, row in enumerate(rows):
            color = AHEAD if (row.ratio < 1) == row.lower_is_better else BEHIND
            axes.barh(place, row.ratio - 1, left=1, color=color)
            axes.hlines(place, min(row.ratios), max(row.ratios), color="black", linewidth=0.8)
            if row.target:
                axes.plot(row.target.ratio, place, "d", color="#1f77b4", markersize=4)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        labels = [f"{row.name}  {figure_text(row.ratio)}" for row in rows]
        axes.set_yticks(range(len(rows)), labels, fontsize=8)
        axes.set_ylim(len(rows) - 0.4, -0.6)
        axes.set_xlabel("russet ÷ best peer (red: ahead; line: range of rounds; ◆ target)")
        figure.suptitle(self.title, fontsize=11)
        figure.savefig(path, dpi=100)

    def write(self, directory, machine):
        rows = [{**asdict(row), "ratio": row.ratio, "missed": row.is_missed} for row in self.rows]
        record = {"title": self.title, "machine": machine, "rows": rows}
        stem = directory / self.group
        stem.with_suffix(".json").write_text(json.dumps(record, indent=1) + "\n")
        stem.with_suffix(".md").write_text(self.markdown())
        self.plot(stem.with_suffix(".png"))


def cells(row, contenders):
    medians = {} if row.unit == "ratio" else row.medians
    figures = [figure_text(medians[name]) if name in medians else "" for name in contenders]
    ratio = f"**{figure_text(row.ratio)}**" if row.has_ratio else ""
    spread = " to ".join(figure_text(bound(row.ratios)) for bound in (min, max))
    target = f"{row.target}{', missed' if row.is_missed else ''}" if row.target else ""
    return [row.name, row.unit, *figures, ratio, spread if len(row.ratios) > 1 else "", target]


def figure_text(figure):
    """About three significant digits."""
    if abs(figure) >= 100:
        return f"{float(f'{figure:.3g}'):,.0f}"
    return f"{figure:.1f}" if abs(figure) >= 10 else f"{figure:.2f}"


def describe_machine():
    def server_version(kind):
        banner = subprocess.check_output([peer_program(f"{kind}-server"), "--version"], text=True)
        return banner.partition("v=")[2].split()[0]

    return {
        "date": date.today().isoformat(),
        "processor": cpuinfo.get_cpu_info().get("brand_raw"),
        "cores": psutil.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "system": platform.platform(),
        "python": platform.python_version(),
        "russet": version("russet"),
        "redis": server_version("redis"),
        "valkey": server_version("valkey"),
        "redis-py": version("redis"),
    }
