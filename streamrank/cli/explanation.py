"""An item's explanation, for people to read."""

import json
from typing import Any

from streamrank.cli.period import period
from streamrank.cli.tables import aligned, counted, printable


def render_explanation(
    told: dict[str, Any], form: str, settings: dict[str, Any] | None = None
) -> str:
    if form == "json":
        return json.dumps(told, indent=2)
    place = f"rank {told['rank']}" if told["rank"] else f"not on the board ({told['reason']})"
    title = f"{_called(told['item'], told.get('name'))}: {place}, by {told['method']}"
    lines = [title, "", _parts(told), ""]
    if "low" in told:
        ends = f"{told['low']:.4f} to {told['high']:.4f}"
        lines.append(f"Its {100 * told['interval']:g}% interval is {ends}.")
    else:
        lines.append("It has no interval: a count with a sum or a mean gives no spread.")
    if told["next_item"] is not None:
        rival, votes = _called(told["next_item"], told.get("next_name")), told["votes_to_next"]
        some = counted(votes, "more top vote") if votes else "No number of top votes"
        lines.append(f"{some} would catch up with {rival}.")
    return "\n".join([*lines, *period(told, settings or {})])


def _parts(told: dict[str, Any]) -> str:
    prior, own = told["prior"], f"its {counted(told['votes'], 'vote')}"
    if "weight" in told:
        own += f", faded to {told['weight']:,.2f}"
    if told["own"] != told["mean"]:
        own += f" (mean {told['mean']:.3f})"
    assumed = "the prior" if told["target"] == prior["mean"] else "the method's starting point"
    if told["method"] in ("bayes", "quantile", "dirichlet"):
        assumed = f"the prior, worth {prior['weight']:,.2f} votes"
    parts = (own, told["own"], told["own_share"]), (assumed, told["target"], told["prior_share"])
    rows = [
        (source, f"{value:.4f}", f"{share:.1%}", f"{value * share:.4f}")
        for source, value, share in parts
    ]
    if told["margin"]:
        rows.append(("a margin for doubt", "", "", f"{-told['margin']:.4f}"))
    rows.append(("score", "", "", f"{told['score']:.4f}"))
    return aligned(("from", "value", "share", "adds"), rows, left=["from"])


def _called(item: str, name: str | None) -> str:
    return printable(f"{name} [{item}]" if name else item)
