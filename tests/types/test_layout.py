"""A type is one name in three trees and one row, and the rest of the code does not know it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from russet._core import type_folders

ROOT = Path(__file__).parents[2]
CORE = ROOT / "rust/core/src"
FOLDERS = [folder for _, folder in type_folders()]
ROWS = dict(
    re.findall(r"^ +(\w+)\((\w+)::\w+\),$", (CORE / "types/all.rs").read_text(), re.MULTILINE)
)
"""The folder of each variant. Strings lie in entries and have no row."""
SMALL_HASHES = ("Hash", CORE / "keyspace/entry.rs")


def variants_in(source):
    """A glob or a list of variants in a `use` would hide them, so it counts as all."""
    found = set(re.findall(r"\b(?:Value|ValueRef|Kind)::(\w+|[*{])", source))
    return set(ROWS) if found & {"*", "{"} else found & set(ROWS)


def test_the_rows_are_found():
    assert set(FOLDERS) - {"string"} <= set(ROWS.values())
    assert variants_in("ValueRef::List(list) | Kind::Set | Kind::ALL") == {"List", "Set"}


def test_no_variant_is_named_outside_its_folder():
    sources = [*ROOT.glob("rust/*/src/**/*.rs"), *ROOT.glob("rust/fuzz/targets/*.rs")]
    assert len(sources) > 100
    named = [
        (variant, path)
        for path in sources
        for variant in variants_in(path.read_text())
        if f"/src/types/{ROWS[variant]}/" not in path.as_posix()
    ]
    assert named == [SMALL_HASHES]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_type_has_a_folder_in_each_tree(folder):
    assert (CORE / f"types/{folder}/mod.rs").is_file()
    assert (ROOT / f"rust/bindings/src/types/{folder}/mod.rs").is_file()
    assert (ROOT / f"python/russet/types/{folder}/native.pyi").is_file()


def test_viewers_import_no_client_and_no_terminal_library():
    program = (
        "import sys; from russet.types.viewers import all_viewers; all_viewers();"
        "print(sorted({'redis', 'textual'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
