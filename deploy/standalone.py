"""Builds the standalone `russet-server` from the installed package.

Usage: standalone.py LAUNCHER WORK_DIRECTORY OUTPUT
"""

import hashlib
import io
import sys
import tarfile
from pathlib import Path

import PyInstaller.__main__

from russet.assembly.standard import PACKAGES

# Features are imported by name, which PyInstaller cannot see.
_FEATURES = [f"--collect-submodules=russet.{name}" for name in PACKAGES if name != "store"]
_COLLECTED = [*_FEATURES, "--collect-data=russet.server"]
_OPTIONS = [*_COLLECTED, "--noconfirm", "--strip", "--log-level=WARN"]
_UNUSED = ["readline", "russet.asyncio", "russet.client", "russet.store", "tkinter", "unittest"]


def freeze(work: Path) -> Path:
    PyInstaller.__main__.run(
        [
            str(Path(__file__).with_name("frozen_server.py")),
            "--name=russet-server",
            *(f"--{place}path={work / place}" for place in ("dist", "work", "spec")),
            *(f"--exclude-module={name}" for name in _UNUSED),
            *_OPTIONS,
        ]
    )
    return work / "dist" / "russet-server"


def bundle(directory: Path) -> bytes:
    """With the trailer that rust/launcher describes."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path in sorted(directory.iterdir()):
            archive.add(path, path.name)
    data = packed.getvalue()
    return data + len(data).to_bytes(8, "little") + hashlib.sha256(data).hexdigest()[:32].encode()


if __name__ == "__main__":
    launcher, work, output = map(Path, sys.argv[1:])
    output.write_bytes(launcher.read_bytes() + bundle(freeze(work.absolute())))
    output.chmod(0o755)
