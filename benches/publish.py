"""Put the results of a run into docs/performance.md: `python -m benches.publish [DIRECTORY]`.

A table goes between `<!-- GROUP -->` and `<!-- end -->`. A plot is copied if the page shows it.
"""

import re
import shutil
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def main():
    results, page = Path(*sys.argv[1:] or ["build/bench"]), DOCS / "performance.md"
    text = page.read_text()
    for table in results.glob("*.md"):
        block = f"<!-- {table.stem} -->\n{table.read_text()}<!-- end -->"
        old = re.search(f"<!-- {table.stem} -->\n.*?<!-- end -->", text, re.DOTALL)
        text = text.replace(old[0], block) if old else text
        if (image := f"images/bench-{table.stem}.png") in text:
            shutil.copy(table.with_suffix(".png"), DOCS / image)
    page.write_text(text)


if __name__ == "__main__":
    main()
