"""Pictures of a comparison and of an evaluation. Only this module needs matplotlib."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MOST_ROWS = 60

_STYLE: Any = {
    "text.parse_math": False,  # A $ in a name is a dollar.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.15,
    "ytick.left": False,
    "grid.color": "0.9",
}
_COLOURS = "C0", "C1", "C2", "C3", "C4", "C5", "C6", "C9", "C8", "navy"
_GREY = "0.72"

_Document = dict[str, Any]


def save(
    draw: Callable[[Figure, _Document, Sequence[str]], None],
    document: _Document,
    labels: Sequence[str],
    path: Path,
    announce: Callable[[str], None],
) -> None:
    """Draw the first rows of a document, which have these labels, as a PNG."""
    if len(labels) > MOST_ROWS:
        announce(f"{path} shows the first {MOST_ROWS} of {len(labels):,} rows")
        document, labels = document | {"rows": document["rows"][:MOST_ROWS]}, labels[:MOST_ROWS]
    with style.context(["default", _STYLE]), _missing_glyphs_told_once(path, announce):
        figure = Figure((9.5, 1.6 + 0.36 * len(labels)), dpi=110, layout="constrained")
        draw(figure, document, labels)
        figure.savefig(path)
    announce(f"saved {path}")


def bump_chart(figure: Figure, comparison: _Document, labels: Sequence[str]) -> None:
    """A line for each item. Heights are only an order, since true ranks may be far apart."""
    axes, methods, rows = figure.subplots(), comparison["methods"], comparison["rows"]
    ranks = [[row["methods"][name]["rank"] for name in methods] for row in rows]
    orders = [
        [at for _, at in sorted((rank, at) for at, rank in enumerate(column))]
        for column in zip(*ranks, strict=True)
    ]
    for at, own in enumerate(ranks):
        colour, depth = (_COLOURS[at], 2) if at < len(_COLOURS) else (_GREY, 1)
        heights = [order.index(at) for order in orders]
        axes.plot(heights, color=colour, linewidth=depth, zorder=depth)
        box = {"boxstyle": "round,pad=0.3", "facecolor": "white", "edgecolor": colour, "lw": depth}
        for x, (y, rank) in enumerate(zip(heights, own, strict=True)):
            axes.text(x, y, f"{rank:,}", ha="center", va="center", size=9, bbox=box)
    _name_rows(axes, labels)
    axes.set_xticks(range(len(methods)), methods)
    axes.set_xlim(-0.3, len(methods) - 0.7)
    axes.tick_params(bottom=False, labeltop=True, labelbottom=False)
    axes.spines["bottom"].set_visible(False)
    axes.set_title("Rank under each method")


def interval_plot(figure: Figure, comparison: _Document, labels: Sequence[str]) -> None:
    axes, rows, heights = figure.subplots(), comparison["rows"], range(len(labels))
    low, high, score, mean = (
        [row[key] for row in rows] for key in ("low", "high", "bayes", "mean")
    )
    if chance := comparison["interval"]:
        label = f"{100 * chance:g}% credible"
        axes.hlines(heights, low, high, color="C0", alpha=0.35, linewidth=6, label=label)
    axes.plot(score, heights, "o", color="C0", label="bayes score")
    axes.plot(mean, heights, "x", color="C1", label="own mean")
    axes.axvline(comparison["prior"]["mean"], color="0.4", ls=":", zorder=1, label="prior mean")
    _name_rows(axes, [f"{text} ({row['votes']:,})" for text, row in zip(labels, rows, strict=True)])
    axes.grid(axis="x")
    axes.set_title("Score and its uncertainty (votes in brackets)")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)


def evaluation_chart(figure: Figure, evaluation: _Document, labels: Sequence[str]) -> None:
    paired = evaluation["rows"][0]["ratio"]  # Its bars show which differences are real.
    error, unit = ("ratio", " × default") if paired else ("error", "")
    titles = {
        error: f"Squared error{unit}\n(lower is better)",
        "top_mean": f"Held-out mean of the top {evaluation['top']}\n(higher is better)",
    }
    for axes, key in zip(figure.subplots(1, 2, sharey=True), titles, strict=True):
        for y, row in enumerate(evaluation["rows"]):
            if found := row[key]:
                axes.errorbar(found["value"], y, xerr=found["margin"], fmt="o", color="C0")
        if default := evaluation["rows"][0][key]:
            axes.axvline(default["value"], color="0.4", ls=":", zorder=1)
        _name_rows(axes, labels)
        axes.grid()
        axes.set_title(titles[key], size=11)
    figure.supxlabel("Bars are 95% confidence intervals; the dotted line is the default.", size=9)


def _name_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)


@contextmanager
def _missing_glyphs_told_once(path: Path, announce: Callable[[str], None]) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    if any("missing from" in str(warning.message) for warning in caught):
        announce(f"the font lacks some characters, which are boxes in {path}")
