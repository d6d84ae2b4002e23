"""`compare` and `evaluate`, against plain Python and the published figures."""

import csv
import io
import json
import random
import shlex
import sys
from collections import defaultdict
from math import hypot, sqrt
from statistics import NormalDist, fmean, stdev, variance

import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

from streamrank.cli.main import commands
from streamrank.errors import SettingError
from tests.support.broker import ROOT
from tests.support.programs import data_file, run

PRODUCTS = ROOT / "examples" / "products.csv", "--count", "count", "--positive", "positive"
FITTED = "--prior-weight fitted --prior-mean items"
Z = NormalDist().inv_cdf(0.975)


@pytest.fixture(autouse=True)
def notices(caplog):
    caplog.set_level("INFO", "streamrank")


def printed(*arguments):
    """Run a command in this process, which spares each test the start-up."""
    done = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def result(*arguments):
    return json.loads(printed(*arguments, "--format", "json"))


def measures(*arguments):
    return {row["flags"]: row for row in result("evaluate", *arguments)["rows"]}


def written(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def random_events():
    """Out of order, with ties in time, and with changes and retractions on both sides."""
    rng = random.Random(7)
    quality = [rng.uniform(2, 4.5) for _ in range(60)]
    events = []
    for _ in range(1500):
        item = int(60 * rng.random() ** 2)
        stars = min(5, max(1, round(rng.gauss(quality[item], 1))))
        op = "retract" if rng.random() < 0.05 else "vote"
        events.append((f"u{rng.randrange(150)}", f"i{item}", stars, 10**9 + rng.randrange(90), op))
    return events


@pytest.fixture
def log(tmp_path):
    return written(tmp_path / "log.csv", "user,item,rating,time,op", random_events())


def live(events, without=()):
    latest = {(user, item): (stars, op) for user, item, stars, _, op in events}
    votes = defaultdict(list)
    for (user, item), (stars, op) in latest.items():
        if op == "vote" and (user, item) not in without:
            votes[item].append(stars)
    return dict(votes)


def within(votes):
    deviations = sum(variance(own) * (len(own) - 1) for own in votes if len(own) > 1)
    return deviations / sum(len(own) - 1 for own in votes)


def by_hand(events, share, fitted, top=10):
    """Return the default's or the fitted prior's error by item, and its other measures."""
    cut = round(share * len(events))
    trained = live(events[:cut])
    later = live(events[cut:], without={event[:2] for event in events[:cut]})
    later = {item: later[item] for item in trained if len(later.get(item, ())) > 1}
    votes = list(trained.values())
    n, total, inside = sum(map(len, votes)), sum(map(sum, votes)), within(votes)
    mu, c = total / n, n / len(votes)
    if fitted:
        across = sum(sum(own) ** 2 / len(own) for own in votes) - total**2 / n
        between = (across - (len(votes) - 1) * inside) / (n - sum(len(v) ** 2 for v in votes) / n)
        mu, c = fmean(map(fmean, votes)), inside / between
    score = {item: (sum(trained[item]) + c * mu) / (len(trained[item]) + c) for item in later}
    errors = [(score[i] - fmean(own)) ** 2 - variance(own) / len(own) for i, own in later.items()]

    noise, held, widened = within(later.values()), [], []
    for item, own in later.items():
        reach = Z * sqrt(inside / (len(trained[item]) + c))
        low, high = max(score[item] - reach, 1), min(score[item] + reach, 5)
        held.append(low <= fmean(own) <= high)
        wider = hypot((high - low) / 2, Z * sqrt(noise / len(own)))
        widened.append(abs(fmean(own) - (low + high) / 2) <= wider)
    best = [later[item] for item in sorted(score, key=score.get, reverse=True)[:top]]
    margin = Z * sqrt(sum(noise / len(own) for own in best)) / top
    return errors, {
        "error": {"value": fmean(errors), "margin": Z * stdev(errors) / sqrt(len(errors))},
        "top_mean": {"value": fmean(map(fmean, best)), "margin": margin},
        "held": fmean(held),
        "held_widened": fmean(widened),
    }


@pytest.mark.parametrize("timed", [True, False])
def test_evaluate_agrees_with_plain_python(log, timed, caplog, tmp_path):
    events = random_events()
    pieces = [
        written(tmp_path / f"{at}.csv", "user,item,rating,time,op", events[at : at + 500])
        for at in (0, 500, 1000)
    ]
    flags = "--train", 0.7, "--top", 5, *(() if timed else ("--time", "none"))
    rows = measures(log, *flags)
    assert measures(*pieces, *flags) == rows
    assert ("split by place" in caplog.text) != timed
    assert "repeat or change a trained one" in caplog.text

    events = sorted(events, key=lambda event: event[3] if timed else 0)
    (default, usual), (errors, fitted) = (by_hand(events, 0.7, fit, 5) for fit in (False, True))
    ratio = fmean(errors) / fmean(default)
    spread = stdev(error - ratio * base for error, base in zip(errors, default, strict=True))
    fitted["ratio"] = {"value": ratio, "margin": Z * spread / sqrt(len(errors)) / fmean(default)}
    for name, expected in ("(default)", usual), (FITTED, fitted):
        for key in expected:
            assert rows[name][key] == pytest.approx(expected[key]), (name, key)


def test_votes_with_their_own_ids_are_split_as_those_of_users_are(log, tmp_path):
    rows = [
        (user + item, item if op == "vote" else "", stars, time, op)
        for user, item, stars, time, op in random_events()
    ]
    by_id = written(tmp_path / "ids.csv", "key,item,rating,time,op", rows)
    assert printed("evaluate", by_id, "--vote-id", "key") == printed("evaluate", log)


def test_a_fitted_prior_beats_the_default_on_movielens():
    path = data_file("movielens-small/ratings.csv")
    with path.open() as file:
        rows = list(csv.reader(file))[1:]
    events = [(user, item, float(stars), int(time), "vote") for user, item, stars, time in rows]
    events.sort(key=lambda event: event[3])
    default, fitted = (fmean(by_hand(events, 0.8, fit)[0]) for fit in (False, True))
    ratio = measures(path)[FITTED]["ratio"]["value"]
    assert ratio == pytest.approx(fitted / default)
    assert ratio <= 0.75


def test_only_scores_in_rating_units_have_an_error(log, tmp_path):
    rows = measures(log, "--level-values", "0,0,1,2,5")
    without = [name for name, row in rows.items() if not (row["error"] or row["held"])]
    assert without == ["--method wilson", "--method steamdb", "--level-values 0,0,1,2,5"]
    assert all(row["top_mean"] for row in rows.values())

    votes = [(event[1], int(event[2] > 3)) for event in random_events()]
    binary = measures(written(tmp_path / "binary.csv", "item,rating", votes))
    assert all(row["error"] and row["held"] for row in binary.values())


@pytest.mark.parametrize(
    "own",
    [
        ["--curve", "n / (n + 3)"],
        ["--method", "bayes", "--quantile", "0.2", "--prior-weight", "3"],
        ["--method", "wilson", "--positive-above", "4", "--min-votes", "20"],
    ],
)
def test_a_label_is_flags_that_give_the_same_row(log, own):
    *usual, (label, row) = measures(log, *own).items()
    assert len(usual) == 9
    assert sorted(shlex.split(label)) == sorted(own)
    assert measures(log, *shlex.split(label))[label] == row


def test_own_flags_that_are_a_usual_candidate_add_no_row(log):
    assert measures(log, "--damping", ".75") == measures(log, "--method", "bayes") == measures(log)


def test_evaluate_prints_a_table_and_csv(log):
    error = measures(log)[FITTED]["error"]
    assert f"{error['value']:.4f} ±{error['margin']:.4f}" in printed("evaluate", log)
    rows = list(csv.DictReader(io.StringIO(printed("evaluate", log, "--format", "csv"))))
    assert float(rows[1]["error_margin"]) == error["margin"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", *PRODUCTS], "needs a log of single votes"),
        (["evaluate", ROOT / "examples" / "ratings.csv"], "too little data"),
        (["evaluate", "absent.csv", "--train", "nan"], "between 0 and 1"),
        (["compare", "absent.csv", "--methods", "bayes,best"], "not 'best'"),
        (["compare", "absent.csv", "--methods", "curve"], "needs a curve"),
        (["compare", "absent.csv", "--charts", PRODUCTS[0] / "below"], "cannot save charts"),
    ],
)
def test_errors_say_what_is_wrong(arguments, message):
    with pytest.raises(SettingError, match=message):
        printed(*arguments)


