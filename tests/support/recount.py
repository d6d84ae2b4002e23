"""The answer from scratch, in plain Python. It shares no code with streamrank."""

import math
from collections import defaultdict
from fractions import Fraction
from statistics import NormalDist
from typing import NamedTuple

import pytest


class Event(NamedTuple):
    item: str | None
    rating: float | None
    """None for a retraction."""
    user: str | None = None
    time: int | None = None
    vote_id: str | None = None
    partition: int = 0


def live_votes(events):
    latest = {}
    for number, event in enumerate(events):
        key = event.vote_id or (event.user, event.item) if event.user or event.vote_id else number
        held = latest[key][0] if key in latest else (-math.inf, event.partition)
        moment = held if event.time is None else (event.time, event.partition)
        if moment >= held:
            latest[key] = moment, event
    return [event for _, event in latest.values() if event.rating is not None]


def recount(events, scale, method="bayes", min_votes=1, prior_mean=None, prior_weight=None):
    """Return the whole board as the JSON document."""
    middle = Fraction(1, 2) if scale == "binary" else sum(Fraction(str(x)) for x in scale) / 2
    ratings = defaultdict(list)
    for vote in live_votes(events):
        ratings[vote.item].append(Fraction(str(vote.rating)))
    votes = sum(map(len, ratings.values()))
    if prior_mean is None:
        prior_mean = sum(map(sum, ratings.values())) / votes if votes else middle
    if prior_weight is None:
        prior_weight = Fraction(votes, len(ratings) or 1)

    scored = []
    for item, own in ratings.items():
        n, total = len(own), sum(own)
        if method == "bayes":
            score = (total + prior_weight * prior_mean) / (n + prior_weight)
        else:
            score = total / n if method == "mean" else wilson(sum(r > middle for r in own), n)
        if n >= min_votes:
            scored.append((-round(score, 9), n * middle - total, item, score, n, total / n))

    rows, ranks = [], {}
    for place, (tie, _, item, score, n, mean) in enumerate(sorted(scored), 1):
        rank = ranks.setdefault(tie, place)
        rows.append(
            {"rank": rank, "item": item, "score": float(score), "votes": n, "mean": float(mean)}
        )
    prior = {"mean": float(prior_mean), "weight": float(prior_weight)}
    return {"prior": prior, "items": len(ratings), "votes": votes, "rows": rows}


def wilson(k, n):
    z, p = NormalDist().inv_cdf(0.975), k / n
    spread = z * math.sqrt(p * (1 - p) / n + z * z / (4 * n * n))
    return (p + z * z / (2 * n) - spread) / (1 + z * z / n) if k else 0.0


def assert_same(document, expected, rows=slice(None)):
    """Ranks, items and counts must be equal, and floats equal but for rounding error."""
    exact = [
        [(r["rank"], r["item"], r["votes"]) for r in side]
        for side in (document["rows"], expected["rows"][rows])
    ]
    assert exact[0] == exact[1]
    for got, wanted in zip(document["rows"], expected["rows"][rows], strict=True):
        assert abs(got["score"] - wanted["score"]) < 1e-11
        assert abs(got["mean"] - wanted["mean"]) < 1e-11
    assert (document["items"], document["votes"]) == (expected["items"], expected["votes"])
    assert document["prior"] == pytest.approx(expected["prior"], rel=1e-12)
