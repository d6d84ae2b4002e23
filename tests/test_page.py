"""The live page, in a browser and against a real server."""

import json
import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, chromium, visiting
from tests.support.programs import running
from tests.support.recount import Event, recount

HTML_ID = "<img src=x onerror=alert(1)>&amp;#/../?a=b"
HTML_NAME = "<script>alert(2)</script><b>Bold</b>"
HTML_CATEGORY = "</option><i>odd</i>"
LONG, RIGHT_TO_LEFT = "W" * 1000, "\u202e" + "قهوة " * 60 + "!"
RATINGS = {
    "kettle": [5, 5, 5, 5, 4],
    HTML_ID: [5, 5, 4],
    "named": [4, 4, 5],
    "whisk": [4, 3],
    LONG: [3, 3],
    RIGHT_TO_LEFT: [2, 3],
    "..": [1, 2],
}
CATEGORIES = {HTML_ID: [HTML_CATEGORY], "named": [HTML_CATEGORY, "X" * 1000]}
VOTES = [Event(item, rating) for item, ratings in RATINGS.items() for rating in ratings]
ORDER = [HTML_NAME if item == "named" else item for item in RATINGS]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its board never changes."""
    folder = tmp_path_factory.mktemp("page")
    (folder / "items.csv").write_text(f"item,name\nnamed,{HTML_NAME}\n")
    (config := folder / "config.toml").write_text(
        'scale = "1:5"\ncatalogue = "items.csv"\n'
        '[boards.careful]\nmethod = "wilson"\ninterval = 0.8\nmin_votes = 3\n'
    )
    with running("serve", "--config", config) as server:
        events = [
            {"item": vote.item, "rating": vote.rating, "category": CATEGORIES.get(vote.item)}
            for vote in VOTES
        ]
        assert server.post(*events)[0] == 200
        yield server


def names(page):
    return page.locator("tbody [data-text=name]")


def at(server, **choice):
    return f"{server.url}/#{urlencode(choice)}"


def replying(**changes):
    """Make a route that alters the server's reply."""
    return lambda route: route.fulfill(json=route.fetch().json() | changes)


def test_the_board_equals_a_recount_and_has_bars_and_charts(browser, server):
    with visiting(browser, at(server)) as page:
        rows = recount(VOTES, (1, 5))["rows"]
        expect(page.locator("td.score")).to_have_text([f"{row['score']:.3f}" for row in rows])
        expect(page.locator("#state")).to_have_text("Live")
        served = server.request("/v1/boards/default/top?interval=0.95")[1]
        best, bar = served["rows"][0], page.locator(".bar").first
        expect(bar).to_be_visible()
        expect(bar).to_have_attribute("title", f"{best['low']:.3f} to {best['high']:.3f}")
        prior = served["prior"]
        figures = ["0", f"{prior['mean']:.4f}", f"{prior['weight']:.2f}"]
        expect(page.locator(".figure")).to_have_text([re.compile(r"\d"), *figures])
        for line in page.locator(".plot .line").all():
            expect(line).to_have_attribute("d", re.compile(r"^M[\d.,]+(L[\d.,]+)+$"))


def test_html_in_ids_names_and_categories_stays_text(browser, server):
    with visiting(browser, at(server)) as page:
        expect(names(page)).to_have_text(ORDER)
        page.get_by_label("Category").select_option(label=HTML_CATEGORY)
        expect(names(page)).to_have_text([HTML_ID, HTML_NAME])
        page.get_by_role("searchbox").fill("<script>")
        page.get_by_label("Matches").get_by_text(HTML_NAME).click()
        expect(page.locator("#item h2")).to_have_text(HTML_NAME)
        page.locator("#rival").get_by_text(HTML_ID).click()
        expect(page.locator("#item h2")).to_have_text(HTML_ID)
        page.reload()
        expect(page.locator("#item dd")).to_have_text(["1", re.compile(r"\d"), "100.0"])
        expect(page.get_by_label("Category")).to_have_value(HTML_CATEGORY)
        expect(page.locator("main :is(img, script, b, i)")).to_have_count(0)