def test_one_command_gives_the_eight_product_table():
    done = run("compare", *PRODUCTS)
    ranks, scores, weights, _ = (part.splitlines()[2:] for part in done.stdout.split("\n\n"))
    found = [
        (first[:20].strip(), first[20:].split()[0], *(second[20:].split()[i] for i in (0, 1, 3, 5)))
        for first, second in zip(ranks, scores, strict=True)
    ]
    assert found == [
        ("Gaming Laptop", "95/100", "0.805000", "0.7433", "0.8601", "0.888250"),
        ("Running Shoes", "45/60", "0.673148", "0.5920", "0.7494", "0.627679"),
        ("Office Chair", "8/9", "0.641369", "0.5365", "0.7398", "0.565000"),
        ("Bestseller Novel", "4/5", "0.623437", "0.5153", "0.7257", "0.375535"),
        ("Bluetooth Headphones", "1/1", "0.616776", "0.5056", "0.7221", "0.206549"),
        ("Power Bank", "12/20", "0.609211", "0.5097", "0.7044", "0.386582"),
        ("Mechanical Keyboard", "2/5", "0.598437", "0.4897", "0.7026", "0.117621"),
        ("Phone Case", "200/400", "0.517632", "0.4727", "0.5624", "0.451235"),
    ]
    assert weights[4].split()[2:4] == ["1.0000", "(1)"]
    assert max(map(len, done.stdout.splitlines())) <= 100


