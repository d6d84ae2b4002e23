"""A log in one local file, for a server with no broker. It is a Source and a Sink.

Only what is synced is ever read, so no checkpoint can run ahead of the file. A place's mark is the
byte at which its record's frame starts.
"""

import asyncio
import logging
import shutil
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from streamrank_consumers.batch import Batch, Lines
from streamrank_consumers.disk import PRIVATE, replacing, sync, sync_folder
from streamrank_consumers.errors import SourceError
from streamrank_consumers.frames import Frame, framed, later_frame, read_frame
from streamrank_consumers.position import Place, Position

TOPIC = "local log"

_START = Place(0, mark="0")
_BATCH_BYTES = 4 << 20
_IDLE_SECONDS = 0.25

log = logging.getLogger("streamrank")


def _place(position: Position | None) -> Place:
    return position.places.get(TOPIC, {}).get(0, _START) if position else _START


@asynccontextmanager
async def local_log(path: Path, start: Position | None) -> AsyncIterator["LocalLog"]:
    """Open or create the log, to be read from `start`."""
    with (
        _opened(path) as file,
        ThreadPoolExecutor(1) as writer,
        closing(LocalLog(path, file, writer, _place(start))) as local,
    ):
        yield local


def _opened(path: Path) -> BinaryIO:
    try:
        path.touch(PRIVATE)
        return path.open("a+b", buffering=0)
    except OSError as error:
        raise SourceError(f"cannot open {path}: {error.strerror}") from None


def reread(path: Path, until: Position) -> Iterator[Batch]:
    """Yield the log from its start up to `until`. This changes nothing."""
    place, stop = _START, _place(until)
    while place.offset < stop.offset:
        batch = _read(path, place, int(stop.mark))
        place = _place(batch.position)
        yield batch


def frames_in(path: Path, until: Position | None = None) -> Iterator[Frame]:
    """Yield the frames up to `until`, or else all the whole ones."""
    try:
        with path.open("rb") as file:
            yield from (frame for _, frame in _frames(file, until))
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from None


def _frames(file: BinaryIO, until: Position | None) -> Iterator[tuple[int, Frame]]:
    at, stop = 0, int(_place(until).mark)
    while (until is None or at < stop) and (frame := read_frame(file)):
        yield at, frame
        at = file.tell()
    if at < stop:
        raise _damaged(Path(file.name), at)


