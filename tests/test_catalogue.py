"""Categories, catalogue files and explanations, from the command line and over HTTP."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamrank import Ranker
from tests.support.programs import board, data_file, events_in, eventually, run, serving
from tests.support.recount import recount

VOTES = "item,rating\nA,5\nB,4\nB,5\nC,3\nD,1\n"


def written(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    return path


def listing(*arguments):
    pages = board("replay", *arguments, "--per-category")["categories"]
    return {name: [row.get("name", row["item"]) for row in pages[name]["rows"]] for name in pages}


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("item,name,category,available\nA,Axe,x|y,yes\nB,Bow,y,\nC,,x,1\nD,Dart,x,no", []),
        (
            "\ufeffProducts\r\n\r\nID;Title;Genres;In stock\r\nA;Axe; x | y ;TRUE\r\n;;;\r\n"
            "B;Bow;y;In Stock\r\nC;;x;12\r\nD;Dart;x;sold out\r\n",
            [],
        ),
        ("sku,name,category,stock\nA,Axe,x,3\nA,,y,3\nB,Bow,y,1\nC,,x,1\nD,Dart,x,0", []),
        ('item,name,categories\nA,Axe,"[\'x\', \'y\']"\nB,Bow,"[""y""]"\nC,,x\nD,Dart,[]', []),
        (
            '{"item": "A", "name": "Axe", "categories": ["x", "y"]}\n'
            '{"item": "B", "name": "Bow", "categories": "y", "available": true}\n'
            '{"item": "C", "category": "x"}\n{"item": "D", "category": "x", "available": false}',
            [],
        ),
        (
            "A::Axe::x|y\nB::Bow::y\nC::::x\nD::Dart::",
            ["--catalogue-item=1", "--catalogue-name=2", "--catalogue-category=3"],
        ),
    ],
)
def test_catalogues_as_people_save_them(text, flags, tmp_path):
    votes, catalogue = written(tmp_path, "votes.csv", VOTES), written(tmp_path, "items.txt", text)
    assert listing(votes, "--catalogue", catalogue, *flags) == {
        "x": ["Axe", "C"],
        "y": ["Axe", "Bow"],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,available\nA,maybe", "items.csv:2: available 'maybe' is not yes, no or a number"),
        ("item,name\nA,Axe\nA,Adze", "item 'A' has rows that differ in names"),
        ("ref,name\nA,Axe", "Name one with --catalogue-item"),
        ("item,name\n", "has no items"),
    ],
)
def test_a_bad_catalogue_is_refused_with_the_cause(text, cause, tmp_path):
    votes, catalogue = written(tmp_path, "votes.csv", VOTES), written(tmp_path, "items.csv", text)
    done = run("replay", votes, "--catalogue", catalogue)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


@pytest.mark.parametrize("copies", [1, 60_000])
@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_categories_come_from_events_in_any_format(form, copies, tmp_path):
    rows = [("A", 5, ["x", "y"]), ("B", 4, ["x"]), ("B", 4, ["y"]), ("B", 4, [])] * copies
    records = [dict(zip(["item", "rating", "genres"], row, strict=True)) for row in rows]
    path = tmp_path / f"votes.{form}"
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif form == "jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    else:
        path.write_text(
            "item,rating,genres\n" + "".join(f"{i},{r},{'|'.join(g)}\n" for i, r, g in rows)
        )
    assert listing(path) == {"x": ["A"], "y": ["A", "B"]}


def test_names_and_categories_stay_text(tmp_path):
    votes = written(tmp_path, "votes.csv", VOTES)
    catalogue = written(tmp_path, "items.csv", "item,name,category\nA,=1+1\x1b[2J,@x\x07")
    flags = "replay", votes, "--catalogue", catalogue, "--per-category"
    [row] = csv.DictReader(io.StringIO(run(*flags, "--format=csv").stdout))
    assert (row["category"][:2], row["name"][:2]) == ("'@", "'=")
    shown = run(*flags).stdout + run("explain", "A", votes, "--catalogue", catalogue).stdout
    assert shown.count("=1+1\\x1b[2J") == 2
    assert not {"\x1b", "\x07"} & set(shown)
    assert "there are '@x" in run(*flags[:-1], "--in-category=z").stderr


def test_a_given_set_and_an_explanation_from_the_command_line(tmp_path):
    votes, ranker = written(tmp_path, "votes.csv", VOTES), Ranker((1, 5))
    ranker.vote_many(list("ABBCD"), [5, 4, 5, 3, 1])
    assert board("replay", votes, "--among=C", "--among=Z") == ranker.rerank(["C", "Z"]).document()
    assert board("explain", "C", votes) == ranker.explain("C").document()
    assert "would catch up with B" in run("explain", "C", votes).stdout
    assert "has no live vote" in run("explain", "Z", votes).stderr


def test_movielens_shows_titles_and_a_top_per_genre():
    ratings, movies = (data_file(f"movielens-small/{name}.csv") for name in ("ratings", "movies"))
    with movies.open() as file:
        films = {row["movieId"]: row for row in csv.DictReader(file)}
    expected = {}
    events = events_in(ratings, "movieId", "rating", "userId", "timestamp")
    for row in recount(events, (0.5, 5))["rows"]:
        for genre in films[row["item"]]["genres"].split("|"):
            expected.setdefault(genre, []).append(films[row["item"]]["title"].strip())
    assert listing(ratings, "--catalogue", movies) == {g: expected[g][:10] for g in expected}


def test_a_live_board_is_seeded_and_follows_its_catalogue(kafka, tmp_path):
    topic, route = kafka.topic(), "/v1/boards/default/"
    seed = written(tmp_path, "seed.csv", "item,a,b,c,d,e\nA,0,0,0,0,3\nB,0,0,0,2,0\na/b,1,0,0,0,0")
    catalogue = written(tmp_path, "items.csv", "item,name,category\nA,Axe,x\nB,Bow,x")
    flags = f"--seed={seed}", "--levels=a,b,c,d,e", "--cut-off=100", f"--catalogue={catalogue}"
    votes = [{"item": "B", "rating": 4, "time": time} for time in (100, 101)]
    kafka.send(topic, [json.dumps(vote).encode() for vote in votes])

    with serving(kafka, topic, *flags, "--interval=0.9", "--category-prior=own") as server:

        def in_x():
            rows = server.request(route + "top?category=x")[1]["rows"]
            return [(row["name"], row["votes"]) for row in rows]

        server.settled(2)
        assert in_x() == [("Axe", 3), ("Bow", 3)]
        ranker = Ranker((1, 5), interval=0.9, category_prior="own")
        ranker.vote_many([*"AAABBB", "a/b"], [5, 5, 5, 4, 4, 4, 1])
        ranker.set_catalogue(["A", "B"], ["Axe", "Bow"], ["x", "x"])
        at = "--url", server.url
        for reply, expected in [
            (board("top", *at, "--in-category=x"), ranker.page(category="x")),
            (board("explain", "a/b", *at), ranker.explain("a/b")),
            (server.request(route + "rerank?item=B&item=Z")[1], ranker.rerank(["B", "Z"])),
        ]:
            assert reply == expected._replace(version=5).document()  # Three totals, two events.
        assert server.request(route + "categories")[1] == {"categories": ["x"]}
        assert server.request(route + "explain?item=Z")[0] == 404

        catalogue.write_text("item,name,category,available\nA,Axe,x,no\nB,Longbow,x,yes")
        eventually(lambda: in_x() == [("Longbow", 3)])
        assert "unavailable" in server.request(route + "items/A")[1]["error"]
        catalogue.write_text("")
        eventually(lambda: "keeping the last catalogue" in server.log())
        assert in_x() == [("Longbow", 3)]
        catalogue.write_text("item,name,category\nA,Axe,x")
        eventually(lambda: in_x() == [("Axe", 3)])
