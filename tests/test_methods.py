"""What every method must do, on each kind of scale."""

import math
import random
from itertools import pairwise

import numpy as np
import pytest

from streamrank import Prior, Ranker, SettingError
from streamrank.core.counts.tallies import Stats, Tallies
from streamrank.core.scoring.scoring import Scoring
from streamrank.scale import Scale
from streamrank.settings import METHODS, Ranking
from tests.support.formulas import Formulas, exact
from tests.support.setups import WORTH, curve, ranked

VARIANTS = {
    "bayes": [{}],
    "mean": [{}],
    "wilson": [{}],
    "quantile": [{}, {"quantile": 0.9}],
    "dirichlet": [{}, {"level_prior": "running"}, {"level_prior": "running", "confidence": 0.999}],
    "steamdb": [{}],
    "curve": [{"curve": curve}, {"curve": curve, "target": 1}],
}
SCALES = {"binary": [0, 1], (1, 5): [1, 2, 3, 4, 5]}
SETUPS = [
    {"scale": scale, "method": method, **more}
    for method, variants in VARIANTS.items()
    for more in variants
    for scale in SCALES
]
SETUPS.append(
    {"scale": (1, 5), "method": "dirichlet", "level_prior": "running", "level_values": WORTH}
)


def for_each(setups):
    names = ["-".join(getattr(v, "__name__", str(v)) for v in s.values()) for s in setups]
    return pytest.mark.parametrize("settings", setups, ids=names)


def some_items(rng, settings, count=40):
    """Unanimous, split and mixed ratings, few and many."""
    levels = SCALES[settings["scale"]]
    kinds = [[level] for level in levels] + [[levels[0], levels[-1]], levels]
    sizes = 1, 1, 2, 3, 10, 200
    return {f"i{n}": rng.choices(rng.choice(kinds), k=rng.choice(sizes)) for n in range(count)}


def scoring_and_stats(rng, settings):
    """Return the method itself, and the statistics of many items, some with a million votes."""
    rest = {name: value for name, value in settings.items() if name != "scale"}
    scale, levels = Scale.parse(settings["scale"]), SCALES[settings["scale"]]
    tallies = Tallies(scale, scale.middle, len(settings.get("level_values", ())))
    counts = np.array([rng.choices([0, 0, 0, 0, 1, 1, 2, 9, 300, 10**6], k=5) for _ in range(200)])
    counts = np.unique(np.vstack([counts, np.eye(5, dtype=int)])[:, : len(levels)], axis=0)
    rows = counts[counts.any(axis=1)] @ tallies.single_votes(levels)
    return Scoring(scale, Ranking(**rest)), Stats(rows)


def some_prior(rng, settings, near=None):
    """Return a possible prior: any, or one a short way from `near` in some of its parts."""
    low, *_, high = settings.get("level_values") or SCALES[settings["scale"]]
    mean = rng.choice([low, high, *(rng.uniform(low, high) for _ in range(6))])
    weight = rng.choice([0, *(10 ** rng.uniform(-2, 4) for _ in range(9))])
    variance = (high - low) ** 2 / 2 * rng.choice([0, 1e-6, 0.1, 0.5, 1]) * rng.random()
    if near:
        step, parts = 10 ** rng.uniform(-9, 0), zip(near, (mean, weight, variance), strict=True)
        mean, weight, variance = (a + (b - a) * step * rng.choice([0, 1, 1]) for a, b in parts)
    if settings["method"] == "dirichlet":
        variance = min(variance, max((high - mean) * (mean - low), 0))
    return Prior(mean, weight, variance)


def test_every_method_is_held_to_the_contract():
    assert set(VARIANTS) == set(METHODS)


@for_each(SETUPS)
def test_scores_are_finite_and_the_same_alone_and_in_columns(settings):
    rng = random.Random(0)
    scoring, stats = scoring_and_stats(rng, settings)
    for _ in range(10):
        prior = some_prior(rng, settings)
        scores = scoring.method.score(stats, prior)
        assert np.isfinite(scores).all()
        alone = [float(scoring.method.score(Stats(row), prior)) for row in stats.rows]
        assert alone == pytest.approx(scores.tolist(), abs=1e-14, rel=1e-14)


