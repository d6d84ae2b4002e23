"""The answer from scratch, in plain Python. It shares no code with streamrank."""

from collections import defaultdict
from statistics import NormalDist
from typing import NamedTuple

import pytest

from tests.support.counted import Timing, counted_votes, hidden_items, winners
from tests.support.counted import live_votes as live_votes
from tests.support.formulas import Formulas, average, fades, size, total, wilson


class Event(NamedTuple):
    item: str | None
    rating: float | None
    """None for a retraction."""
    user: str | None = None
    time: int | None = None
    vote_id: str | None = None
    partition: int = 0
    category: tuple[str, ...] | None = None


class Ruling(NamedTuple):
    """A moderator's event."""

    op: str
    item: str | None = None
    user: str | None = None
    time: int | None = None
    votes_from: int | None = None
    votes_until: int | None = None
    partition: int = 0

    rating = category = vote_id = None


class Listing(NamedTuple):
    """What a catalogue says of an item."""

    name: str | None = None
    category: tuple[str, ...] | None = None
    available: bool = True


class UpperBounds(Formulas):
    """What the bottom of a board goes by."""

    def score(self, own):
        if self.method == "wilson":
            return wilson(self._positive(own), size(own), (1 + (self.confidence or 0.95)) / 2)
        if self.method == "quantile":
            q = 1 / (1 + self.loss_ratio) if self.loss_ratio else self.quantile
            return self._posterior(own, max(q, 1 - q))
        if self.method == "dirichlet":
            q = (1 + self.confidence) / 2 if self.confidence else NormalDist().cdf(1.645)
            return self._dirichlet(own, q)
        return super().score(own)


def categories_by_item(events, catalogue):
    named = {e.item: e.category for e in winners((e.item, e) for e in events if e.category)}
    return named | {item: row.category for item, row in catalogue.items() if row.category}


def ratings_by_item(events, catalogue, category, timing=None):
    """Return the ratings that count: of all items, and of those in the category."""
    ratings = defaultdict(list)
    for item, rating in (timing or Timing()).ratings(counted_votes(events)):
        ratings[item].append(rating)
    sets = categories_by_item(events, catalogue)
    return ratings, {item: own for item, own in ratings.items() if category in sets.get(item, ())}


def with_hidden(catalogue, events):
    hidden = hidden_items(events)
    return (catalogue or {}) | {item: Listing(available=False) for item in hidden}


def recount(
    events,
    scale,
    method="bayes",
    *,
    category=None,
    catalogue=None,
    held=None,
    bottom=False,
    **settings,
):
    """Return a whole board as the JSON document.

    `catalogue` maps items to listings. `held` is the events and the catalogue of a held prior.
    A `window` or a `half_life` needs `now`. Times are then in seconds.
    """
    timing = Timing.taken_from(settings)
    formulas = (UpperBounds if bottom else Formulas)(scale, method, **settings)
    catalogue = catalogue or {}
    everything, inside = now = ratings_by_item(events, catalogue, category, timing)
    then = ratings_by_item(*held, category, timing) if held else now
    prior = formulas.take_prior(*(list(ratings.values()) for ratings in then))
    ratings = everything if category is None else inside
    shown = {item: own for item, own in ratings.items() if len(own) >= formulas.min_votes}
    catalogue = with_hidden(catalogue, events)
    return document_of(formulas, prior, ratings, shown, catalogue, -1 if bottom else 1)


def recount_set(events, items, own_prior, catalogue=None, held=None, **settings):
    """Return the document of a given set of items."""
    timing = Timing.taken_from(settings)
    formulas, (everything, _) = Formulas(**settings), ratings_by_item(events, {}, None, timing)
    ratings = {item: own for item, own in everything.items() if item in items}
    overall = ratings_by_item(*held, None, timing)[0] if held else everything
    prior = formulas.take_prior(list((ratings if own_prior and ratings else overall).values()))
    shown = {item: ratings.get(item, []) for item in items}
    return document_of(formulas, prior, ratings, shown, with_hidden(catalogue, events))


def recount_matches(events, text, catalogue):
    """Return (item, votes, name) of every item that a search finds, in order."""
    found, hidden = [], hidden_items(events)
    for item, own in ratings_by_item(events, {}, None)[0].items():
        name = catalogue.get(item, Listing()).name
        if item not in hidden and any(
            text.lower() in where.lower() for where in (item, name or "")
        ):
            found.append((item, len(own), name))
    return sorted(found, key=lambda match: (match[0] != text, -match[1], match[0]))


def document_of(formulas, prior, counted, shown, catalogue, sign=1):
    scored = []
    for item, own in shown.items():
        if catalogue.get(item, Listing()).available:
            score = formulas.score(own if len(own) >= formulas.min_votes else [])
            tie, surplus = -sign * round(score * 10**9), total(own) - size(own) * formulas.middle
            scored.append((tie, -sign * surplus, item, float(score), own))

    rows, ranks = [], {}
    for place, (tie, _, item, score, own) in enumerate(sorted(scored), 1):
        row = {"rank": ranks.setdefault(tie, place), "item": item, "score": score}
        row |= {"votes": len(own), "mean": float(average(own)) if own else None}
        if fades(own):
            row["weight"] = float(size(own))
        if formulas.interval:
            row["low"], row["high"] = map(float, formulas.bounds(own))
        if name := catalogue.get(item, Listing()).name:
            row["name"] = name
        rows.append(row)
    votes = sum(map(len, counted.values()))
    return {"prior": prior, "items": len(counted), "votes": votes, "rows": rows}


def assert_same(document, expected, rows=slice(None)):
    """Ranks, items and counts must be equal, and floats equal but for rounding error."""
    assert document["prior"] == pytest.approx(expected["prior"], rel=1e-11)
    places = [
        [(r["rank"], r["item"], r["votes"], r.get("name")) for r in side]
        for side in (document["rows"], expected["rows"][rows])
    ]
    assert places[0] == places[1]
    for got, wanted in zip(document["rows"], expected["rows"][rows], strict=True):
        for name in "score", "mean", "low", "high":
            ours, theirs = got.get(name), wanted.get(name)
            assert ours == theirs or abs(ours - theirs) < 1e-11, (name, got, wanted)
    assert (document["items"], document["votes"]) == (expected["items"], expected["votes"])


def assert_close(document, expected, rows=slice(None), error=1e-6):
    """As `assert_same`, for faded votes. Items whose scores are within `error` may swap."""
    assert document["prior"] == pytest.approx(expected["prior"], rel=error, abs=error)
    assert (document["items"], document["votes"]) == (expected["items"], expected["votes"])
    by_item = {row["item"]: row for row in expected["rows"]}
    assert len({row["item"] for row in document["rows"]}) == len(expected["rows"][rows])
    for got, there in zip(document["rows"], expected["rows"][rows], strict=True):
        wanted = by_item[got["item"]]
        assert got["votes"] == wanted["votes"]
        for name in "score", "mean", "low", "high", "weight":
            ours, theirs = got.get(name) or 0, wanted.get(name) or 0
            assert abs(ours - theirs) < error, (name, got, wanted)
        assert got["score"] == pytest.approx(there["score"], abs=error)
        near = [r["rank"] for r in expected["rows"] if abs(r["score"] - got["score"]) <= error]
        assert near[0] <= got["rank"] < near[0] + len(near)
