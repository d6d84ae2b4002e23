"""Boards at one moment, and how they differ from what a test expects."""

from collections.abc import Iterable, Iterator, Mapping
from math import isclose
from typing import Any

from streamrank.core.results import Page, Row
from streamrank.errors import SettingError
from streamrank.leaderboard import Leaderboard
from streamrank.settings.config import DEFAULT
from streamrank.testing.diff import diff, expected_rows

TOLERANCE = 1e-4
"""Lets a score be copied from a printed table."""

_FADING_ERROR = 1e-6  # Faded sums are floats, whose last digits depend on the order of arrival.


class Boards:
    """`boards` has each board by name, and `board` is the default one. They are read-only.

    Two are equal if every board has the same rows and prior, overall and in each category.
    """

    def __init__(self, boards: Mapping[str, Leaderboard]) -> None:
        self.boards, self.board = boards, boards[DEFAULT]

    def named(self, board: str) -> Leaderboard:
        if board not in self.boards:
            raise SettingError(f"there is no board {board!r}; there are {', '.join(self.boards)}")
        return self.boards[board]

    def top(self, n: int = 10, category: Any = None, *, board: str = DEFAULT) -> list[Row]:
        return self.named(board).top(n, 0, category)

    def assert_top(
        self,
        expected: Iterable[Any],
        category: Any = None,
        *,
        board: str = DEFAULT,
        whole: bool = False,
        tolerance: float = TOLERANCE,
    ) -> None:
        """Raise AssertionError with a diff unless the board begins with these rows.

        Each is an item, a `Row`, or a dict with `item` and any other fields of a row. With
        `whole`, or if none is expected, the board may hold no others.
        """
        __tracebackhide__ = True
        wanted, read = expected_rows(expected), self.named(board)
        size = read.page(0, 0, category).items if whole or not wanted else len(wanted)
        if lines := diff(wanted, read.top(size, 0, category), tolerance):
            title = f"{_title(board, category)} is not as expected (- expected, + replayed):"
            raise AssertionError("\n".join([title, *lines]))

    def differences(self, other: "Boards") -> list[str]:
        """Describe the first board that differs, with `-` for this side and `+` for the other."""
        if self.boards.keys() != other.boards.keys():
            return [f"- boards {', '.join(self.boards)}", f"+ boards {', '.join(other.boards)}"]
        for title, is_faded, ours, theirs in self._pairs(other):
            lines, error = [], _FADING_ERROR if is_faded else 0
            if ours.rows != theirs.rows:
                lines = diff(expected_rows(ours.rows), theirs.rows, error)
            if not _same_totals(ours, theirs, error):
                lines += [f"- {_summary(ours)}", f"+ {_summary(theirs)}"]
            if lines:
                return [f"{title} differs:", *lines]
        return []

    def __eq__(self, other: object) -> bool:
        return not self.differences(other) if isinstance(other, Boards) else NotImplemented

    def __repr__(self) -> str:
        page = self.board.page(3)
        items = [repr(row.item) for row in page.rows] + ["..."] * (page.items > len(page.rows))
        return f"<{type(self).__name__} of {page.votes:,} votes: {', '.join(items)}>"

    def _pairs(self, other: "Boards") -> Iterator[tuple[str, bool, Page, Page]]:
        for name in self.boards:
            categories = sorted({*self.boards[name].categories(), *other.boards[name].categories()})
            for category in None, *categories:
                ours, theirs = (_whole(side.boards[name], category) for side in (self, other))
                yield (
                    _title(name, category),
                    bool(self.boards[name].settings.half_life),
                    ours,
                    theirs,
                )


def _whole(board: Leaderboard, category: str | None) -> Page:
    return board.page(board.page(0, 0, category).items, 0, category)


def _same_totals(ours: Page, theirs: Page, error: float) -> bool:
    return (ours.votes, ours.items) == (theirs.votes, theirs.items) and all(
        isclose(a or 0, b or 0, rel_tol=error, abs_tol=error)
        for a, b in zip(ours.prior, theirs.prior, strict=True)
    )


def _summary(page: Page) -> str:
    return f"{page.votes:,} votes on {page.items:,} items; {page.prior}"


def _title(board: str, category: Any) -> str:
    title = "the board" if board == DEFAULT else f"the board {board!r}"
    return title if category is None else f"{title} in {category!r}"
