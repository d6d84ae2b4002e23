"""A log of votes and a table of totals are told apart, and real files load unedited."""

import csv
import io
import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from streamrank import EventError, SettingError
from streamrank.files.load import load
from streamrank.files.logs import Reading, read_events
from streamrank.scale import Scale
from streamrank.settings import Fields, Inputs
from tests.support.programs import data_file, events_in
from tests.support.recount import Event, assert_same, recount


def loaded(*paths, scale=None, announce=print, **settings):
    return load(list(map(str, paths)), Inputs.of(settings), Reading(scale, announce=announce))


def tallies(ranker):
    return {row.item: (row.votes, row.mean) for row in ranker.top(10)}


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="file"):
        (path := tmp_path / name).write_text(text)
        return path

    return saved


@pytest.mark.parametrize(
    ("text", "mean", "flags"),
    [
        ("item,votes,positive\nA,4,3", 0.75, "--positive positive --count votes"),
        ("name,Up,total\nA,3,4", 0.75, "--positive Up --count total"),
        ("Games\n\nid;likes;dislikes;n\nA;3;1;4", 0.75, "--positive likes --negative dislikes"),
        ("app_id,pos,neg,Rating\nA,3,1,71.2%", 0.75, "--positive pos --negative neg"),
        ("sku,No. of ratings,avg\nA,4,3.5", 3.5, "--count 'No. of ratings' --mean avg"),
        ("sku,n,sum,mean\nA,4,14,4\nTotal,4,14,4", 3.5, "--count n --sum sum"),
        ("sku,n,mean\nA,4,3.5\nTotal,4,", 3.5, "--count n --mean mean"),
        ('[{"id":"A","vote_count":4,"vote_average":7.5}]', 7.5, "--mean vote_average"),
        ("item,5 stars,4 stars,3 stars,2 stars,1 star\nA,3,0,0,0,1", 4, "'1 star,2 stars,3"),
        (
            "item," + ",".join(f"votes_{n}" for n in range(1, 11)) + "\nA" + ",0" * 9 + ",4",
            10,
            "_9",
        ),
    ],
)
def test_totals_with_usual_names_need_no_flags(saved, text, mean, flags):
    notices = []
    assert tallies(loaded(saved(text), announce=notices.append)) == {"A": (4, mean)}
    assert flags in notices[0]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("item,rating\nA,5\nA,2", {}),
        ("item,vote,review\nA,5,Good\nA,2,Bad", {}),
        ("user,item,rating,upvotes,downvotes\nu,A,5,7,1\nv,A,2,0,0", {}),
        ("user,item,stars,review_count,avg_rating\nu,A,5,9,4\nv,A,2,9,4", {}),
        ('{"user":1,"item":"A","rating":5,"votes":9}\n{"user":2,"item":"A","rating":2}', {}),
        ("item,rating,votes\nA,5,9\nA,2,1", {"rating": "rating"}),
    ],
)
def test_a_log_is_not_taken_for_totals(saved, text, settings):
    assert tallies(loaded(saved(text), **settings)) == {"A": (2, 3.5)}


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("item,rating,votes\nA,4.5,9\nB,3,2", "--rating rating; for totals, --count votes --mean"),
        ("item,stars,count\nA,5,9\nA,4,2", "one vote, or an item's totals"),
        ("item,score,up,down\nA,2,3,1", "--rating score; for totals, --positive up --negative"),
        ("user,item,grade,up,down\nu,A,2,3,1", "--rating FIELD"),
        ("user,item,rating,up,down\nu,A,2,3,1\nu,B,2,3,1", "one vote, or an item's totals"),
        ("item,votes,reviews,mean\nA,9,2,4", "votes --mean mean, or --count reviews --mean"),
        ("item,n,mean,likes,dislikes\nA,9,4,2,1", "which totals"),
    ],
)
def test_what_could_be_either_is_a_question(saved, text, question):
    with pytest.raises(SettingError, match=question):
        loaded(saved(text))


def test_totals_are_refused_where_a_log_is_needed(saved):
    log, table = saved("item,rating\nA,5", "log"), saved("item,n,mean\nA,4,3.5")
    with pytest.raises(SettingError, match="a table of totals"):
        read_events([str(table)], Fields(), Reading())
    with pytest.raises(SettingError, match="a table of totals"):
        loaded(log, table)
    assert tallies(loaded(log, seed=str(table), cut_off="none")) == {"A": (5, 3.8)}


def test_totals_from_a_pipe_and_a_file(saved, monkeypatch):
    pipe = io.BytesIO(b"item,up,down\nA,3,1")
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))
    assert tallies(loaded("-", saved("item,down,up\nB,1,1"))) == {"A": (4, 0.75), "B": (2, 0.5)}


def test_a_row_of_totals_has_no_say_in_the_scale(saved):
    assert loaded(saved("item,n,mean\nA,1,4\nB,2,4\nTotal,3,8")).scale == Scale(1, 5)
    with pytest.raises(EventError, match="file:5: rating"):
        loaded(saved("item,rating\nA,1\nB,0\nB,1\nTotal,2"))


def test_movielens_and_its_catalogue():
    log, films = (data_file(f"movielens-small/{name}.csv") for name in ("ratings", "movies"))
    with films.open(encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    events = events_in(log, "movieId", "rating", "userId", "timestamp")
    assert_catalogued(loaded(log, catalogue=str(films)), [event.item for event in events], rows)


def test_movietweetings_needs_only_the_numbers_of_its_columns():
    paths = [data_file(f"movietweetings/{name}.dat") for name in ("ratings", "movies")]
    votes, films = (
        [line.split("::") for line in path.read_text("utf-8").splitlines()] for path in paths
    )
    numbers = {"user": "1", "item": "2", "rating": "3", "time": "4"}
    numbers |= {"catalogue_item": "1", "catalogue_name": "2", "catalogue_category": "3"}
    ranker = loaded(paths[0], catalogue=str(paths[1]), **numbers)
    assert ranker.scale == Scale(0, 10)
    assert_catalogued(ranker, [vote[1] for vote in votes], films)


def assert_catalogued(ranker, voted, films):
    counts = Counter(voted)
    expected = {item: (counts[item], name.strip()) for item, name, _ in films if item in counts}
    assert {row.item: (row.votes, row.name) for row in ranker.top(20_000)} == expected
    westerns = {item for item, _, genres in films if "Western" in genres and item in counts}
    assert {row.item for row in ranker.top(20_000, category="Western")} == westerns


def test_polis_needs_only_its_scale():
    log, matrix = (data_file(f"polis-uberx/{name}.csv") for name in ("votes", "participants-votes"))
    with pytest.raises(SettingError, match="--scale -1:1 or --scale binary"):
        loaded(log)
    with matrix.open() as file:
        last_votes = [
            Event(item, float(vote), row["participant"], 0)
            for row in csv.DictReader(file)
            for item, vote in row.items()
            if item.isdecimal() and vote
        ]
    page = loaded(log, scale=Scale(-1, 1)).page(200)
    assert_same(page.document(), recount(last_votes, (-1, 1)))