class LocalLog:
    """Get one from `local_log`."""

    def __init__(
        self, path: Path, file: BinaryIO, writer: ThreadPoolExecutor, start: Place
    ) -> None:
        self._path, self._file, self._writer, self._start = path, file, writer, start
        self._time = start.ended or 0
        self._end = self._recover()
        self._grown = asyncio.Event()
        self._waiting: list[bytes] = []
        self._commit: asyncio.Task[Place] | None = None
        self._turn = asyncio.Lock()

    async def append(self, records: Sequence[tuple[bytes, bytes]]) -> Mapping[tuple[str, int], int]:
        """All that arrive during one sync share the next."""
        self._waiting += [value for _, value in records]
        self._commit = commit = self._commit or asyncio.create_task(self._commit_waiting())
        return {(TOPIC, 0): (await asyncio.shield(commit)).offset}

    async def batches(self) -> AsyncIterator[Batch]:
        place = self._start
        while True:
            self._grown.clear()
            if place.offset == self._end.offset:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_IDLE_SECONDS):
                        await self._grown.wait()
            batch = await asyncio.to_thread(_read, self._path, place, int(self._end.mark))
            place = _place(batch.position)
            yield batch

    def lag(self, position: Position) -> int:
        return self._end.offset - _place(position).offset

    def trouble(self) -> str | None:
        return None

    def rewrite(self, patched: Callable[[Frame], bytes], until: Position) -> None:
        """Give frames other texts of the same length, all or none, so that every mark stays true.

        It blocks, but appends go on, except while those that came meanwhile are copied.
        """
        synced = int(self._end.mark)  # What lies beyond may yet be cut off.
        try:
            with self._path.open("rb", 1 << 16) as old, ExitStack() as renaming:
                places = [at for at, frame in _frames(old, until) if patched(frame) != frame.text]
                if not places:
                    sync_folder(self._path.parent)  # An earlier try may have failed at this.
                    return
                new = renaming.enter_context(replacing(self._path))
                old.seek(0)
                shutil.copyfileobj(old, new)
                for at in places:
                    old.seek(new.seek(at))
                    if (frame := read_frame(old)) is None:
                        raise _damaged(self._path, at)
                    new.write(framed(frame.first, frame.time, patched(frame).split(b"\n")[:-1]))
                sync(new)
                old.close()
                self._writer.submit(self._take_over, new, synced, renaming).result()
        except OSError as error:
            raise SourceError(f"cannot rewrite {self._path.name}: {error.strerror}") from None

    def close(self) -> None:
        self._writer.submit(lambda: self._file.close()).result()

    def _take_over(self, new: BinaryIO, synced: int, renaming: ExitStack) -> None:
        with self._path.open("rb") as old:
            old.seek(new.seek(synced))
            shutil.copyfileobj(old, new)
        new.truncate()
        self._file.close()
        renaming.close()

    async def _commit_waiting(self) -> Place:
        async with self._turn:
            values, self._waiting, self._commit = self._waiting, [], None
            loop = asyncio.get_running_loop()
            self._end = await loop.run_in_executor(self._writer, self._write, values)
            self._grown.set()
            return self._end

    def _write(self, values: list[bytes]) -> Place:
        self._time = max(self._time, time.time_ns() // 10**6)  # A later vote must not look older.
        size, frame = int(self._end.mark), framed(self._end.offset, self._time, values)
        try:
            if self._file.closed:  # By a rewrite, whose new name must be durable before we add.
                sync_folder(self._path.parent)
                self._file = _opened(self._path)
            self._cut(size)
            rest = memoryview(frame)
            while rest:
                rest = rest[self._file.write(rest) :]
            sync(self._file)
        except OSError as error:
            with suppress(OSError, ValueError):  # If this fails too, the next write tries again.
                self._cut(size)
            raise SourceError(f"cannot write {self._path.name}: {error.strerror}") from None
        return Place(self._end.offset + len(values), mark=str(size + len(frame)))

    def _cut(self, size: int) -> None:
        if self._file.seek(0, 2) > size:
            self._file.truncate(size)
            sync(self._file)

    def _recover(self) -> Place:
        """Find the end of the last whole frame, drop a torn one, and sync what is left."""
        offset, at, size = self._start.offset, int(self._start.mark), self._file.seek(0, 2)
        if size < at:
            raise SourceError(
                f"{self._path} is shorter than its checkpoint says; restore both from a backup"
            )
        try:
            with self._path.open("rb") as file:
                if file.read(1) not in b"#\0":
                    raise SourceError(f"{self._path} is not streamrank's; pass another --state")
                file.seek(at)
                while frame := read_frame(file):
                    if frame.first != offset:
                        raise _damaged(self._path, at)
                    offset, at, self._time = offset + frame.size, file.tell(), frame.time
                if later_frame(file, at):
                    raise _damaged(self._path, at)
            if size > at:
                log.warning("%s: dropped %d bytes of an unfinished write", self._path, size - at)
            self._cut(at)
            sync(self._file)  # A killed process may have left a whole frame unsynced.
            sync_folder(self._path.parent)
        except OSError as error:
            raise SourceError(f"cannot open {self._path}: {error.strerror}") from None
        return Place(offset, mark=str(at))


def _read(path: Path, start: Place, stop: int) -> Batch:
    """Return a batch of the frames from `start` on, which end by the byte `stop`."""
    frames, offset, at = [], start.offset, int(start.mark)
    try:
        with path.open("rb") as file:
            file.seek(at)
            while at < min(stop, int(start.mark) + _BATCH_BYTES):
                frame = read_frame(file)
                if frame is None or frame.first != offset:
                    raise _damaged(path, at)
                frames.append(frame)
                offset, at = offset + frame.size, file.tell()
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from None
    ended = frames[-1].time if frames else start.ended
    times = np.array([frame.time for frame in frames], np.int64)
    return Batch(
        Lines(b"".join(frame.text for frame in frames), offset - start.offset),
        lambda row: f"{TOPIC} offset {start.offset + row}",
        Position({TOPIC: {0: Place(offset, mark=str(at), ended=ended)}}),
        TOPIC,
        times=times.repeat([frame.size for frame in frames]),
    )


def _damaged(path: Path, at: int) -> SourceError:
    return SourceError(f"{path} is damaged at byte {at}; restore the folder from a backup")
