"""docs/compatibility.md names what Redis has and russet lacks."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "compatibility.md"


def test_the_page_lists_the_missing_commands_and_no_others(module_servers):
    with module_servers["russet"].client() as ours, module_servers["redis"].client() as theirs:
        present, wanted = (
            {name.decode().upper().replace("|", " ") for name in client("COMMAND", "LIST")}
            for client in (ours, theirs)
        )
    missing = {name for name in wanted - present if " " not in name or name.split()[0] in present}
    table = PAGE.read_text().partition("### Missing commands")[2].split("\n\n")[1]
    assert set(re.findall(r"`([A-Z ]+)`(?!'s)", table)) & wanted == missing


def test_every_setting_of_redis_is_known(module_servers):
    with module_servers["russet"].client() as ours, module_servers["redis"].client() as theirs:
        names = theirs("CONFIG", "GET", "*")[::2]
        assert set(ours("CONFIG", "GET", *names)[::2]) == set(names)
