"""Timed boards on a server: over HTTP, in the terminal and on the live page."""

import json
import re
import time
from http.client import HTTPConnection
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from streamrank.cli.watch import Watch
from tests.support.browser import chromium, visiting
from tests.support.programs import eventually, running
from tests.test_record import call

CONFIG = """
scale = "1:5"
time_zone = "Asia/Tokyo"
boards.hour.window = "1h"
boards.fading.half_life = "30d"
"""
FOOTER = r"window 1h: [\d: -]{19} to [\d: -]{19} Asia/Tokyo"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    (config := tmp_path_factory.mktemp("timed") / "config.toml").write_text(CONFIG)
    with running("serve", "--config", config) as server:
        old = {"item": "kettle", "rating": 1, "time": time.time() - 30 * 86_400}
        assert server.post(old, {"item": "kettle", "rating": 4, "time": time.time()})[0] == 200
        yield server


@pytest.mark.parametrize(
    "route", ["top", "items/kettle", "items?item=kettle", "explain?item=kettle"]
)
def test_replies_name_the_time_and_are_described(server, route):
    boards = "default", "hour", "fading"
    plain, hour, fading = (server.request(f"/v1/boards/{name}/{route}")[1] for name in boards)
    assert hour.keys() - plain.keys() == {"as_of", "since"}
    assert fading["as_of"] >= hour["as_of"] > hour["since"]
    assert fading.get("rows", [fading])[0]["weight"] == pytest.approx(1.5, abs=1e-3)
    path = "/v1/boards/{board}/" + route.partition("?")[0].replace("kettle", "{item}")
    reply = server.request("/openapi.json")[1]["paths"][path]["get"]["responses"]["200"]
    assert {*hour, *fading} <= reply["content"]["application/json"]["schema"]["properties"].keys()


def test_an_etag_outlasts_a_tick_and_a_stream_reports_an_expiry(server):
    def get(**headers):
        connection = HTTPConnection(server.url.removeprefix("http://"))
        connection.request("GET", "/v1/boards/hour/top", headers=headers)
        with connection.getresponse() as reply:
            reply.read()
            connection.close()
            return reply.status, reply.getheader("ETag")

    tag, then = get()[1], server.request("/v1/boards/hour/top")[1]["as_of"]
    eventually(lambda: server.request("/v1/boards/hour/top")[1]["as_of"] > then)
    assert tag.startswith('W/"')
    assert get(**{"If-None-Match": tag}) == (304, tag)

    with urlopen(f"{server.url}/v1/boards/hour/changes", timeout=30) as stream:
        updates = (json.loads(line[5:]) for line in stream if line.startswith(b"data:"))
        next(updates)
        server.post({"item": "whisk", "rating": 1, "time": time.time() - 3596})
        came, went = next(updates), next(updates)
    assert went["changes"] == [{"item": "whisk", "before": 2, "after": None}]
    assert went["version"] == came["version"]


def test_the_terminal_names_the_time(server):
    assert re.search(FOOTER, call("top", "--url", server.url, "--board", "hour"))
    told = call("explain", "kettle", "--url", server.url, "--board", "fading")
    assert "its 2 votes, faded to 1.50" in told
    assert "half-life 30d: as of" in told
    page, settings = server.request("/v1/boards/hour/top")[1], {"window": "1h"}
    assert re.search(
        FOOTER, Watch().text(page, server.status(), settings | {"time_zone": "Asia/Tokyo"})
    )


def test_the_page_shows_a_ticking_clock_and_faded_weights(server):
    with chromium() as browser, visiting(browser, f"{server.url}/#board=hour") as page:
        period = page.locator("#period")
        expect(period).to_have_text(re.compile("The last 1h · .* to .* Asia/Tokyo"))
        expect(period).not_to_have_text(period.inner_text())
        page.goto(f"{server.url}/#board=fading&item=kettle")
        expect(period).to_contain_text("Half-life 30d · as of")
        expect(page.locator(".own")).to_contain_text("2 votes, faded to a weight of 1.50")
