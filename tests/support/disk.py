"""A disk that knows what a power cut may leave of it.

The program works on real files, which stand for the system's cache. A file's bytes are durable as
of its last fsync, and a name as of its folder's.
"""

import errno
import io
import os
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest

FOLDER = "folder"


@dataclass
class Disk:
    names: dict = field(default_factory=dict)
    """The durable ones. Each leads to FOLDER, or to the number of a file."""
    changes: tuple = ()
    """Of names, since their folder's last sync. None removes a name."""
    versions: dict = field(default_factory=dict)
    """By file, its durable bytes and then those after each later write."""

    def copy(self):
        return Disk(dict(self.names), self.changes, dict(self.versions))

    def linked(self, changes=None):
        names = dict(self.names)
        for change in self.changes if changes is None else changes:
            names |= change
        present = {name: file for name, file in names.items() if file is not None}
        return {n: file for n, file in present.items() if n.parent in (Path(), *present)}

    def summary(self):
        """What tells two disks apart. Nothing reads an unfinished file, so its bytes do not."""
        return tuple(
            tuple(
                (name, name.suffix == ".partial" or self.versions.get(file))
                for name, file in sorted(names.items())
            )
            for names in (self.linked(()), self.linked())
        )

    def after_power_cuts(self):
        """Yield disks in which the unsynced names and bytes are lost, kept, or kept in part."""
        each = [(change,) for change in self.changes]
        all_but = [self.changes[:at] + self.changes[at + 1 :] for at in range(len(each))]
        for kept in (), self.changes, *each, *all_but:
            names = self.linked(kept)
            fates = {file: _fates(self.versions[file]) for file in set(names.values()) - {FOLDER}}
            for fate in range(5):
                yield Disk(dict(names), (), {file: (fates[file][fate],) for file in fates})

    @contextmanager
    def mounted(self, before):
        """Yield a real folder that holds this disk.

        `before` is told of each step that would change it. It may raise OSError, or return True
        to leave out a sync or to cut a write short.
        """
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            root = Path(folder)
            for name, file in sorted(self.linked().items()):
                if file == FOLDER:
                    (root / name).mkdir()
                else:
                    (root / name).write_bytes(self.versions[file][-1])
            hooks = _Hooks(self, root, before)
            patch.setattr(os, "fsync", hooks.fsync)
            for call in "open", "touch", "mkdir", "replace", "unlink":
                patch.setattr(Path, call, hooks.in_place_of(call))
            yield root


def _fates(versions):
    """Lost, kept, kept but for the last step, torn, and with a hole where the new bytes start."""
    old, new = versions[0], versions[-1]
    if len(new) <= len(old):
        return old, new, versions[-2:][0], old, new
    middle = (len(old) + len(new)) // 2
    return old, new, versions[-2], new[:middle], old.ljust(middle, b"\0") + new[middle:]


class _Hooks:
    def __init__(self, disk, root, before):
        self.disk, self.root, self.before = disk, root, before

    def in_place_of(self, call):
        real, hook = getattr(Path, call), getattr(self, call)

        def either(path, *arguments, **options):
            if not path.is_relative_to(self.root):
                return real(path, *arguments, **options)
            return hook(real, path, *arguments, **options)

        return either

    def name(self, path):
        return path.relative_to(self.root)

    def open(self, real, path, mode="r", buffering=-1, **options):
        if mode in ("r", "rb"):
            return real(path, mode, buffering, **options)
        self.touch(lambda path: None, path)
        raw = _File(path, mode)
        raw.hooks, raw.number = self, self.disk.linked()[self.name(path)]
        return io.BufferedWriter(raw) if buffering else raw

    def touch(self, real, path, *arguments):
        if not path.exists():
            self.before("create")
            self.disk.versions[file := max(self.disk.versions, default=0) + 1] = (b"",)
            self.disk.changes += ({self.name(path): file},)
        real(path, *arguments)

    def mkdir(self, real, path, *arguments, **options):
        if not path.exists():
            self.before("create")
            self.disk.changes += ({self.name(path): FOLDER},)
        real(path, *arguments, **options)

    def replace(self, real, path, target):
        self.before("rename")
        file = self.disk.linked()[self.name(path)]
        self.disk.changes += ({self.name(path): None, self.name(target): file},)
        return real(path, target)

    def unlink(self, real, path, **options):
        if path.exists() and self.name(path) in self.disk.linked():
            self.before("delete")
            self.disk.changes += ({self.name(path): None},)
        real(path, **options)

    def fsync(self, descriptor):
        """The step is named by its callers, such as `sync in replacing`."""
        caller = sys._getframe(1)
        if self.before(f"{caller.f_code.co_name} in {caller.f_back.f_code.co_name}"):
            return
        disk, synced = self.disk, os.fstat(descriptor)
        for name, file in ({Path(): FOLDER} | disk.linked()).items():
            if not os.path.samestat(synced, (self.root / name).stat()):
                continue
            if file == FOLDER:
                inside = [change for change in disk.changes if next(iter(change)).parent == name]
                disk.changes = tuple(change for change in disk.changes if change not in inside)
                for change in inside:
                    disk.names |= change
            else:
                disk.versions[file] = disk.versions[file][-1:]


class _File(io.FileIO):
    def write(self, data):
        short = self.hooks.before("write")
        if short and len(data) < 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return self._noted(super().write(data[: len(data) // 2] if short else data))

    def truncate(self, size):
        self.hooks.before("truncate")
        return self._noted(super().truncate(size))

    def _noted(self, result):
        self.hooks.disk.versions[self.number] += (Path(self.name).read_bytes(),)
        return result
