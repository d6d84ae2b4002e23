"""The answer from scratch, in plain Python. It shares no code with streamrank."""

import math
from collections import defaultdict
from statistics import NormalDist
from typing import NamedTuple

import pytest

from tests.support.formulas import Formulas, exact, wilson


class Event(NamedTuple):
    item: str | None
    rating: float | None
    """None for a retraction."""
    user: str | None = None
    time: int | None = None
    vote_id: str | None = None
    partition: int = 0
    category: tuple[str, ...] | None = None


class Listing(NamedTuple):
    """What a catalogue says of an item."""

    name: str | None = None
    category: tuple[str, ...] | None = None
    available: bool = True


class UpperBounds(Formulas):
    """What the bottom of a board goes by."""

    def score(self, own):
        if self.method == "wilson":
            return wilson(self._positive(own), len(own), (1 + (self.confidence or 0.95)) / 2)
        if self.method == "quantile":
            q = 1 / (1 + self.loss_ratio) if self.loss_ratio else self.quantile
            return self._posterior(own, max(q, 1 - q))
        if self.method == "dirichlet":
            q = (1 + self.confidence) / 2 if self.confidence else NormalDist().cdf(1.645)
            return self._dirichlet(own, q)
        return super().score(own)


def winners(keyed_events):
    """Return the latest event of each key."""
    latest = {}
    for key, event in keyed_events:
        held = latest[key][0] if key in latest else (-math.inf, event.partition)
        moment = held if event.time is None else (event.time, event.partition)
        if moment >= held:
            latest[key] = moment, event
    return [event for _, event in latest.values()]


def live_votes(events):
    keyed = (
        (event.vote_id or (event.user, event.item) if event.user or event.vote_id else at, event)
        for at, event in enumerate(events)
    )
    return [event for event in winners(keyed) if event.rating is not None]


def categories_by_item(events, catalogue):
    named = {e.item: e.category for e in winners((e.item, e) for e in events if e.category)}
    return named | {item: row.category for item, row in catalogue.items() if row.category}


def ratings_by_item(events, catalogue, category):
    """Return the live ratings of all items, and of those in the category."""
    ratings = defaultdict(list)
    for vote in live_votes(events):
        ratings[vote.item].append(exact(vote.rating))
    sets = categories_by_item(events, catalogue)
    return ratings, {item: own for item, own in ratings.items() if category in sets.get(item, ())}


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
    """
    formulas = (UpperBounds if bottom else Formulas)(scale, method, **settings)
    catalogue = catalogue or {}
    everything, inside = now = ratings_by_item(events, catalogue, category)
    then = ratings_by_item(*held, category) if held else now
    prior = formulas.take_prior(*(list(ratings.values()) for ratings in then))
    ratings = everything if category is None else inside
    shown = {item: own for item, own in ratings.items() if len(own) >= formulas.min_votes}
    return document_of(formulas, prior, ratings, shown, catalogue, -1 if bottom else 1)


def recount_set(events, items, own_prior, catalogue=None, held=None, **settings):
    """Return the document of a given set of items."""
    formulas, (everything, _) = Formulas(**settings), ratings_by_item(events, {}, None)
    ratings = {item: own for item, own in everything.items() if item in items}
    overall = ratings_by_item(*held, None)[0] if held else everything
    prior = formulas.take_prior(list((ratings if own_prior and ratings else overall).values()))
    shown = {item: ratings.get(item, []) for item in items}
    return document_of(formulas, prior, ratings, shown, catalogue or {})


def recount_matches(events, text, catalogue):
    """Return (item, votes, name) of every item that a search finds, in order."""
    found = []
    for item, own in ratings_by_item(events, {}, None)[0].items():
        name = catalogue.get(item, Listing()).name
        if any(text.lower() in where.lower() for where in (item, name or "")):
            found.append((item, len(own), name))
    return sorted(found, key=lambda match: (match[0] != text, -match[1], match[0]))


def document_of(formulas, prior, counted, shown, catalogue, sign=1):
    scored = []
    for item, own in shown.items():
        if catalogue.get(item, Listing()).available:
            score = formulas.score(own if len(own) >= formulas.min_votes else [])
            tie, surplus = -sign * round(score * 10**9), sum(own) - len(own) * formulas.middle
            scored.append((tie, -sign * surplus, item, float(score), own))

    rows, ranks = [], {}
    for place, (tie, _, item, score, own) in enumerate(sorted(scored), 1):
        row = {"rank": ranks.setdefault(tie, place), "item": item, "score": score}
        row |= {"votes": len(own), "mean": float(sum(own) / len(own)) if own else None}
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
