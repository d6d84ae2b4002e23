"""A live board as text: the terminal twin of the page."""

from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any, NamedTuple

from rich.cells import cell_len, set_cell_size

from streamrank.cli.output import rows_table, totals
from streamrank.cli.period import period
from streamrank.cli.tables import printable
from streamrank.core.boards.changes import between

_MEMORY_SECONDS = 5
_WIDEST_TEXT = 40

_Document = dict[str, Any]


class _Sight(NamedTuple):
    time: float
    events: int
    ranks: list[tuple[int, str]]


class Watch:
    """Draws a board again and again. Movement and throughput are over the last few seconds."""

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._seen: deque[_Sight] = deque()
        self._board = ""

    def text(self, page: _Document, status: _Document, settings: _Document | None = None) -> str:
        ranks = [(row["rank"], row["item"]) for row in page["rows"]]
        now = _Sight(self._clock(), status["events"], ranks)
        then = self._remember(now)
        moves = {item: _mark(before, after) for item, before, after in between(then.ranks, ranks)}
        rows = [_clipped(row) | {"move": moves.get(row["item"], "")} for row in page["rows"]]
        board = f"{rows_table(rows)}\n\n{totals(page)}" if page["votes"] else "No votes."
        self._board = "\n".join([board, *period(page, settings or {})])
        return f"{self._board}\n{_footer(page, status, _rate(then, now))}"

    def unreachable(self, problem: str) -> str:
        """Return the last board, marked as out of date."""
        self._seen.clear()
        return f"{self._board}\nOUT OF REACH, trying again: {printable(problem)}".removeprefix("\n")

    def _remember(self, now: _Sight) -> _Sight:
        """Note what is seen now, and return what to compare it with."""
        if self._seen and now.events < self._seen[-1].events:  # The server has restarted.
            self._seen.clear()
        self._seen.append(now)
        while len(self._seen) > 2 and self._seen[1].time <= now.time - _MEMORY_SECONDS:
            self._seen.popleft()
        return self._seen[0]


def _mark(before: int | None, after: int | None) -> str:
    if before is None or after is None:
        return "new"
    return f"▲{before - after}" if after < before else f"▼{after - before}"


def _clipped(row: _Document) -> _Document:
    """Shorten texts, since one that wraps would push the footer off the screen."""
    texts = {name: printable(row[name]) for name in ("item", "name") if name in row}
    return row | {
        name: set_cell_size(text, _WIDEST_TEXT - 1) + "…"
        for name, text in texts.items()
        if cell_len(text) > _WIDEST_TEXT
    }


def _rate(then: _Sight, now: _Sight) -> str:
    seconds = now.time - then.time
    if not seconds:
        return "-"
    rate = (now.events - then.events) / seconds
    return f"{rate:,.{1 if 0 < rate < 10 else 0}f}"


def _footer(page: _Document, status: _Document, rate: str) -> str:
    figures = [
        f"C {page['prior']['weight']:,.2f}",
        f"μ {page['prior']['mean']:.4f}",
        f"{rate} events/s",
        f"lag {status['lag']:,}",
        f"{status['rejected']:,} rejected" if status["rejected"] else None,
        f"STALE: {status['stale']}" if status["stale"] else "live",
    ]
    problem = [f"NOT READY: {status['problem']}"] * (
        status["problem"] not in (None, status["stale"])
    )
    return "\n".join(map(printable, [" · ".join(filter(None, figures)), *problem]))
