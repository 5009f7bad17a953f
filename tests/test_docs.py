"""The manual's Python runs, each page as one program, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.patterns.databases import running_database
from tests.support.clusters import form_cluster, start_node
from tests.support.sentinels import Deployment

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
NEED_SET_UP = {"cluster", "high-availability", "patterns", "sentinel", "testing"}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

APPLICATION = """
data, address = "row", "203.0.113.7"
write_to_storage = query_user = update_user = cancel_order = lambda *_, **__: None
"""


def code_of(page):
    blocks = FENCED.findall(PAGES[page].read_text())
    return "\n".join(code for language, code in blocks if language == "python")


def prose_of(path):
    return FENCED.sub("", path.read_text())


@pytest.fixture
def run(tmp_path):
    """Runs a page, with the addresses of the test's servers in place of its own."""

    def run_page(page, changes=(), before="", runner=()):
        code = code_of(page)
        for written, actual in changes:
            assert written in code
            code = code.replace(written, str(actual))
        (tmp_path / "page.py").write_text(before + code)
        command = [sys.executable, *runner, "page.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run_page


@pytest.mark.parametrize("page", [p for p in PAGES if code_of(p) and p not in NEED_SET_UP])
def test_a_page_runs_as_written(run, page):
    run(page)


def test_the_sample_tests_pass(run):
    assert " passed" in run("testing", runner=("-m", "pytest"))


def test_the_patterns_run(run):
    with running_database("mariadb") as sql:
        sql("CREATE DATABASE shop", "CREATE TABLE shop.users (id INT, email TEXT)")
        database = '{"host": "db", "user": "cache", "password": password}', sql.connection
        without_waiting = [(".run()", ".run_pending()"), (".take()", ".take(0)")]
        run("patterns", [database, *without_waiting], before=APPLICATION)


def test_the_live_copy_runs(run, start_server):
    run("high-availability", [("6379", start_server(repl_diskless_sync_delay=0).port)])


def test_the_cluster_client_runs(run, start_server):
    node = start_node(start_server)
    form_cluster([node])
    run("cluster", [("7001", node.port)])


def test_the_sentinel_client_runs(run, tmp_path):
    with Deployment(tmp_path, ["russet"], ["russet"], quorum=1) as deployment:
        printed = run("sentinel", [("26380, 26381, 26382", f"{deployment.sentinels[0].port},")])
        assert str(deployment.servers[0].port) in printed


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    here = PAGES[page]
    prose = re.sub(r"`[^`]*`", "", prose_of(here))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        there = here.parent / path if path else here
        assert there.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(there).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+)\.md\)", PAGES["README"].read_text())
    assert set(listed) == PAGES.keys() - {"README"}
