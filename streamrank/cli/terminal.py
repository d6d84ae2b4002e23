"""What moves on the screen: a progress bar, and a board that redraws itself."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic

import click

_PATIENCE_SECONDS = 1


class Notices(logging.Handler):
    """Writes to standard error as it is at the time, so that notices stay above a live display."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def log_as_json() -> None:
    """Make every notice, warning and error one line of JSON."""
    from pythonjsonlogger.json import JsonFormatter

    names = {"levelname": "level", "name": "logger"}
    formatter = JsonFormatter(
        ["levelname", "name", "message"], rename_fields=names, timestamp="time"
    )
    logging.captureWarnings(True)
    for handler in logging.getLogger().handlers:
        handler.setFormatter(formatter)


@contextmanager
def progress(paths: Sequence[str], label: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the bytes read. On a terminal, long work gets a bar."""
    due = monotonic() + _PATIENCE_SECONDS
    show: Callable[[int], None] | None = None

    def start() -> Callable[[int], None]:
        from rich.console import Console
        from rich.progress import Progress

        files = [Path(path) for path in paths]
        total = (
            sum(file.stat().st_size for file in files) if all(map(Path.is_file, files)) else None
        )
        bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
        task = bar.add_task(label, total=total)
        return lambda done: bar.update(task, completed=done)

    def on_read(done: int) -> None:
        nonlocal show
        if monotonic() >= due and sys.stderr.isatty():
            show = show or start()
            show(done)

    with ExitStack() as stack:
        yield on_read


@contextmanager
def screen() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows a text: in place on a terminal, or else whenever it changes."""
    if sys.stdout.isatty():
        from rich.live import Live
        from rich.text import Text

        with Live(auto_refresh=False) as live:
            yield lambda text: live.update(Text(text), refresh=True)
        return
    last = None

    def append(text: str) -> None:
        nonlocal last
        if text != last:
            click.echo(text + "\n")
        last = text

    yield append
