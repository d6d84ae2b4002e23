"""The results of `compare` and `evaluate` as tables, JSON or CSV."""

import json
from typing import Any

from rich.cells import cell_len, set_cell_size

from streamrank.cli.period import period
from streamrank.cli.tables import aligned, as_csv, counted, printable

_Document = dict[str, Any]

_WIDEST = 44
_ESTIMATES = {"error": ".4f", "ratio": ".2f", "top_mean": ".3f"}
_SHARES = "held", "held_widened"


def shortened(text: str) -> str:
    text = printable(text)
    return text if cell_len(text) <= _WIDEST else set_cell_size(text, _WIDEST - 1) + "…"


def render_comparison(comparison: _Document, form: str, settings: _Document | None = None) -> str:
    if form == "json":
        return json.dumps(comparison, indent=2)
    if form == "csv":
        return _comparison_csv(comparison)
    when = period(comparison, settings or {})
    if not comparison["votes"]:
        return "\n".join(["No votes.", *when])
    prior = comparison["prior"]
    counts = f"{counted(comparison['votes'], 'vote')} on {counted(comparison['items'], 'item')}"
    parts = (
        f"Ranks\n{_ranks(comparison)}",
        f"Scores\n{_scores(comparison)}",
        f"Score (and rank) under bayes, by the prior's weight\n{_by_weight(comparison)}",
        f"{counts}; prior mean {prior['mean']:.4f}, weight {prior['weight']:.2f}",
    )
    return "\n".join(["\n\n".join(parts), *when])


def render_evaluation(evaluation: _Document, form: str) -> str:
    rows = evaluation["rows"]
    if form == "json":
        return json.dumps(evaluation, indent=2)
    if form == "csv":
        return _evaluation_csv(rows)
    best, chance = f"top {evaluation['top']}", f"{100 * evaluation['interval']:g}%"
    header = "flags", "squared error", "× default", best, "held", "widened"
    cells = (
        [
            row["flags"],
            *(_estimate(row[key], spec) for key, spec in _ESTIMATES.items()),
            *("-" if row[key] is None else f"{row[key]:.0%}" for key in _SHARES),
        ]
        for row in rows
    )
    return f"""{aligned(header, cells, left=("flags",))}

Trained on {counted(evaluation["trained_votes"], "vote")}, and held out \
{evaluation["held_out_votes"]:,}, by {evaluation["split_by"]}. \
Judged on {counted(evaluation["judged_items"], "item")}.
squared error: against each item's held-out mean, less that mean's noise; lower is better
{best}: the held-out mean of the judged items that rank highest; higher is better
held: how often the {chance} interval, as it is, holds the held-out mean
widened: the same with that mean's noise added to the interval; {chance} is ideal
± is a 95% margin; - is a measure that does not apply"""


def _estimate(found: dict[str, float] | None, spec: str) -> str:
    return f"{found['value']:{spec}} ±{found['margin']:{spec}}" if found else "-"


def _by_item(rows: list[_Document], columns: dict[str, list[str]]) -> str:
    names = [shortened(row["name"]) if row["name"] else row["item"] for row in rows]
    return aligned(["item", *columns], zip(names, *columns.values(), strict=True), ("item", "id"))


def _ranks(comparison: _Document) -> str:
    rows, columns = comparison["rows"], {}
    if any(row["name"] for row in rows):
        columns["id"] = [row["item"] for row in rows]
    if any("positive" in row for row in rows):
        columns["k/N"] = [f"{row['positive']:,}/{row['votes']:,}" for row in rows]
    else:
        columns["votes"] = [f"{row['votes']:,}" for row in rows]
    if any("weight" in row for row in rows):
        columns["weight"] = [f"{row['weight']:,.2f}" for row in rows]
    for name in comparison["methods"]:
        columns[name] = [f"{row['methods'][name]['rank']:,}" for row in rows]
    return _by_item(rows, columns)


def _scores(comparison: _Document) -> str:
    rows, methods, chance = comparison["rows"], comparison["methods"], comparison["interval"]
    columns = [(name, [f"{row['methods'][name]['score']:.6f}" for row in rows]) for name in methods]
    if chance:
        ends = [f"{row['low']:.4f} to {row['high']:.4f}" for row in rows]
        after = methods.index("bayes") + 1 if "bayes" in methods else len(methods)
        columns.insert(after, (f"{100 * chance:g}% credible", ends))
    return _by_item(rows, dict(columns))


def _by_weight(comparison: _Document) -> str:
    rows, columns = comparison["by_weight"], {}
    for at, weight in enumerate(comparison["weights"]):
        places = [row["places"][at] for row in rows]
        ranks = [f"({place['rank']:,})" for place in places]
        width = max(map(len, ranks), default=0)
        title = f"C={weight:,.0f}" if weight >= 1000 else f"C={weight:.4g}"
        columns[title] = [
            f"{place['score']:.4f} {rank:>{width}}"
            for place, rank in zip(places, ranks, strict=True)
        ]
    return _by_item(rows, columns)


def _comparison_csv(comparison: _Document) -> str:
    rows = comparison["rows"]
    optional = "weight", "name", "positive", "low", "high"
    own = ["item", "votes", "mean"]
    own += [key for key in optional if any(row.get(key) is not None for row in rows)]
    places = [(name, part) for name in comparison["methods"] for part in ("rank", "score")]
    cells = (
        [*map(row.get, own), *(row["methods"][name][part] for name, part in places)] for row in rows
    )
    return as_csv([*own, *map("_".join, places)], cells)


def _evaluation_csv(rows: list[_Document]) -> str:
    header = [name for key in _ESTIMATES for name in (key, f"{key}_margin")]
    cells = (
        [
            row["flags"],
            *(row[key] and row[key][part] for key in _ESTIMATES for part in ("value", "margin")),
            *map(row.get, _SHARES),
        ]
        for row in rows
    )
    return as_csv(["flags", *header, *_SHARES], cells)