def test_everything_works_by_keyboard(browser, server):
    with visiting(browser, at(server)) as page:

        def press(*keys):
            for key in keys:
                page.keyboard.press(key)

        expect(names(page)).to_have_text(ORDER)
        press("Tab", "Tab", "Tab", "Tab", "Tab", "ArrowRight")
        expect(names(page)).to_have_text(ORDER[::-1])
        press("Tab", "Enter")
        expect(page.locator("#item")).to_be_focused()
        expect(page.locator("#item h2")).to_have_text("..")
        press("Escape")
        expect(page.locator("#item")).to_be_hidden()
        expect(page.locator("tbody a").first).to_be_focused()
        press("Shift+Tab", "ArrowLeft", "Shift+Tab", "Shift+Tab", "Shift+Tab", "ArrowDown")
        expect(names(page)).to_have_text(ORDER[:3])
        expect(page.locator("th.range")).to_contain_text("80% interval")
        press("Shift+Tab", "/", "w", "h", "i")
        expect(page.get_by_label("Matches")).to_contain_text("whisk")
        press("ArrowDown", "Enter")
        expect(page.locator("#item")).to_contain_text("not on the board: not enough votes")
        expect(page.locator("#item")).to_contain_text("A margin for doubt takes off")
        assert page.url == at(server, board="careful", item="whisk")


def test_an_explanation_gives_the_servers_numbers(browser, server):
    told = server.request("/v1/boards/default/explain?item=whisk")[1]
    with visiting(browser, at(server, item="whisk")) as page:
        for words in (
            f"{told['own_share']:.1%} of its score comes from its 2 votes, with a mean of 3.500",
            f"prior of {told['target']:.3f}, which is worth {told['prior']['weight']:.2f} votes",
            f"Its 95% interval is {told['low']:.3f} to {told['high']:.3f}",
            f"{told['votes_to_next']} more top votes would catch up with {HTML_NAME}",
        ):
            expect(page.locator("#item")).to_contain_text(words)
        expect(page.locator("#item ol [data-text=name]")).to_have_text(ORDER[1:6])


