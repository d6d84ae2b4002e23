"""The TOML file, and named boards."""

import json
import os
import random
from dataclasses import fields

import pytest

from streamrank import SettingError
from streamrank.cli.serving import serve
from streamrank.service.plan import Plan
from streamrank.settings import Listening, Ranking
from streamrank.settings.config import Config
from tests.support.broker import ROOT
from tests.support.programs import board, run, running
from tests.support.recount import Event, assert_same, recount
from tests.support.streams import message, stream

CONFIG = ROOT / "config"
BOARDS = """
scale = "1:5"
vote_id = "vote_id"
min_votes = 2
[boards.cautious]
quantile = 0.1
[boards.liked]
method = "wilson"
positive_above = 4
min_votes = 1
[boards.heavy]
prior_weight = 50
prior_mean = "items"
"""
EXPECTED = {
    "default": {"min_votes": 2},
    "cautious": {"method": "quantile", "quantile": 0.1, "min_votes": 2},
    "liked": {"method": "wilson", "positive_above": 4},
    "heavy": {"prior_weight": 50, "prior_mean": "items", "min_votes": 2},
}


@pytest.fixture
def written(tmp_path):
    def write(text):
        (path := tmp_path / "streamrank.toml").write_bytes(
            text.encode() if isinstance(text, str) else text
        )
        return path

    return write


def test_each_board_equals_its_own_recount_across_a_restart(written, tmp_path):
    events = [each for each in stream(random.Random(1), 600, [1, 3, 4, 5]) if each.time is not None]
    path, half = written('state = "kept"' + BOARDS), len(events) // 2
    for part, seen in (events[:half], half), (events[half:], len(events)):
        with running("serve", "--config", path) as server:
            assert server.request("/v1/events?wait=true", b"\n".join(map(message, part)))[0] == 200
            listed = server.request("/v1/boards")[1]["boards"]
            assert [each["name"] for each in listed] == list(EXPECTED)
            for name, settings in EXPECTED.items():
                page = board("top", "--url", server.url, "--board", name, "--top", 99)
                assert_same(page, recount(events[:seen], (1, 5), **settings))
                assert page["version"] == seen
            server.stop()
    assert board("audit", "--config", path)["equal"]

    (log := tmp_path / "log.jsonl").write_bytes(b"\n".join(map(message, events)))
    replayed = board("replay", log, "--config", path, "--board", "liked", "--top", 99)
    assert_same(replayed, recount(events, (1, 5), **EXPECTED["liked"]))

    written('state = "kept"' + BOARDS.replace("positive_above = 4", "positive_above = 2"))
    refusal = run("serve", "--config", path, "--port", 0).stderr
    assert "board liked: the votes were counted with positive_above 4" in refusal


def test_a_flag_beats_a_variable_which_beats_the_file(written):
    path, log = written("min_votes = 1\n[boards.b]\nmin_votes = 2"), ROOT / "examples/ratings.csv"

    def rows(*flags, **variables):
        return len(
            board("replay", log, "--config", path, *flags, env=os.environ | variables)["rows"]
        )

    assert (rows(), rows("--board", "b")) == (4, 3)
    assert rows("--board", "b", STREAMRANK_MIN_VOTES="4") == 1
    assert rows("--board", "b", "--min-votes", 7, STREAMRANK_MIN_VOTES="4") == 0


def test_a_board_that_implies_a_method_does_not_inherit_one():
    boards = Config.of({"method": "mean", "boards": {"a": {"loss_ratio": 3}, "b": {}}}).rankings({})
    assert [each.method for each in boards.values()] == ["mean", "quantile", "mean"]


def test_every_flag_of_serve_is_a_key():
    values = {each.name: None for each in serve.params if each.name != "config"}
    assert len(values) > len(fields(Ranking))
    assert Config.of(values) == Config()


@pytest.mark.parametrize("path", sorted(CONFIG.glob("*.toml")), ids=lambda path: path.name)
def test_the_examples_load(path):
    config = Config.read(path)
    assert Plan.of(config, {"kafka_password": "secret"} if path.stem == "production" else {}).boards
    assert Listening.of(config.top).port == 8080


def test_the_shop_example_ranks_its_topic(kafka, tmp_path):
    topic, votes = kafka.topic(), [("A", 5), ("A", 3), ("B", 4), ("B", 4), ("B", 5), ("C", 5)]
    reviews = [
        {"type": "review", "review_id": at, "product": {"sku": item}, "stars": stars}
        for at, (item, stars) in enumerate(votes)
    ]
    kafka.send(topic, [json.dumps(each).encode() for each in [*reviews, {"type": "click"}]])
    flags = "--kafka", kafka.address, "--topic", topic, "--state", tmp_path
    with running("serve", "--config", CONFIG / "shop.toml", *flags) as server:
        assert server.settled(7)["ignored"] == 1
        page = server.request("/v1/boards/crowd-pleasers/top")[1]
        assert_same(page, recount([Event(*each) for each in votes], (1, 5), method="wilson"))


@pytest.mark.parametrize(
    "text",
    [
        b'\xef\xbb\xbfscale = "1:5"\r\n\r\nmin_votes = 3\r\nitem = "2"\r\ntopic = ["a", "b"]\r\n',
        'Scale = [1, 5]\nMIN-VOTES = "3"\nitem = 2\ntopic = "a, b"',
    ],
)
def test_a_file_as_people_type_it(written, text):
    clean = {"scale": "1:5", "min_votes": 3, "item": "2", "topic": ["a", "b"]}
    assert Config.read(written(text)) == Config.of(clean)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("min_vote = 3", "no setting 'min_vote'; is it min_votes?"),
        ("[board.a]\nmethod = 'mean'", "is it boards?"),
        ("min_votes = 1\nmin-votes = 2", "given twice"),
        ("scale = 1:5", r"not valid TOML: .*line 1.*double quotes"),
        ("scale = 5", "not binary or LOW:HIGH"),
        ("port = 70000", "port must be a whole number"),
        ("hold_prior = 'yes'", "hold_prior must be true or false"),
        ("level_values = 3", "level_values must be 2 to 101"),
        ("read_token = ['hunter2']", "read_token must be text, not a list$"),
        ("[boards.a]\nport = 1", "board a: port is the same for all boards"),
        ("[boards.a]\nmethod = 'best'", "board a: method must be"),
        ("[boards]\nmethod = 'mean'", r"begins with \[boards.NAME\]"),
        ("[[boards]]\nname = 'a'", "boards must be up to 100 tables"),
        ("[boards.'a/b']", "board name 'a/b'"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 2**21, "at most 1 MB"),
        ("scale = '1:5'".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_mistake_is_named(written, text, cause):
    with pytest.raises(SettingError, match=rf"streamrank\.toml: .*{cause}"):
        Config.read(written(text))


@pytest.mark.parametrize(
    ("boards", "cause"),
    [
        ({"a": {"prior_mean": 9}}, "board a: prior_mean 9 is outside"),
        ({"a": {"method": "curve"}}, "board a: the method curve needs"),
    ],
)
def test_a_board_that_does_not_fit_is_named(boards, cause):
    with pytest.raises(SettingError, match=cause):
        Plan.of(Config.of({"scale": "1:5", "boards": boards}), {})
