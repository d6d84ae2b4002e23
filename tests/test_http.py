"""The routes, against the library that they stand for."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlencode
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamrank import Ranker
from tests.support.programs import eventually, running

ODD = ["a/b", "a b", "茶", "..", "?x=1&y#z", "%2F", "a+b", "line\nbreak", "<b>"]
BOARD = "/v1/boards/default"


def vote(item, rating, **more):
    return {"item": item, "rating": rating, **more}


@pytest.fixture
def server():
    with running("serve", "--scale=1:5", "--moderation-token=keeper") as server:
        yield server


@pytest.fixture(scope="module")
def filled():
    """A server that no test changes, and a ranker with the same votes."""
    ranker, votes = Ranker((1, 5), "wilson"), []
    for at, item in enumerate([*ODD, "A", "B", "7"] * 5):
        votes.append(vote(item, 1 + at * at % 7 % 5, category="odd" if item in ODD else "plain"))
        ranker.vote(**votes[-1])
    with running("serve", "--scale=1:5", "--method=wilson") as server:
        server.post(*votes)
        yield server, ranker


def get(server, route, **query):
    """This keeps its connection open, as urllib does not: the two take different paths."""
    with closing(connect(server)) as connection:
        connection.request("GET", f"{BOARD}/{route}?{urlencode(query, doseq=True)}")
        reply = connection.getresponse()
        assert reply.status == 200, reply.read()
        return json.load(reply)


def connect(server):
    return HTTPConnection(server.url.removeprefix("http://"), timeout=30)


def test_each_query_gives_the_librarys_answer(filled):
    server, ranker = filled
    assert get(server, "top", n=4, offset=2) == ranker.page(4, 2).document()
    worst = ranker.page(3, 0, "odd", bottom=True, interval=0.9)
    assert get(server, "bottom", n=3, category="odd", interval=0.9) == worst.document()
    assert get(server, "rerank", item=["Z", *ODD]) == ranker.rerank(["Z", *ODD]).document()
    assert get(server, "categories") == {"categories": ["odd", "plain"]}
    assert get(server, "search", q="A")["matches"] == [m.document() for m in ranker.search("A")]
    body = json.dumps({"item": ["A", 7], "prior": "overall"}).encode()
    posted = server.request(f"{BOARD}/rerank", body)[1]
    assert posted == ranker.rerank(["A", 7], own_prior=False).document()


@pytest.mark.parametrize("item", ODD)
def test_any_id_works_in_a_url(filled, item):
    server, ranker = filled
    found = ranker.look_up(item)
    row = found.row.document() | {"percentile": found.percentile}
    state = {"prior": found.prior.document(), "version": 60}
    assert get(server, f"items/{quote(item, safe='')}") == row | state
    many = state | {"rows": [row], "missing": {"Z": "no live vote"}}
    assert get(server, "items", item=[item, "Z"]) == many
    assert get(server, "around", item=item, n=3) == ranker.around(item, 3).document()
    assert get(server, "explain", item=item) == ranker.explain(item).document()


@pytest.mark.parametrize(
    ("path", "code", "cause"),
    [
        ("/v2", 404, "no route '/v2'"),
        ("/v1/events", 405, "takes POST"),
        ("/page/..%2F__init__.py", 404, "no route"),
        ("/page/nothing.js", 404, "no such file"),
        (f"{BOARD}/top?catgory=odd", 400, "no parameter 'catgory'; it has n, offset, category"),
        (f"{BOARD}/top?n=1&n=2", 400, "n is given twice"),
        (f"{BOARD}/top?n=1.5", 400, "n must be a whole number from 0 to 10000, not '1.5'"),
        (f"{BOARD}/top?interval=95", 400, "interval must be between 0 and 1"),
        (f"{BOARD}/top?cursor=start&offset=5", 400, "not both"),
        (f"{BOARD}/top?cursor=nonsense", 410, "cursor"),
        (f"{BOARD}/top?category=%FF", 400, "UTF-8"),
        (f"{BOARD}/around", 400, "item is missing"),
        (f"{BOARD}/around?item=A&category=odd", 404, "not in this category"),
        (f"{BOARD}/explain?item=Z", 404, "no live vote"),
        pytest.param(f"{BOARD}/items?" + "item=A&" * 10**4, 400, "POST a long", id="long"),
        (f"{BOARD}/changes?n=1001", 400, "n must be"),
    ],
)
def test_an_error_is_json_and_names_its_cause(filled, path, code, cause):
    status, reply = filled[0].request(path)
    assert (status, list(reply)) == (code, ["error"])
    assert cause in reply["error"]


def test_requests_sent_without_waiting_are_answered_in_order(filled):
    routes = "top?n=1", "search?q=A", "top?n=2", "nothing", "top?n=3"
    head = "GET /v1/boards/default/{} HTTP/1.1\r\nhost: localhost\r\n{}\r\n\r\n"
    requests = [head.format(route, "content-length: 2") + "{}" for route in routes]
    connection = connect(filled[0])
    connection.connect()
    connection.sock.sendall(
        "".join([*requests, head.format("top?n=4", "connection: close")]).encode()
    )
    replies = connection.sock.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    bodies = [json.loads(each.partition(b"\r\n\r\n")[2]) for each in replies]
    assert [len(each.get("rows", ())) for each in bodies] == [1, 0, 2, 0, 3, 4]


@pytest.mark.parametrize("before", [b"", b"transfer-encoding: chunked\r\n\r\n0\r\n"])
def test_endless_headers_or_trailers_are_cut_off(filled, before):
    connection = connect(filled[0])
    connection.connect()
    with pytest.raises(ConnectionError):
        connection.sock.sendall(b"POST / HTTP/1.1\r\n" + before + b"x: " + b"x" * (64 << 20))


@pytest.mark.parametrize("route", ["top", "changes"])
def test_head_leaves_the_connection_usable(filled, route):
    connection = connect(filled[0])
    for _ in range(2):
        connection.request("HEAD", f"{BOARD}/{route}")
        reply = connection.getresponse()
        assert (reply.status, reply.read()) == (200, b"")


def test_sigterm_while_history_loads_is_a_clean_stop(tmp_path):
    os.mkfifo(pipe := tmp_path / "history.csv")
    with running("serve", "--scale=1:5", "--backfill", pipe) as server, pipe.open("w"):
        server.stop()
    assert server.process.returncode == 0


def test_an_offset_is_live_and_a_cursor_is_not(server):
    server.post(vote("A", 5), vote("B", 4), vote("C", 3))
    first = get(server, "top", n=1, cursor="start")
    server.post(*[vote("C", 5)] * 50, *[vote("D", 1)] * 9)
    pages = [first]
    while "next" in pages[-1]:
        pages.append(get(server, "top", n=1, cursor=pages[-1]["next"]))
    assert [(page["rows"][0]["item"], page["version"]) for page in pages] == [
        (item, 3) for item in "ABC"
    ]
    assert get(server, "top", n=1, offset=1)["rows"][0]["item"] == "A"


def test_an_etag_holds_until_the_board_changes(server):
    connection = connect(server)

    def poll(tag):
        connection.request("GET", f"{BOARD}/top", headers={"If-None-Match": tag})
        reply = connection.getresponse()
        return reply.status, reply.getheader("ETag"), reply.read()

    server.post(vote("A", 5))
    code, tag, _ = poll('"other"')
    assert (code, poll(tag), poll(f'"x", W/{tag}')[0]) == (200, (304, tag, b""), 304)
    server.post(vote("B", 5))
    code, new_tag, body = poll(tag)
    assert (code, new_tag != tag, json.loads(body)["votes"]) == (200, True, 2)


def test_a_kept_reply_follows_a_held_prior_and_is_guarded():
    flags = "--hold-prior", "--refresh=1", "--read-token=r", "--write-token=w"
    with running("serve", "--scale=1:5", *flags) as server:

        def mean():
            return server.request(f"{BOARD}/top", Authorization="Bearer r")[1]["prior"]["mean"]

        for rating in 5, 1:
            body = json.dumps(vote("A", rating)).encode()
            server.request("/v1/events?wait=true", body, Authorization="Bearer w")
            assert mean() in (5, 3)
        assert eventually(lambda: mean() == 3)
        for path in f"{BOARD}/top", f"{BOARD}/changes", "/metrics", "/v1/boards":
            assert server.request(path)[0] == 401
        assert server.request("/v1/alive") == (200, {"alive": True})


def test_each_reply_comes_from_one_state(server):
    def write():
        for _ in range(60):
            server.post(vote("A", 5), vote("B", 1), wait=False)

    (writer := threading.Thread(target=write)).start()
    while writer.is_alive():
        for reply in get(server, "top"), get(server, "items", item=["A", "B"]):
            assert [row["votes"] for row in reply["rows"]] in ([], [reply["version"] // 2] * 2)
            assert reply["prior"]["weight"] == reply["version"] / 2


def test_changes_are_streamed_until_a_clean_stop(server):
    def following(stream):
        data = next(line for line in stream if line.startswith(b"data: "))
        return [tuple(change.values()) for change in json.loads(data[6:])["changes"]]

    server.post(vote("A", 4), vote("B", 3), vote("C", 2))
    with urlopen(f"{server.url}{BOARD}/changes?n=2", timeout=30) as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        assert following(stream) == [("A", None, 1), ("B", None, 2)]
        server.post(*[vote("C", 5)] * 20)
        assert following(stream) == [("C", None, 1), ("A", 1, 2), ("B", 2, None)]
        server.stop()
        assert stream.read().strip() == b""
    assert "Traceback" not in server.log()


def test_a_client_that_does_not_read_holds_up_nothing_and_is_sent_no_backlog(server):
    names = [f"{at:04}" * 250 for at in range(1000)]  # So each update is 2 MB.
    connection = connect(server)
    connection.connect()
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    connection.request("GET", f"{BOARD}/changes?n=1000")
    stream, turns = connection.getresponse(), 25
    for turn in range(turns):
        votes = (vote(name, 1 + (at + turn) % 5, user="u") for at, name in enumerate(names))
        assert server.post(*votes)[1]["visible"]
        threading.Event().wait(0.06)  # Longer than between two looks.
    versions = (json.loads(line[6:])["version"] for line in stream if line.startswith(b"data"))
    assert len(list(iter(versions.__next__, turns * 1000))) < 8


def test_metrics_and_the_trend(server):
    server.post(vote("A", 5), vote("B", 2))
    get(server, "top")
    server.request("/" + "x" * 20)
    text = urlopen(f"{server.url}/metrics").read().decode()
    values = {
        (sample.name.removeprefix("streamrank_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert values == values | {
        ("events_total",): 2,
        ("lag",): 0,
        ("ready",): 1,
        ("checkpoint_failing",): 0,
        ("prior_mean", "default"): 3.5,
        ("request_seconds_count", "200", "top"): 1,
        ("request_seconds_count", "404", "none"): 1,
    }
    samples = eventually(
        lambda: [each for each in get(server, "trend")["samples"] if each["mean"] == 3.5]
    )
    assert (samples[0]["weight"], samples[0]["lag"], samples[0]["rate"] > 0) == (1, 0, True)


def test_every_line_of_a_json_log_is_json(kafka):
    topic = kafka.topic()
    kafka.send(topic, [b'{"item": "A", "rating": 5}', b'{"item": "A", "rating": "\\n\\""}'])
    flags = "--scale=1:5", "--kafka", kafka.address, "--log-format=json"
    with running("serve", *flags, "--topic", topic) as server:
        server.settled(2)
        eventually(lambda: "caught up" in server.log())
        server.stop()
        lines = {each.get("event"): each for each in map(json.loads, server.log().splitlines())}
    assert lines["rejected"]["position"] == f"{topic} partition 0 offset 1"
    assert (lines["stopped"]["events"], lines["stopped"]["level"]) == (1, "INFO")
    assert {"serving", "caught up"} < lines.keys()
    with running("serve", *flags) as server:
        assert server.process.wait(30) == 1
        assert json.loads(server.log())["event"] == "failed"


def test_the_server_keeps_to_its_openapi_document(server, tmp_path):
    server.post(vote("A", 5, category="x"), vote("B", 3))
    command = Path(sys.executable).with_name("schemathesis")
    settings = "--config-file", Path(__file__).with_name("schemathesis.toml")
    done = subprocess.run(
        [command, *settings, "run", f"{server.url}/openapi.json"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert "Traceback" not in server.log(), server.log()[-3000:]
    assert done.returncode == 0, done.stdout
