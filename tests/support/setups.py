"""Settings that cover every method and prior, each with the ratings to draw from."""

import math

from streamrank import Ranker
from streamrank.core.boards import board

STARS, HALVES, UPS = [1, 2, 3, 4, 5], [0.5, 2, 3.5, 4, 4.25, 5], [0, 1, 1]
WORTH = -3, -1, 0, 0, 2.5


def curve(n):
    return 1 - math.exp(-n / 4)


def stars(ratings=STARS, **settings):
    return ratings, {"scale": (1, 5), **settings}


def binary(ratings=UPS, **settings):
    return ratings, {"scale": "binary", **settings}


RUNNING = {"method": "dirichlet", "level_prior": "running"}
STATISTICS = {
    "bayes with intervals": stars(interval=0.9, min_votes=2),
    "binary intervals": binary(interval=0.95),
    "mean of items": stars(prior_mean="items", damping=0.75),
    "fitted": stars(prior_mean="items", prior_weight="fitted"),
    "fitted on decimals": ([0.1, 57.25, 99.9999], {"scale": (0, 100), "prior_weight": "fitted"}),
    "no weight": stars(prior_weight=0, interval=0.5),
    "mean with intervals": stars(method="mean", interval=0.8),
    "wilson with intervals": stars(method="wilson", positive_above=4, interval=0.9),
    "quantile": stars(method="quantile"),
    "clipped quantile": stars([1, 5, 5, 5], method="quantile", quantile=0.99, prior_weight=0.5),
    "fitted quantile": stars(method="quantile", loss_ratio=3, prior_weight="fitted"),
    "beta quantile": binary(method="quantile"),
    "upper beta quantile": binary(method="quantile", loss_ratio=0.25, prior_weight=2),
    "degenerate beta": binary([1] * 30 + [0], method="quantile"),
    "miller": stars(method="dirichlet", interval=0.99),
    "dirichlet on halves": (HALVES, {"scale": (0.5, 5), "method": "dirichlet", "level_prior": 0.4}),
    "running dirichlet": stars(**RUNNING, confidence=0.8),
    "binary dirichlet": binary(**RUNNING, prior_weight="fitted"),
    "level values": stars([*STARS, 4.25], method="dirichlet", level_values=WORTH),
    "running level values": stars([*STARS, 1.5], **RUNNING, level_values=WORTH, interval=0.9),
    "steamdb": binary(method="steamdb", interval=0.95),
    "steamdb on stars": stars(method="steamdb", min_votes=2),
    "curve": stars(method="curve", curve=curve),
    "curve with a target": binary(method="curve", curve=curve, target=0.25),
}


def shrink_heads(monkeypatch):
    """Make a small board or category spill over its head, and have deep pages."""
    monkeypatch.setattr(board, "HEAD_SIZE", 2)
    monkeypatch.setattr(board, "DEEPEST", 6)
    monkeypatch.setattr(board, "_SMALL", 2)


def ranked(votes, scale=(1, 5), **settings):
    """Return a ranker of these ratings by item."""
    ranker = Ranker(scale, **settings)
    for item, ratings in votes.items():
        ranker.vote_many([item] * len(ratings), ratings)
    return ranker