@pytest.mark.parametrize("item", [LONG, RIGHT_TO_LEFT], ids=["long", "right to left"])
def test_nothing_overflows_a_phone(browser, server, item):
    many = {"**/categories": replying(categories=[f"{n} {'X' * 200}" for n in range(3000)])}
    with visiting(browser, at(server, item=item), routes=many, viewport=PHONE) as page:
        expect(page.locator("#item h2")).to_have_text(item)
        expect(page.locator("[name=category] option")).to_have_count(3001)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert (
            len({row.bounding_box()["height"] // 8 for row in page.locator("tbody tr").all()}) == 1
        )
        expect(page.locator(".bar").first).to_be_visible()


def test_it_follows_the_systems_light_or_dark(browser, server):
    parts = "color", "backgroundColor"

    def ink_and_paper():
        style = [page.evaluate(f"getComputedStyle(document.body).{part}") for part in parts]
        return [sum(map(int, re.findall(r"\d+", colour)[:3])) / 3 for colour in style]

    with visiting(browser, at(server), color_scheme="dark") as page:
        ink, paper = ink_and_paper()
        assert paper < 50 < 200 < ink
        page.emulate_media(color_scheme="light")
        ink, paper = ink_and_paper()
        assert ink < 50 < 200 < paper


def test_an_empty_board_fills_and_moves_and_leaves_focus_and_selection_alone(browser):
    with running("serve", "--scale", "1:5") as server, visiting(browser, at(server)) as page:
        expect(page.locator("#first-vote")).to_contain_text(f"curl {server.url}/v1/events")
        suggested = json.loads(page.locator("pre").inner_text().split("'")[1])
        server.post(suggested, {"item": "whisk", "rating": 3}, {"item": "pan", "rating": 1})
        expect(page.locator("td.move")).to_have_text(["new"] * 3)
        expect(page.locator("#first-vote")).to_be_hidden()

        page.reload()
        (pan := page.get_by_role("link", name="pan")).focus()
        pan.locator("bdi").first.select_text()
        server.post(*[{"item": "pan", "rating": 5}] * 40, suggested | {"rating": 4})
        expect(names(page)).to_have_text(["pan", "kettle", "whisk"])
        expect(page.locator("td.move")).to_have_text(["▲2", "▼1", "▼1"])
        expect(pan).to_be_focused()
        assert page.evaluate("getSelection().toString()") == "pan"


def test_it_asks_for_the_read_token_and_keeps_it_out_of_urls(browser):
    with (
        running("serve", "--scale", "1:5", "--read-token", "sesame") as server,
        visiting(browser, at(server), failures=["401"]) as page,
    ):
        urls = []
        page.on("request", lambda request: urls.append(request.url))
        for token, outcome in ("wrong", "does not accept that token"), ("sesame", "No votes yet"):
            expect(page.get_by_label("Read token")).to_be_focused()
            page.keyboard.type(token + "\n")
            expect(page.get_by_text(outcome)).to_be_visible()
        page.reload()
        expect(page.locator("#state")).to_have_text("Live")
        assert "sesame" not in "".join([page.url, *urls])
        assert page.evaluate("localStorage.length") == 0


def test_it_says_when_the_server_is_out_of_reach_and_recovers(browser, server):
    with visiting(browser, at(server), failures=["ERR_INTERNET_DISCONNECTED"]) as page:
        expect(page.locator("#state")).to_have_text("Live")
        page.context.set_offline(True)
        expect(page.locator("#state")).to_have_text("Out of reach")
        expect(names(page)).to_have_text(ORDER)
        page.context.set_offline(False)
        expect(page.locator("#state")).to_have_text("Live")
        expect(page.locator("#notices")).to_be_hidden()


@pytest.mark.parametrize(
    ("stale", "word", "detail"),
    [("catching up", "Catching up", "1,234 records"), ("<b>no broker</b>", "Stale", "<b>no")],
)
def test_it_shows_all_that_is_amiss(browser, server, stale, word, detail):
    status = replying(
        stale=stale,
        lag=1234,
        rejected=77,
        problem="100 rejects in a row",
        write_error="the disk is full",
        checkpoint={"events": 1, "age": 600, "error": "the folder is gone"},
        gaps=["offsets 5 to 9"],
        history_from="2024-06-15T12:00:00Z",
    )
    with visiting(browser, at(server), routes={"**/v1/status": status}) as page:
        expect(page.locator("#state")).to_have_text(word)
        told = [detail, "100 rejects", "disk is full", "folder is gone", "5 to 9", "2024", "77"]
        expect(page.locator("#notices p")).to_contain_text(told)


def test_it_does_without_bars_if_totals_hold_no_spread(browser, tmp_path):
    (seed := tmp_path / "totals.csv").write_text("item,n,stars\nkettle,10,4.5\nwhisk,4,3\n")
    totals = "--seed", seed, "--count", "n", "--mean", "stars", "--cut-off", "none"
    with (
        running("serve", "--scale", "1:5", *totals) as server,
        visiting(browser, at(server, item="whisk"), failures=["400"]) as page,
    ):
        expect(names(page)).to_have_text(["kettle", "whisk"])
        expect(page.locator(".bar").first).to_be_hidden()
        expect(page.locator("#item")).to_contain_text("It has no interval")


def test_a_link_to_what_is_not_there_says_so(browser, server):
    with visiting(browser, at(server, board="gone", item="nobody"), failures=["404"]) as page:
        expect(page.locator("#notices")).to_contain_text("no board of that name")
        page.locator("[name=board]").select_option("default")
        expect(page.locator("#item")).to_contain_text("It has no live vote")
        expect(names(page)).to_have_text(ORDER)


def test_it_works_under_a_path_prefix(browser, server):
    proxy = {
        "**/ranks/**": lambda route: route.continue_(url=route.request.url.replace("/ranks", ""))
    }
    with visiting(browser, f"{server.url}/ranks/", routes=proxy) as page:
        expect(names(page)).to_have_text(ORDER)


def test_a_hidden_tab_asks_nothing(browser, server):
    def hide(hidden):
        page.evaluate(
            """hidden => {
                Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    with visiting(browser, at(server)) as page:
        page.clock.install()
        page.reload()
        expect(names(page)).to_have_text(ORDER)
        hide(True)
        page.evaluate("asked = 0; fetch = () => new Promise(() => asked++); null")
        page.clock.run_for(60_000)
        assert page.evaluate("asked") == 0
        hide(False)
        assert page.evaluate("asked") == 1
