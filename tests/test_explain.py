"""An explanation agrees with the board, and what it foretells comes true."""

import random

import pytest

from streamrank import Ranker
from tests.support.setups import STATISTICS, ranked

PRIORS = {
    "moving": ({}, None),
    "held": ({"hold_prior": True}, None),
    "category": ({"category_prior": "own"}, "odd"),
}


def filled(setup, **more):
    rng, (ratings, settings) = random.Random(setup), STATISTICS[setup]
    items = [n for n in range(10) for _ in range(rng.choice([2, 3, 8, 150]))]
    votes = [rng.choice([*ratings, ratings[n % len(ratings)]]) for n in items]
    ranker = Ranker(**settings, **more, refresh=1e9)
    ranker.vote_many(items, votes, categories=[("even", "odd")[n % 2] for n in items])
    ranker.refresh()
    return ranker


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("setup", STATISTICS)
def test_the_parts_make_the_score_on_the_board(setup, prior):
    more, category = PRIORS[prior]
    ranker = filled(setup, **more)
    page = ranker.page(category=category)
    for row in page.rows:
        told = ranker.explain(row.item, category)
        assert (told.rank, told.item, told.score, told.votes, told.mean) == row[:5]
        assert told.prior[:2] == page.prior[:2]
        blend = told.own_share * told.own + told.prior_share * told.target
        assert blend - told.margin == pytest.approx(row.score, abs=1e-10)
        assert told.own_share + told.prior_share == pytest.approx(1)
        assert 0 <= told.own_share <= 1
        assert told.low <= told.high
        assert row.low is None or (told.low, told.high) == (row.low, row.high)
        if told.method in ("bayes", "mean", "steamdb", "curve"):  # The margin hides no error.
            assert told.margin == 0
        elif told.method != "quantile":
            assert told.margin > 0
        above = [None, *(other.item for other in page.rows if other.rank < row.rank)]
        assert told.next_item == above[-1]


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("setup", STATISTICS)
def test_the_votes_foretold_draw_level_and_one_fewer_does_not(setup, prior):
    more, category = PRIORS[prior]
    ranker, checked = filled(setup, **more), 0
    for item in "13579":
        told = ranker.explain(item, category)
        if told.next_item is None:
            continue
        needed = told.votes_to_next
        reachable = needed is not None and needed < 5000
        steps = [(needed - 1, False), (1, True)] if reachable else [(4000, False)]
        for votes, level in steps:
            ranker.vote_many([item] * votes, [ranker.scale.high] * votes)
            ours, theirs = (ranker.get(one, category).rank for one in (item, told.next_item))
            assert (ours <= theirs) == level
        checked += 1
    assert checked or setup in ("degenerate beta", "clipped quantile")


def test_a_worked_example():
    told = ranked({"A": [5], "B": [5, 5, 4], "X": [1]}, prior_weight=2).explain("A")
    assert (told.own, told.own_share, told.target) == pytest.approx((5, 1 / 3, 4))
    assert (told.rank, told.next_item, told.votes_to_next, told.interval) == (2, "B", 1, 0.95)


def test_the_parts_of_the_cautious_methods():
    ranker = ranked({"A": [5, 5, 4, 1]})
    wilson, miller = (ranker.under(method).explain("A") for method in ("wilson", "dirichlet"))
    assert (wilson.own, wilson.target) == (0.75, 0.5)
    assert wilson.own_share == pytest.approx(4 / (4 + 1.959964**2))
    assert (miller.own, miller.own_share, miller.target) == (3.75, 4 / 9, 3)


def test_an_item_with_no_live_vote_has_no_explanation():
    ranker = Ranker((1, 5))
    ranker.vote("A", 5, user="u1")
    ranker.retract("A", user="u1")
    assert (ranker.explain("A"), ranker.explain("never seen")) == (None, None)


def test_joint_leaders_have_no_next_item():
    told = ranked({"A": [5], "B": [5], "C": [1]}).explain("B")
    assert (told.rank, told.next_item, told.votes_to_next) == (1, None, None)


@pytest.mark.parametrize("settings", [{"method": "mean"}, {"curve": "min(n, 0.5)", "target": 3}])
def test_no_number_of_votes_reaches_a_perfect_mean(settings):
    told = ranked({"A": [5], "B": [1, 4]}, **settings).explain("B")
    assert (told.next_item, told.votes_to_next) == ("A", None)


def test_an_item_off_the_board_is_explained_with_the_reason():
    ranker = ranked({"few": [3], "gone": [5, 5], "B": [4, 4], "C": [2, 2]}, min_votes=2)
    ranker.set_catalogue(["gone", "B", "C"], ["Gone", "Ben", "Cy"], available=[False, True, True])
    for question, reason in [
        (["few"], "not enough votes"),
        (["gone"], "unavailable"),
        (["C", "books"], "not in this category"),
    ]:
        told = ranker.explain(*question)
        assert (told.reason, told.rank, told.next_item, told.votes_to_next) == (reason, *[None] * 3)
    assert (ranker.explain("C").name, ranker.explain("C").next_name) == ("Cy", "Ben")
    assert ranker.explain("B").next_item is None
