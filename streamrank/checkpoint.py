"""A State as a file, and a folder of such files. docs/checkpoints.md describes the format."""

import json
import logging
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from streamrank.core.tables.arrays import State
from streamrank.errors import StateError
from streamrank_consumers.disk import replacing

FORMAT = 1

_MANIFEST = "state.json"
_CHUNK = 1 << 18
_TYPES = "|b1", "|u1", "<i4", "<i8"
_BROKEN = zipfile.BadZipFile, zlib.error, OSError, EOFError, LookupError, ValueError, RuntimeError

log = logging.getLogger("streamrank")


class DamagedError(StateError):
    """The file is not as it was written."""


def write_checkpoint(path: Path, state: State) -> None:
    arrays: dict[str, Any] = {}

    def described(part: Any, name: str) -> Any:
        if isinstance(part, np.ndarray):
            arrays[name] = part = np.ascontiguousarray(part, part.dtype.newbyteorder("<"))
            return {"$array": name, "type": part.dtype.str, "shape": part.shape}
        if isinstance(part, dict):
            return {key: described(part[key], f"{name}/{key}".lstrip("/")) for key in part}
        return part

    manifest = json.dumps({"format": FORMAT} | described(state, ""), indent=1)
    try:
        with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(_MANIFEST, manifest)
            for name, array in arrays.items():
                data = array.reshape(-1).view(np.uint8)
                with archive.open(name, "w", force_zip64=True) as member:
                    for start in range(0, len(data), _CHUNK):
                        member.write(data[start : start + _CHUNK].data)
    except OSError as error:
        raise StateError(f"cannot write {path}: {error.strerror or error}") from None


def read_checkpoint(path: Path) -> State:
    """Return the State in a file, once every checksum has passed."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise StateError(f"cannot read {path}: {error.strerror}") from None
    try:
        with file, zipfile.ZipFile(file) as archive, ThreadPoolExecutor(2) as readers:
            manifest, reads = archive.read(_MANIFEST), []
            if (version := json.loads(manifest)["format"]) > FORMAT:
                raise StateError(
                    f"{path} has format {version}, and this streamrank reads up to {FORMAT}; "
                    "upgrade streamrank"
                )

            def with_arrays(part: dict[str, Any]) -> Any:
                if "$array" not in part:
                    return part
                array = np.empty(part["shape"], _TYPES[_TYPES.index(part["type"])])
                reads.append(readers.submit(_fill, array, archive, part["$array"]))
                return array

            state: State = json.loads(manifest, object_hook=with_arrays)
            for read in reads:
                read.result()
            return state
    except _BROKEN as error:
        raise DamagedError(f"{path} is damaged, or is no checkpoint: {error}") from None


def _fill(array: Any, archive: zipfile.ZipFile, name: str) -> None:
    data, entry = array.reshape(-1).view(np.uint8), archive.getinfo(name)
    if (entry.file_size, entry.compress_type) != (len(data), zipfile.ZIP_STORED):
        raise ValueError(f"{name} has the wrong size")
    with archive.open(entry) as member:  # It checks the CRC on reaching the end.
        for start in range(0, len(data), _CHUNK):
            data[start : start + _CHUNK] = np.frombuffer(member.read(_CHUNK), np.uint8)


def checkpoints_in(folder: Path) -> list[Path]:
    """Return a folder's checkpoints, the newest first."""
    return sorted(folder.glob(f"checkpoint-{'[0-9]' * 12}.zip"), reverse=True)


def next_checkpoint(folder: Path) -> Path:
    numbers = (int(path.stem.partition("-")[2]) for path in checkpoints_in(folder))
    return folder / f"checkpoint-{next(numbers, 0) + 1:012}.zip"


def latest_checkpoint(folder: Path) -> tuple[Path, State]:
    """Return the newest checkpoint that is whole."""
    paths = checkpoints_in(folder)
    for path in paths:
        try:
            return path, read_checkpoint(path)
        except DamagedError as error:
            log.warning("%s", error)
        except StateError:
            if path.exists():
                raise
            if checkpoints_in(folder) != paths:  # A running server has moved on.
                return latest_checkpoint(folder)
    if not paths:
        raise StateError(f"{folder} holds no checkpoint")
    raise StateError(
        f"no checkpoint in {folder} is usable; restore one from a backup, or move the files "
        "checkpoint-*.zip away to count again what the log still holds"
    )