@for_each([settings for settings in SETUPS if settings["method"] != "dirichlet"])
def test_a_better_vote_never_lowers_a_score(settings):
    """The items share one prior, and differ in one vote. A better one can widen a Dirichlet."""
    levels, others = SCALES[settings["scale"]], some_items(random.Random(0), settings, 15)
    votes = {f"{item} {last}": [*own, last] for item, own in others.items() for last in levels}
    for weight in 0, 0.3, "mean-count":
        scores = {r.item: r.score for r in ranked(votes, **settings, prior_weight=weight).top(99)}
        for item in others:
            assert all(scores[f"{item} {a}"] <= scores[f"{item} {b}"] for a, b in pairwise(levels))


@for_each(SETUPS)
def test_the_same_votes_in_another_order_tie(settings):
    votes = some_items(random.Random(0), settings, 20)
    votes |= {f"{item} twin": own[::-1] for item, own in votes.items()}
    rows = {row.item: row for row in ranked(votes, **settings, interval=0.9).top(99)}
    for item in list(votes)[:20]:
        assert rows[f"{item} twin"]._replace(item=item) == rows[item]


@for_each(SETUPS)
def test_a_score_depends_on_nothing_but_its_declared_inputs(settings):
    rng, scores = random.Random(0), {}
    scoring, stats = scoring_and_stats(rng, settings)
    prior, inputs = Prior(0.9, 2.5, 0.05), zip(*scoring.method.inputs(stats), strict=True)
    for key, score in zip(inputs, scoring.method.score(stats, prior), strict=True):
        assert scores.setdefault(key, score) == score


@for_each(SETUPS)
@pytest.mark.parametrize("weight", [0, 3])
@pytest.mark.parametrize("rated", [0, 5])
def test_an_item_with_no_votes_has_a_score(settings, weight, rated):
    settings = {"level_prior": 1} | settings | {"prior_weight": weight, "interval": 0.9}
    votes, formulas = some_items(random.Random(0), settings, rated), Formulas(**settings)
    formulas.take_prior([[*map(exact, own)] for own in votes.values()])
    (row,) = ranked(votes, **settings).rerank(["new"]).rows
    assert (row.votes, row.mean) == (0, None)
    expected = map(float, [formulas.score([]), *formulas.bounds([])])
    assert (row.score, row.low, row.high) == pytest.approx(tuple(expected))


@for_each(SETUPS)
def test_intervals_are_ordered_and_nested(settings):
    ranker = ranked(some_items(random.Random(0), settings), **settings)
    rest = {name: value for name, value in settings.items() if name != "scale"}
    worst, *_, best = settings.get("level_values") or SCALES[settings["scale"]]
    if settings["method"] in ("wilson", "steamdb"):
        worst, best = 0, 1
    boards = (ranker.under(**rest, interval=chance).top(99) for chance in (0.5, 0.999))
    for narrow, wide in zip(*boards, strict=True):
        assert narrow[:5] == wide[:5]
        assert worst <= wide.low <= narrow.low < narrow.high <= wide.high <= best


@for_each(SETUPS)
def test_the_ceiling_bounds_every_item_under_any_other_prior(settings):
    rng, bounded = random.Random(0), 0
    scoring, stats = scoring_and_stats(rng, settings)
    method = scoring.method
    for _ in range(200):
        start = some_prior(rng, settings)
        new = some_prior(rng, settings, near=rng.choice([None, start, start]))
        old = method.keyed_under(start)
        before, after = (method.score(stats, prior) for prior in (old, new))
        order = before.argsort()
        ceilings = np.array(
            [method.ceiling(score, old, new, 1) for score in before[order].tolist()]
        )
        assert (np.maximum.accumulate(after[order]) <= ceilings).all(), (old, new)
        bounded += math.isfinite(ceilings[0])
    assert bounded > 50