def test_compare_shows_every_leader_with_its_rank_on_the_whole_board(log, tmp_path):
    listed = [(f"i{n}", f"Item {n}", "odd" if n % 2 else "even") for n in range(60)]
    catalogue = written(tmp_path / "items.csv", "item,name,category", listed)
    flags = "--catalogue", catalogue, "--in-category", "odd", "--min-votes", 3, "--damping", 2
    flags += "--curve", "n / (n + 50)"
    comparison = result("compare", log, *flags, "--top", 3)
    assert len(comparison["methods"]) == 7
    leaders = set()
    for method in comparison["methods"]:
        board = result("replay", log, *flags, "--method", method, "--top", 60)["rows"]
        leaders |= {row["item"] for row in board[:3]}
        places = {row["item"]: {"rank": row["rank"], "score": row["score"]} for row in board}
        for row in comparison["rows"]:
            assert row["methods"][method] == pytest.approx(places[row["item"]])
    assert len(leaders) > 3
    assert {row["name"] for row in comparison["rows"]} == {f"Item {item[1:]}" for item in leaders}


def test_scores_respond_to_the_weight_as_the_formula_says():
    comparison = result("compare", *PRODUCTS, "--methods", "wilson,mean", "--top", 4)
    assert [row["methods"]["wilson"]["rank"] for row in comparison["rows"]] == [1, 2, 3, 4, 6, 7]
    assert comparison["weights"] == [0, 18.75, 37.5, 75, 150, 300]
    laptop = [place["score"] for place in comparison["by_weight"][0]["places"]]
    assert laptop == pytest.approx(
        [(95 + c * 367 / 600) / (100 + c) for c in comparison["weights"]]
    )


def test_what_totals_cannot_support_is_left_out_with_the_reason(tmp_path, caplog):
    path = written(tmp_path / "totals.csv", "item,n,mean", [("a", 10, 4.5), ("b", 2, 3)])
    flags = "compare", path, "--count", "n", "--mean", "mean", "--scale", "1:5"
    comparison = result(*flags, "--charts", tmp_path)
    assert (comparison["methods"], comparison["interval"]) == (["bayes", "mean"], None)
    assert "left out wilson: the method wilson needs the number of positive votes" in caplog.text
    assert "left out the credible interval" in caplog.text
    assert "credible" not in printed(*flags)
    with pytest.raises(SettingError, match="none of these methods"):
        printed(*flags, "--methods", "wilson")


def test_awkward_names_stay_text(tmp_path, monkeypatch, caplog):
    names = ["$\\nonsense{$", "=1+1", "bell\x07\x1b[2J", "long " * 60, "東京", "_hidden"]
    path = written(tmp_path / "t.csv", "item,count,positive", [(name, 9, 5) for name in names])
    flags, drawn, save = ("compare", path, *PRODUCTS[1:]), [], Figure.savefig

    def spy(figure, path):
        drawn.append([label.get_text() for label in figure.axes[0].get_yticklabels()])
        save(figure, path)

    monkeypatch.setattr(Figure, "savefig", spy)
    assert "\x1b" not in printed(*flags, "--charts", tmp_path / "new" / "charts")
    for name in "ranks.png", "intervals.png":
        assert (tmp_path / "new" / "charts" / name).read_bytes().startswith(b"\x89PNG")
    assert {"$\\nonsense{$", "bell\\x07\\x1b[2J"} < set(drawn[0])
    assert max(map(len, drawn[0])) < 50
    assert "the font lacks some characters" in caplog.text
    assert "\n'=1+1,9," in printed(*flags, "--format", "csv")


def test_evaluate_saves_a_chart(log, tmp_path):
    printed("evaluate", log, "--min-votes", 10**6, "--charts", tmp_path)
    assert (tmp_path / "evaluation.png").read_bytes().startswith(b"\x89PNG")


def test_an_empty_board_has_no_charts(tmp_path, caplog):
    assert "600 votes" in printed("compare", *PRODUCTS, "--min-votes", 999, "--charts", tmp_path)
    assert "no charts" in caplog.text
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["compare", "evaluate"])
def test_missing_matplotlib_is_told_before_any_work(command, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(SettingError, match="pip install matplotlib"):
        printed(command, "absent.csv", "--charts", tmp_path)


@pytest.mark.parametrize("command", ["compare", "evaluate"])
def test_help_imports_nothing_heavy(command):
    done = run(command, "--help", program=[sys.executable, "-X", "importtime", "-m", "streamrank"])
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--charts" in done.stdout
    assert "click" in imported
    assert not imported & {"numpy", "numba", "pyarrow", "matplotlib"}
