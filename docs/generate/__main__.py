"""Write the pages that follow from the declarations of commands and settings."""

import argparse
import sys
from pathlib import Path

from docs.generate import commands, settings

DOCS = Path(__file__).parents[1]
PAGES = {DOCS / "commands.md": commands.page, DOCS / "settings.md": settings.page}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m docs.generate", description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if one is out of date instead")
    checks = parser.parse_args().check
    for path, page in PAGES.items():
        text = "\n\n".join(["<!-- `make references` writes this page. -->", *page()]) + "\n"
        if not checks:
            path.write_text(text, "utf-8")
        elif path.read_text("utf-8") != text:
            sys.exit(f"docs/{path.name} is out of date; run `make references`")


main()
