"""Tables of totals: ranked as they are, and as the seed of a log."""

import csv
import random
from collections import defaultdict

import pytest

from streamrank import EventError, Ranker, SettingError
from tests.support.programs import board, data_file, run
from tests.support.recount import Event, assert_same, live_votes, recount
from tests.support.streams import cast, message, stream

STARS = [1, 2, 3, 4, 5]
UP_DOWN = "--positive", "up", "--negative", "down"


def by_item(events):
    ratings = defaultdict(list)
    for vote in live_votes(events):
        ratings[vote.item].append(vote.rating)
    return ratings


def table(tmp_path, text):
    (path := tmp_path / "totals.csv").write_text(text)
    return path


SHAPES = {
    "k and N": ("binary", {"count": len, "positive": sum}),
    "up and down": ("binary", {"positive": sum, "negative": lambda own: own.count(0)}),
    "binary mean": ("binary", {"count": len, "mean": lambda own: round(sum(own) / len(own), 3)}),
    "sum": ((1, 5), {"count": len, "sum": sum}),
    "mean": ((1, 5), {"count": len, "mean": lambda own: sum(own) / len(own)}),
}


@pytest.mark.parametrize(("scale", "columns"), SHAPES.values(), ids=SHAPES)
def test_totals_rank_as_their_votes_do(scale, columns, tmp_path):
    events = stream(random.Random(0), 400, [0, 1] if scale == "binary" else STARS)
    ratings, ranker = by_item(events), Ranker(scale)
    totals = {name: [*map(of, ratings.values())] for name, of in columns.items()}
    ranker.seed(ratings, **totals)
    assert_same(ranker.page(100).document(), recount(events, scale))

    rows = [["item", *columns], *zip(ratings, *totals.values(), strict=True)]
    path = table(tmp_path, "\n".join(",".join(map(str, row)) for row in rows))
    flags = [f"--{name}={name}" for name in columns]
    flags += ["--scale=binary"] * (scale == "binary" and "mean" in columns)
    assert_same(board("replay", path, *flags, "--top", 100), recount(events, scale))


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "wilson"},
        {"method": "quantile", "prior_weight": "fitted", "interval": 0.9},
        {"level_prior": "running", "level_values": [0, 1, 2, 5, 9]},
    ],
    ids=str,
)
def test_counts_per_level_serve_every_method(settings):
    events = stream(random.Random(0), 400, STARS)
    ratings, seeded, voted = by_item(events), Ranker((1, 5), **settings), Ranker((1, 5), **settings)
    seeded.seed(ratings, levels=[[own.count(star) for own in ratings.values()] for star in STARS])
    for event in events:
        cast(voted, event)
    assert seeded.page(100) == voted.page(100)._replace(version=seeded.version)


@pytest.mark.parametrize(
    ("settings", "lack"),
    [
        ({"method": "wilson"}, "wilson needs the number of positive votes"),
        ({"method": "steamdb"}, "steamdb needs the number of positive votes"),
        ({"method": "quantile"}, "quantile needs the spread"),
        ({"method": "dirichlet"}, "dirichlet needs the spread"),
        ({"prior_weight": "fitted"}, "fitted prior_weight needs the spread"),
        ({"interval": 0.95}, "interval needs the spread"),
    ],
    ids=str,
)
def test_what_a_count_and_a_sum_lack_is_named(settings, lack):
    with pytest.raises(SettingError, match=lack):
        Ranker((1, 5), **settings).seed(["A"], count=[2], sum=[9])
    ranker = Ranker((1, 5))
    ranker.seed(["A"], count=[2], sum=[9])
    with pytest.raises(SettingError, match=lack):
        ranker.under(**settings).top()
    assert ranker.explain("A").low is None


@pytest.mark.parametrize("seed", range(5))
def test_a_seed_and_an_overlapping_log_count_each_vote_once_in_any_order(seed):
    rng = random.Random(seed)
    events = [event._replace(time=at) for at, event in enumerate(stream(rng, 400, STARS))]
    ratings, ranker = by_item(events[:251]), Ranker((1, 5))
    levels = [[own.count(star) for own in ratings.values()] for star in STARS]
    ranker.seed(ratings, levels=levels, cut_off=250)
    for event in rng.sample(events, len(events)):
        cast(ranker, event)
        ranker.top(3)
    assert_same(ranker.page(100).document(), recount(events, (1, 5)))


def test_a_seed_stands_in_for_the_part_of_a_log_that_is_gone(tmp_path):
    rng = random.Random(0)
    events = [Event(f"i{rng.randrange(9)}", rng.choice(STARS), f"u{at}", at) for at in range(200)]
    rows = [f"{item},{len(own)},{sum(own)}" for item, own in by_item(events[:121]).items()]
    flags = "--seed", table(tmp_path, "\n".join(["sku,n,total", *rows])), "--count=n", "--sum=total"
    events.append(events[100]._replace(rating=None, time=300))
    (log := tmp_path / "log.jsonl").write_bytes(b"\n".join(map(message, events[80:])))
    assert_same(board("replay", log, *flags, "--cut-off", 120), recount(events, (1, 5)))

    assert "--seed needs --cut-off" in run("replay", log, *flags).stderr
    assert "no time" in run("replay", log, *flags, "--cut-off=120", "--time=none").stderr


