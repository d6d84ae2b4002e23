"""Published and worked figures."""

import numpy as np
import pytest
from scipy.stats import binomtest

from streamrank import Prior
from tests.support.setups import ranked

# Joaquín Amat Rodrigo, "Statistical Product Ranking", cienciadedatos.net:
# k, N, bayes, wilson, and the ends of the 95% credible interval.
CATALOGUE = {
    "Gaming Laptop": (95, 100, 0.805000, 0.888250, 0.7433, 0.8601),
    "Running Shoes": (45, 60, 0.673148, 0.627679, 0.5920, 0.7494),
    "Office Chair": (8, 9, 0.641369, 0.565000, 0.5365, 0.7398),
    "Bestseller Novel": (4, 5, 0.623437, 0.375535, 0.5153, 0.7257),
    "Bluetooth Headphones": (1, 1, 0.616776, 0.206549, 0.5056, 0.7221),
    "Power Bank": (12, 20, 0.609211, 0.386582, 0.5097, 0.7044),
    "Mechanical Keyboard": (2, 5, 0.598437, 0.117621, 0.4897, 0.7026),
    "Phone Case": (200, 400, 0.517632, 0.451235, 0.4727, 0.5624),
}
VOTES = {item: np.arange(n) < k for item, (k, n, *_) in CATALOGUE.items()}
STAR_VOTES = {"A": [5], "B": [5, 5, 4], "D": [1, 3]}


def to_places(figure, places):
    return pytest.approx(figure, abs=0.501 * 10**-places)


def row_of(k, n, **settings):
    return ranked({"A": np.arange(n) < k}, "binary", **settings).get("A")


@pytest.mark.parametrize(("method", "column"), [("bayes", 2), ("wilson", 3)])
def test_the_published_catalogue(method, column):
    ranker = ranked(VOTES, "binary", method=method)
    expected = {item: figures[column] for item, figures in CATALOGUE.items()}
    assert {row.item: row.score for row in ranker.top()} == to_places(expected, 6)
    assert ranker.prior == Prior(367 / 600, 75)


def test_the_catalogues_credible_intervals():
    rows = ranked(VOTES, "binary", interval=0.95).top()
    assert [row.item for row in rows] == list(CATALOGUE)
    for row in rows:
        assert (row.low, row.high) == to_places(CATALOGUE[row.item][4:], 4)


def test_the_catalogues_mean_of_means():
    assert ranked(VOTES, "binary", prior_mean="items").prior.mean == to_places(0.7361, 4)


@pytest.mark.parametrize("given", [{"method": "quantile"}, {"quantile": 0.05}, {"loss_ratio": 19}])
def test_the_laptops_quantile(given):
    assert ranked(VOTES, "binary", **given).get("Gaming Laptop").score == to_places(0.753950, 6)


def test_a_threshold_hides_items_that_still_count_in_the_prior():
    ranker = ranked(VOTES, "binary", method="mean", min_votes=10)
    kept = ["Gaming Laptop", "Running Shoes", "Power Bank", "Phone Case"]
    assert [row.item for row in ranker.top()] == kept
    found = ranker.look_up("Office Chair")
    assert (*found[:3], found.reason) == (None, 9, Prior(367 / 600, 75), "not enough votes")


def test_the_posterior_on_stars():
    ranker = ranked(STAR_VOTES, prior_weight=2, interval=0.95)
    row = ranker.get("B")
    assert ranker.prior.variance == pytest.approx(8 / 9)
    assert (row.score, row.low, row.high) == to_places((4.3333, 3.5069, 5), 4)
    scores = {row.item: row.score for row in ranker.under(quantile=0.05, prior_weight=2).top()}
    assert scores == to_places({"A": 3.3269, "B": 3.6398, "D": 2.1413}, 4)


@pytest.mark.parametrize(
    ("k", "n", "low", "high"),
    [
        (81, 263, 0.2553, 0.3662),
        (15, 148, 0.0624, 0.1605),
        (0, 20, 0, 0.1611),
        (1, 29, 0.0061, 0.1718),
    ],
)
def test_newcombes_wilson_intervals(k, n, low, high):
    row = row_of(k, n, method="wilson", interval=0.95)
    assert (row.score, row.low, row.high) == to_places((low, low, high), 4)


@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.999])
def test_wilson_agrees_with_scipy_on_stars(confidence):
    votes = {"A": [5] * 81 + [4] * 182}
    ranker = ranked(votes, method="wilson", confidence=confidence, positive_above=4)
    low = binomtest(81, 263).proportion_ci(confidence, method="wilson").low
    assert ranker.get("A").score == pytest.approx(low, abs=1e-12)


# From lesterchan/wp-postratings, pull request 94.
@pytest.mark.parametrize(
    ("counts", "score"),
    [
        ((1, 0, 0, 0, 0), 1.740),
        ((0, 0, 0, 0, 1), 2.406),
        ((0, 0, 0, 0, 4), 3.135),
        ((2, 0, 4, 13, 15), 3.700),
        ((1, 11, 18, 12, 12), 3.149),
        ((0, 1, 13, 18, 28), 3.930),
    ],
)
def test_millers_star_ranking(counts, score):
    ranker = ranked({"A": np.repeat([1, 2, 3, 4, 5], counts)}, method="dirichlet")
    assert ranker.get("A").score == to_places(score, 3)


def test_a_better_vote_can_lower_a_dirichlet_score():
    votes = {"four": [1] * 10 + [4], "five": [1] * 10 + [5]}
    ranker = ranked(votes, level_prior=0.4)
    scores = {row.item: row.score for row in ranker.top()}
    assert scores == to_places({"four": 1.0323, "five": 1.0296}, 4)


# From dgrtwo/ebbr.
@pytest.mark.parametrize(
    ("k", "n", "score"), [(66, 182, 0.3231651), (198, 1015, 0.1952404), (1, 5, 0.1983261)]
)
def test_a_beta_prior_for_batting_averages(k, n, score):
    up, down = 11.39115, 46.0875
    row = row_of(k, n, prior_mean=up / (up + down), prior_weight=up + down)
    assert row.score == pytest.approx(score, abs=1e-7)
