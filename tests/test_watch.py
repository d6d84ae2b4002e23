"""`top`, and the view that `top --watch` and `demo` draw."""

import socket
import subprocess
from contextlib import contextmanager
from itertools import count

from rich.cells import cell_len

from streamrank import Ranker
from streamrank.cli.watch import Watch
from tests.support.programs import STREAMRANK, board, eventually, run, running

CALM = {"events": 0, "lag": 0, "rejected": 0, "stale": None, "problem": None}


def page_of(*items):
    """A top three, in this order."""
    ranker = Ranker((0, 10), prior_mean=5, prior_weight=2)
    ranker.vote_many(items, range(10, 10 - len(items), -1))
    return ranker.page(3).document()


def marks(text):
    return {cells[1]: "".join(cells[5:]) for cells in map(str.split, text.splitlines()[1:4])}


def test_marks_show_movement_for_a_few_seconds():
    watch = Watch(clock=count().__next__)
    assert marks(watch.text(page_of(*"ABCD"), CALM)) == dict.fromkeys("ABC", "")
    seen = [marks(watch.text(page_of(*"CDAB"), CALM)) for _ in range(6)]
    assert seen[0] == seen[4] == {"C": "▲2", "D": "new", "A": "▼2"}
    assert seen[5] == dict.fromkeys("CDA", "")


def test_the_footer_has_the_prior_throughput_lag_and_staleness():
    watch, page = Watch(clock=count(step=2).__next__), page_of("A")
    assert watch.text(page, CALM).endswith("C 2.00 · μ 5.0000 · - events/s · lag 0 · live")
    behind = {"events": 5000, "lag": 1200, "rejected": 3, "stale": "catching up", "problem": "bad"}
    assert watch.text(page, behind).endswith(
        "2,500 events/s · lag 1,200 · 3 rejected · STALE: catching up\nNOT READY: bad"
    )
    assert "- events/s" in watch.text(page, CALM | {"events": 10})  # It has restarted.


def test_long_ids_are_cut_and_control_characters_escaped():
    text = Watch().text(page_of("茶" * 300, "\x1b[2J"), CALM | {"stale": "\x1b[2J"})
    assert "\x1b" not in text
    assert max(map(cell_len, text.splitlines())) <= 80


def test_top_reads_either_end_of_any_board(tmp_path):
    (config := tmp_path / "config.toml").write_text('[boards.plain]\nmethod = "mean"\n')
    with running("serve", "--scale", "1:5", "--config", config) as server:
        server.post({"item": "good", "rating": 5}, {"item": "bad", "rating": 1})
        rows = board("top", "--url", server.url, "--board", "plain", "--bottom")["rows"]
        assert [(row["item"], row["score"]) for row in rows] == [("bad", 1), ("good", 5)]
        refused = run("top", "--url", server.url, "--board", "other", "--watch")
        assert refused.returncode == 1
        assert "no board" in refused.stderr


@contextmanager
def started(*arguments, **options):
    with subprocess.Popen([*STREAMRANK, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_watch_outlasts_its_server(tmp_path):
    def shows(words):
        eventually(lambda: words in screen.read_text().rstrip().rpartition("\n")[2])

    screen, serve = tmp_path / "screen", ("serve", "--scale", "1:5", "--state", tmp_path / "state")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        screen.open("w") as output,
        started("top", "--watch", "--url", f"127.0.0.1:{port}", stdout=output),
    ):
        for _ in range(2):
            shows("OUT OF REACH")
            with started(*serve, "--port", port):
                shows("lag 0 · live")
