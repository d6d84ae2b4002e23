"""Saved rankers, and the file format that they share with checkpoints."""

import json
import random
import shutil
import zipfile
from pathlib import Path

import pytest

from streamrank import Ranker, SettingError, StateError
from tests.support.programs import board, running
from tests.support.recount import assert_same, recount
from tests.support.streams import cast, stream

STARS = [1, 2, 3, 4, 5]
STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("seed", range(3))
def test_saving_and_loading_at_any_moment_changes_no_answer(kernels, seed, tmp_path):
    rng, settings = random.Random(seed), {"prior_weight": "fitted", "prior_mean": "items"}
    events, ranker = stream(rng, 300, STARS), Ranker((1, 5), **settings)
    for seen, event in enumerate(events):
        if seen == 0 or rng.random() < 0.05:
            ranker.save(tmp_path / "saved")
            ranker = Ranker.load(tmp_path / "saved")
            assert_same(ranker.page(99).document(), recount(events[:seen], (1, 5), **settings))
        cast(ranker, event)
    assert_same(ranker.page(99).document(), recount(events, (1, 5), **settings))


def with_everything():
    ranker = Ranker((1, 5), level_values=[0, 1, 2, 5, 9], interval=0.9, category_prior="own")
    ranker.seed(["old", "A"], levels=[[0, 1], [0, 0], [1, 0], [0, 0], [7, 2]], cut_off=100)
    ranker.vote("A", 1, user="ada", time=50, category=["x", "y"])
    ranker.vote("B", 4.5, user="bén", time=200, category="x")
    ranker.vote("B", 2, vote_id="o1", time=200)
    ranker.vote("gone", 5)
    ranker.retract("C", user="cy", time=300)
    for item in "BCDE":
        ranker.vote_many([item] * 2, [1, 3], ["erased", None], [210, 220])
    ranker.erase_user("erased", 230)
    ranker.remove_item("C", 240)
    ranker.hide_item("D", 240)
    ranker.exclude_votes("E", 215, 225, time=240)
    ranker.set_catalogue(["old", "gone"], ["Old one", None], ["y", None], [True, False])
    return ranker


def later_answers(ranker):
    """Touch each kind of thing that is stored."""
    before = ranker.page()
    ranker.vote("A", 3, user="ada", time=400)
    ranker.vote("B", 1, user="bén", time=150, category="z")
    ranker.vote("C", 5, user="cy", time=250)
    ranker.vote("new", 4, vote_id="o1", time=400, category="y")
    ranker.vote_many(["B", "C", "E"], [5] * 3, ["erased", None, None], [210, 235, 216])
    ranker.include_votes("E", 218, time=250)
    pages = [ranker.page(category=name) for name in (None, *ranker.categories())]
    return before, pages, ranker.look_up("gone"), ranker.explain("A")


def test_everything_is_saved(tmp_path):
    with_everything().save(str(tmp_path / "saved"))
    assert later_answers(Ranker.load(str(tmp_path / "saved"))) == later_answers(with_everything())


def test_a_ranker_stored_in_format_1_opens_whole():
    assert later_answers(Ranker.load(STORED / "1/ranker.zip")) == later_answers(with_everything())


def test_a_state_folder_of_format_1_opens_whole(tmp_path):
    """Its log holds A 5 by ada and B 4 before the checkpoint, and A 2 by ada after it."""
    state = shutil.copytree(STORED / "1/state", tmp_path / "state")
    with running("serve", "--scale=1:5", "--state", state) as server:
        assert server.settled(3)["events"] == 3
        assert [(row["item"], row["mean"]) for row in server.top()["rows"]] == [("B", 4), ("A", 2)]
        server.stop()
    assert board("audit", "--state", state)["equal"]


def test_other_settings_need_no_recount_unless_counts_were_not_kept(tmp_path):
    events, ranker = stream(random.Random(0), 200, STARS), Ranker((1, 5), min_votes=2)
    for event in events:
        cast(ranker, event)
    ranker.save(path := tmp_path / "saved")
    for settings in {"method": "wilson"}, {"method": "dirichlet"}, {"loss_ratio": 3}:
        expected = recount(events, (1, 5), min_votes=2, **{"method": "quantile"} | settings)
        assert_same(Ranker.load(path, **settings).page(99).document(), expected)
    with pytest.raises(SettingError, match="counted with positive_above 3, not 4"):
        Ranker.load(path, method="wilson", positive_above=4)
    with pytest.raises(SettingError, match="no counts per level"):
        Ranker.load(path, level_values=STARS)


def test_a_curve_that_is_a_function_must_be_given_again(tmp_path):
    Ranker((1, 5), curve=(curve := lambda n: n / (n + 1))).save(path := tmp_path / "saved")
    with pytest.raises(SettingError, match="needs a curve"):
        Ranker.load(path)
    assert Ranker.load(path, curve=curve).top() == []


def test_no_damage_goes_unnoticed(tmp_path):
    with_everything().save(path := tmp_path / "saved")
    good, rng, expected = path.read_bytes(), random.Random(0), later_answers(with_everything())
    refused = 0
    for at in rng.sample(range(len(good)), 400):
        flipped = good[:at] + bytes([good[at] ^ 1 << rng.randrange(8)]) + good[at + 1 :]
        path.write_bytes(rng.choice([flipped, flipped, flipped, good[:at]]))
        try:
            ranker = Ranker.load(path)
        except StateError:
            refused += 1
        else:  # Some bytes of a zip file, such as its dates, mean nothing here.
            assert later_answers(ranker) == expected
    assert refused > 300


def test_a_newer_format_and_a_missing_file_are_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "saved", "w") as archive:
        archive.writestr("state.json", json.dumps({"format": 2}))
    with pytest.raises(StateError, match=r"has format 2.*upgrade streamrank"):
        Ranker.load(path)
    with pytest.raises(StateError, match="cannot read"):
        Ranker.load(tmp_path / "absent")
    with pytest.raises(StateError, match="cannot write"):
        Ranker("binary").save(tmp_path / "absent" / "saved")
