"""Which files a path stands for."""

from dataclasses import dataclass, replace
from pathlib import Path

from russet.kernel.directory import Directory, Entry
from russet.persistence.layout import Layout, stems_in
from russet.persistence.log_directory import LogDirectory

_STARTS_OF_A_LOG = (b"*", b"#")


@dataclass(frozen=True, slots=True)
class Subject:
    data: Directory
    layout: Layout
    snapshot: Entry | None = None
    log: LogDirectory | None = None
    lone_log: Entry | None = None
    """A file of commands that no manifest lists."""

    def chain(self) -> list[Entry]:
        """The log's files as they are now, or `DataError`."""
        return self.log.chain() if self.log else [self.lone_log] if self.lone_log else []


def find_subject(path: Path, layout: Layout) -> Subject:
    if not path.exists():
        raise FileNotFoundError(f"there is no {path}")
    if path.is_dir():
        return _in_directory(path.absolute(), layout)
    if not path.is_file():
        raise ValueError(f"{path} is not a regular file or a directory")
    path = path.absolute()
    for stem in stems_in(path.parent):
        # The files of a log mean something only together.
        if path.name.startswith(stem) and path.suffix in (".aof", ".rdb", ".manifest"):
            return _log_in(path.parent, replace(layout, stem=stem))
    data = Directory(path.parent)
    if _is_log(path):
        return Subject(data, replace(layout, stem=path.name), lone_log=data / path.name)
    return Subject(data, layout, snapshot=data / path.name)


def _in_directory(path: Path, layout: Layout) -> Subject:
    if not layout.has_data(path):
        if not (stems := stems_in(path)):
            raise FileNotFoundError(
                f"{path} holds neither {layout.snapshot} nor {layout.log}: give a file, or other "
                "names with --dbfilename and --appenddirname"
            )
        return _log_in(
            path, replace(layout, stem=layout.stem if layout.stem in stems else stems[0])
        )
    if (stems := stems_in(path / layout.log)) and layout.stem not in stems:
        layout = replace(layout, stem=stems[0])
    data = Directory(path)
    snapshot = data / layout.snapshot
    return Subject(data, layout, snapshot if snapshot.exists() else None, layout.log_in(data))


def _log_in(path: Path, layout: Layout) -> Subject:
    path = path.resolve()
    data, layout = Directory(path.parent), replace(layout, log=path.name)
    return Subject(data, layout, log=layout.log_in(data))


def _is_log(path: Path) -> bool:
    """A log may start with a snapshot, and then it is its name that tells."""
    with path.open("rb") as file:
        start = file.read(1)
    return ".aof" in path.suffixes or start in _STARTS_OF_A_LOG