def test_a_cut_off_comes_before_any_vote():
    ranker = Ranker("binary")
    ranker.vote("A", 1, time=5)
    with pytest.raises(SettingError, match="before its first vote"):
        ranker.seed(["A"], count=[1], positive=[1], cut_off=9)
    assert ranker.page().votes == 1


def test_retracting_a_vote_that_the_seed_lacks_leaves_no_negative_item():
    ranker = Ranker("binary", "quantile", interval=0.9)
    ranker.seed(["B"], count=[4], positive=[3], cut_off=9)
    expected = ranker.page()
    ranker.vote("A", 1, user="u", time=5)
    ranker.retract("A", user="u", time=10)
    assert ranker.page() == expected._replace(version=ranker.version)


@pytest.mark.parametrize(
    "text",
    [
        "item,up,down\nA,1234,0\nB,7,2",
        'Sales report\n\nITEM,Up,Down\nA,"1,234",\n,,\nB,7.0,2\n',
        "item,up,down\nA,1234,0\nB,7,2\nTotal,1241,2",
        "item;up;down\r\nA;1.234;0\r\nB;7;2\r\n",
        "item\tup\tdown\nA \t1\xa0234 \t0\nB \t7 \t2 \n",
        '{"item": "A", "up": 1234, "down": 0}\n{"item": "B", "up": "7", "down": 2.0}',
    ],
)
def test_totals_as_people_save_them(text, tmp_path):
    rows = board("replay", table(tmp_path, text), *UP_DOWN)["rows"]
    assert [(row["item"], row["votes"], row["mean"]) for row in rows] == [
        ("A", 1234, 1),
        ("B", 9, 7 / 9),
    ]


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("item,up,down\nA,1,1\nA,2,2", UP_DOWN, "'A' has more than one row"),
        ("item,up,down\nA,1.5,1", UP_DOWN, "totals.csv:2: positive '1.5' is not a whole number"),
        ("item,up,down\nA,-1,1", UP_DOWN, "is not a whole number"),
        ("item,up,down\nA,many,1", UP_DOWN, "'many' is not a number"),
        ("item,up,down\nA,2.000,1", UP_DOWN, "decimals or thousands"),
        ("item,up,dn\nA,1,1", UP_DOWN, "no field 'down' (from --negative). Fields seen: item, up"),
        ("item,up,down\nA,1,1", [*UP_DOWN, "--scale=1:5"], "need the scale binary"),
        ("item,n,k\nA,1,2", ["--count=n", "--positive=k"], "positive is above count"),
        ("item,n,k\nA,3,", ["--count=n", "--positive=k"], "positive is missing"),
        ("item,n,s\nA,1,6", ["--count=n", "--sum=s", "--scale=1:5"], "outside the scale 1:5"),
        ("item,n,s\nA,1,6", ["--count=n"], "count with one of positive, sum and mean"),
        ("item,a,b,c\nA,1,2,3", ["--levels=a,b,c"], "pass --scale"),
        ("item,a,b,c,d\nA,1,2,3,4", ["--levels=a,b,c,d", "--scale=1:5"], "cannot have 4 levels"),
        ("item,yea,nay\nA,1,1", [], "for totals use --count"),
    ],
)
def test_bad_totals_are_refused_with_the_cause(text, flags, cause, tmp_path):
    done = run("replay", table(tmp_path, text), *flags)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_a_bad_row_of_totals_counts_nothing():
    ranker = Ranker("binary")
    with pytest.raises(EventError, match="row 1: positive is above count"):
        ranker.seed(["A", "B"], count=[1, 1], positive=[1, 2])
    assert ranker.top() == []


def test_every_steamdb_rating_is_reproduced():
    path = data_file("steamdb/steamdb.txt")
    cells = [line.split("\t") for line in path.read_text().splitlines()[1:]]
    flags = "--method=steamdb", "--top=30000"
    rows = board("replay", path, *flags)["rows"]
    assert len(rows) == 20_723
    ours = {row["item"]: f"{row['score']:.2%}" for row in rows}
    assert ours == {row[0].strip(): row[4].strip() for row in cells}


def test_goodbooks_ranks_from_its_level_counts():
    path = data_file("goodbooks/books.csv")
    with path.open() as file:
        books = {row["book_id"]: row for row in csv.DictReader(file)}
    page = board("replay", path, "--catalogue", path, "--top", 10_000)
    mean, weight = page["prior"].values()
    assert weight == sum(int(book["work_ratings_count"]) for book in books.values()) / 10_000
    for row in page["rows"]:
        book = books.pop(row["item"])
        total = sum(star * int(book[f"ratings_{star}"]) for star in STARS)
        score = (total + weight * mean) / (int(book["work_ratings_count"]) + weight)
        assert (row["name"], row["score"]) == (book["title"].strip(), pytest.approx(score))
    assert not books
