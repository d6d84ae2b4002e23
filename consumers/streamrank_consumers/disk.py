"""What it takes for a write to survive a power cut. Every sync in the project is here."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_NOT_OURS = errno.EACCES, errno.EPERM, errno.EROFS, errno.EINVAL

PRIVATE = 0o600
"""The mode of what we store, which holds users' ids."""


def sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable."""
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Create a folder that only its owner can read, and any above it."""
    parent, found = folder.absolute().parent, folder.is_dir()
    if not found:
        make_folder(parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    try:
        sync_folder(parent)  # Even if found: whoever made it may have died before this.
    except OSError as error:
        if not (found and error.errno in _NOT_OURS):  # Such as a container's read-only root.
            raise


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path`, whole and durable, or not at all."""
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}.partial")
    try:
        partial.touch(PRIVATE)
        with partial.open("wb") as file:
            yield file
            sync(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.absolute().parent)
