"""What a power cut could leave of a tree of files, given which syncs have succeeded.

A file's bytes are safe once the file is synced, and a name once its directory is. A rename is
atomic, but changes to names that are not synced may reach the disk in any order. A sync that fails
drops the bytes that it was to write, as Linux does, and no later sync brings them back.
"""

import collections
import os
import stat

_NO_DATA = (".lock", ".sock")


class Platter:
    """Files and directories are known by inode. It holds each open, so that none is used again."""

    def __init__(self, root):
        self._descriptors, self._dropped = {}, {}
        self._root = self._hold(root)
        self._synced = self._look()

    def close(self):
        for descriptor in self._descriptors.values():
            os.close(descriptor)

    def sync(self, path):
        if inode := self._hold(path):
            self._synced[inode] = self._without_dropped(inode, self._read(inode))

    def fail_sync(self, path):
        if path.is_file() and (inode := self._hold(path)):
            span = range(len(self._synced.get(inode, b"")), len(self._read(inode)))
            self._dropped.setdefault(inode, []).append(span)

    def synced_alone(self):
        """The tree as nested dicts of bytes, if all that is not synced is lost."""
        return self._tree(self._root, self._synced)

    def remains(self):
        """Each tree that is worth trying: names without their bytes, the reverse, and so on."""
        now = self._look()
        names = {inode: state for inode, state in now.items() if isinstance(state, dict)}
        data = {inode: state for inode, state in now.items() if isinstance(state, bytes)}
        torn = {inode: self._halfway(inode, content) for inode, content in data.items()}
        changes = [{}, now, names, data, names | torn, *self._single_changes(names)]
        return [self._tree(self._root, self._synced | change) for change in changes]

    def _single_changes(self, names):
        """For each file or directory, what has happened to its own names and to no others."""
        changes = collections.defaultdict(dict)
        for directory, present in names.items():
            former = self._synced.get(directory, {})
            for inode in {inode for _, inode in present.items() ^ former.items()}:
                others = {name: each for name, each in former.items() if each != inode}
                own = {name: each for name, each in present.items() if each == inode}
                is_replaced = any(
                    each == inode and name in present for name, each in former.items()
                )
                if own or not is_replaced:
                    changes[inode][directory] = others | own
        return changes.values()

    def _halfway(self, inode, content):
        return content[: (len(self._synced.get(inode, b"")) + len(content)) // 2]

    def _without_dropped(self, inode, state):
        for span in self._dropped.get(inode, ()):
            state = (
                state[: span.start] + bytes(len(state[span.start : span.stop])) + state[span.stop :]
            )
        return state

    def _tree(self, inode, states):
        if not self._is_directory(inode):
            return states.get(inode, b"")
        return {name: self._tree(each, states) for name, each in states.get(inode, {}).items()}

    def _look(self):
        states, unread = {}, [self._root]
        for inode in unread:
            states[inode] = self._read(inode)
            if self._is_directory(inode):
                unread += states[inode].values()
        return states

    def _read(self, inode):
        descriptor = self._descriptors[inode]
        if not self._is_directory(inode):
            return os.pread(descriptor, os.fstat(descriptor).st_size, 0)
        names = [each.name for each in os.scandir(descriptor) if not each.name.endswith(_NO_DATA)]
        return {name: inode for name in names if (inode := self._hold(name, descriptor))}

    def _is_directory(self, inode):
        return stat.S_ISDIR(os.fstat(self._descriptors[inode]).st_mode)

    def _hold(self, path, start=None):
        try:
            descriptor = os.open(path, os.O_RDONLY, dir_fd=start)
        except FileNotFoundError:
            return None
        inode = os.fstat(descriptor).st_ino
        if self._descriptors.setdefault(inode, descriptor) != descriptor:
            os.close(descriptor)
        return inode


def plant(tree, path):
    if isinstance(tree, bytes):
        path.write_bytes(tree)
        return
    path.mkdir()
    for name, branch in tree.items():
        plant(branch, path / name)