@pytest.mark.parametrize(
    ("formula", "at_four"),
    [
        ("n / (n + 12)", 0.25),
        (" 1 - 2^-N", 15 / 16),
        ("min(1, sqrt(n) / 10)", 0.2),
        ("tanh(max(n - 4, 0))", 0),
        ("1 - exp(-log(n + 1))", 0.8),
        ("1 - 1 / log2(n + 2)**2", 1 - 1 / math.log2(6) ** 2),
        (lambda n: n > 3, 1),
    ],
)
def test_a_curve_weighs_the_mean_against_the_target(formula, at_four):
    assert ranked({"A": [5] * 4}, curve=formula, target=1).get("A").score == pytest.approx(
        1 + 4 * at_four
    )


def test_bayes_is_one_curve():
    ranker = ranked(some_items(random.Random(0), {"scale": (1, 5)}), prior_weight=7)
    rows = ranker.under(curve="n / (n + 7)").top(99)
    assert [row[:2] for row in rows] == [row[:2] for row in ranker.top(99)]
    assert [row.score for row in rows] == pytest.approx([row.score for row in ranker.top(99)])


@pytest.mark.parametrize(
    ("formula", "problem"),
    [
        ("(n + 1) / (n + 2)", "start at 0"),
        ("0", "rise"),
        ("n / (n^2 + 1)", "rise"),
        ("min(n, 1) / max(1, n / 1e6)", "rise"),
        ("n / 1e6", "within 0 and 1"),
        ("-n", "within 0 and 1"),
        ("n / n", "within 0 and 1"),
        ("9^9^9^9 * n", "within 0 and 1"),
        (lambda n: 1 - 1 / n, "fails at n = 0"),
        (lambda n: None, "fails at n = 0"),
        (lambda: 0, "fails at n = 0"),
    ],
)
def test_a_curve_must_meet_its_three_conditions(formula, problem):
    with pytest.raises(SettingError, match=problem):
        Ranker((1, 5), curve=formula)


@pytest.mark.parametrize(
    "formula",
    [
        *("", "n +", "x", "n % 2", "n\0", "1j * n", "'n'", "n if n else 0", "n; n", "min(n)"),
        *("exp(x=n)", "exp(*n)", "n.real", "[n][0]", "lambda: n", "__import__('math')", "abs(n)"),
        *("n / (n + 1)" + " + 0" * 60, "(" * 99 + "n" + ")" * 98, "~" * 199 + "n"),
        "-" * 198 + "+n",
    ],
    ids=lambda formula: repr(formula[:20]),
)
def test_a_formula_holds_nothing_but_arithmetic(formula):
    with pytest.raises(SettingError, match="must be a formula"):
        Ranker((1, 5), curve=formula)


@pytest.mark.parametrize(
    ("votes", "weight"),
    [
        ({"A": [1, 5, 5]}, 3),
        ({"A": [1], "B": [5]}, 1),
        ({"A": [1, 1], "B": [5] * 4}, 3),
        ({"A": [1, 5], "B": [2, 4]}, 2),
        ({"A": [1, 3], "B": [2.5, 4.5]}, 4),
        ({"A": [1, 2], "B": [4, 5]}, 2 / 17),
    ],
    ids=["one item", "one vote each", "none within", "none between", "capped", "fitted"],
)
def test_a_fitted_weight_starts_from_the_mean_count(votes, weight):
    assert ranked(votes, prior_weight="fitted").prior.weight == pytest.approx(weight)


@pytest.mark.parametrize("given", [{"prior_weight": 4}, {"damping": 2}])
def test_a_prior_weight_makes_dirichlet_follow_the_votes(given):
    assert ranked({"A": [3, 5]}, method="dirichlet", **given).prior == Prior(4, 4, 1)


def test_level_values_do_not_touch_the_intervals_of_other_methods():
    ranker = Ranker((1, 5), "bayes", level_values=WORTH, interval=0.9)
    (row,) = ranker.rerank(["new"]).rows
    assert (row.low, row.score, row.high) == (1, 3, 5)
