"""Topics of totals, against a recount of the votes that they add up."""

import asyncio
import json
from base64 import b64encode
from contextlib import AsyncExitStack

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamrank import EventError, Ranker, SettingError, StateError, consume
from streamrank.service.audit import audit
from streamrank.service.state import last_saved
from streamrank.testing import CRASH, Message, Moderation, replay
from streamrank_consumers.kafka import Connection
from tests.support.programs import ROOT, board
from tests.support.recount import Event, assert_same, recount
from tests.support.topics import read_all

SUMS = {"scale": "1:5", "count": "count", "sum": "sum"}
FULL = SUMS | {"squares": "squares", "positive": "positive"}
PRODUCTS = ROOT / "config/products.toml"
METHODS = [
    {},
    {"interval": 0.9},
    {"prior_weight": "fitted"},
    {"method": "quantile", "quantile": 0.1},
    {"method": "dirichlet"},
    {"method": "wilson", "interval": 0.9},
    {"method": "steamdb"},
]


def totals(item, ratings, middle=3, **more):
    squares, positive = sum(r * r for r in ratings), sum(r > middle for r in ratings)
    figures = {"count": len(ratings), "sum": sum(ratings), "squares": squares, "positive": positive}
    return {"item": item, **figures, **more}


def votes_of(ratings, categories=None):
    named = {item: (name,) for item, name in (categories or {}).items() if name}
    return [Event(item, r, category=named.get(item)) for item in ratings for r in ratings[item]]


def counts(result):
    return {row.item: row.votes for row in result.top(100)}


def interleaved(records, rng):
    """Return (partition, ...) records in another order that a consumer may read them in."""
    queues = {p: [each for each in records if each[0] == p] for p, *_ in records}
    return [queues[p].pop(0) for p, *_ in rng.sample(records, len(records))]


def with_crash(script, rng):
    script.insert(rng.randint(0, len(script)), CRASH)
    return script


RATINGS = st.lists(st.sampled_from([1, 2.5, 3, 4.25, 5]), max_size=5)
PLACES = st.integers(0, 2), st.integers(1, 4)


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            *PLACES,
            st.sampled_from("ABCD"),
            RATINGS | st.sampled_from([None, "bad"]),
            st.sampled_from([None, "x", "y"]),
        ),
        max_size=30,
    ),
    st.sampled_from(METHODS),
    st.randoms(use_true_random=False),
)
def test_any_order_of_partitions_gives_the_recount(records, method, rng):
    last = {(item, p): (time, p, r, c) for p, time, item, r, c in records if r != "bad"}
    standing = {item: last[item, p] for item, p in sorted(last, key=lambda at: last[at][:2])}
    ratings = {item: each[2] or [] for item, each in standing.items()}
    votes = votes_of(ratings, {item: each[3] for item, each in standing.items()})

    def sent(partition, time, item, ratings, category):
        value = totals(item, [9] if ratings == "bad" else ratings or [], category=category)
        key = rng.choice([item, json.dumps(item), {"item": item}])
        return Message(None if ratings is None else value, key, {}, partition, 1_700_000_000 + time)

    script = with_crash([sent(*each) for each in interleaved(records, rng)], rng)
    result = replay(script, skip_bad=True, **FULL, **method)
    assert len(result.rejected) == sum(each[3] == "bad" for each in records)
    for category in None, "x":
        expected = recount(votes, (1, 5), category=category, **method)
        assert_same(result.board.page(9, 0, category).document(), expected)


def change(op, key, row=None, before=None, **place):
    value = {"op": op, "before": before, "after": row, "source": {"ts_ms": 1_700_000_000_000}}
    return Message(value, key and {"id": key}, **place)


def product(key, sku, ratings, status="listed"):
    cents = b64encode(round(sum(ratings) * 100).to_bytes(2)).decode()
    figures = {"review_count": len(ratings), "stars_sum": cents}
    return {"id": key, "sku": sku, "status": status, **figures}


@pytest.mark.usefixtures("kernels")
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(
            *PLACES,
            st.integers(1, 4),
            st.sampled_from("ABC"),
            RATINGS,
            st.sampled_from(["listed", "listed", "listed", "draft", "delete", "tombstone"]),
        ),
        max_size=30,
    ),
    st.randoms(use_true_random=False),
)
def test_a_table_of_products_is_followed_by_its_primary_key(records, rng):
    last = {(each[2], each[0]): (each[1], each[0], at) for at, each in enumerate(records)}
    rows = {key: last[key, p][1:] for key, p in sorted(last, key=last.get)}
    live = [records[at] for _, at in sorted(rows.values())]
    ratings = {sku: each for *_, sku, each, status in live if each and status == "listed"}

    def sent(partition, time, key, sku, ratings, status):
        place = {"partition": partition, "timestamp": 1_700_000_000 + time}
        if status == "tombstone":
            return Message(None, {"id": key}, **place)
        if status == "delete":
            return change("d", key, before={"id": key, "sku": "A"}, **place)
        return change("u", key, product(key, sku, ratings, status), **place)

    script = [change("r", 9, product(9, "Z", [3]), partition=5)]
    script += with_crash([sent(*each) for each in interleaved(records, rng)], rng)
    result = replay(script, PRODUCTS, decimal_scale=2)
    assert_same(result.board.page(9).document(), recount(votes_of(ratings | {"Z": [3]}), (1, 5)))


def test_decimals_take_their_scale_from_a_schema_and_are_never_guessed():
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    schema = {"fields": [{"field": "after", "fields": [{"field": "stars_sum", **decimal}]}]}
    bare = change("c", 1, product(1, "A", [4.25, 5]))
    key = {"schema": {}, "payload": {"id": 1}}
    wrapped = Message({"schema": schema, "payload": bare.value}, key)
    assert replay([wrapped], PRODUCTS).top()[0].mean == 4.625
    assert not replay([wrapped, Message(None, key)], PRODUCTS).top()
    with pytest.raises(EventError, match=r"sum .* pass --decimal-scale"):
        replay([bare], PRODUCTS)


def test_a_table_with_no_keys_is_followed_by_its_old_rows():
    a, b, c = (product(0, sku, [4]) for sku in "ABC")
    nulls = c | {"review_count": None, "stars_sum": None}
    script = [change("c", None, a), change("u", None, b, a), change("c", None, c)]
    script += [change("u", None, nulls, c), change("d", None, before=b)]
    result = replay(script, PRODUCTS, decimal_scale=2)
    assert [list(counts(result.at(offset=at))) for at in range(5)] == [
        ["A"], ["B"], ["B", "C"], ["B"], [],
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("columns", "row"),
    [
        ({"scale": "1:5", "count": "n", "mean": "m"}, {"n": 4, "m": 3.25}),
        ({"scale": "1:5", "levels": "a,b,c,d,e"}, {"a": 1, "b": 0, "c": 0, "d": 3, "e": 0}),
        ({"scale": "binary", "positive": "up", "negative": "down"}, {"up": 3, "down": 1}),
        ({"scale": "binary", "count": "s.n", "positive": "s.k"}, {"s": {"n": 4, "k": 3}}),
        (FULL | {"scale": "binary"}, totals("A", [1, 1, 1, 0], middle=0.5)),
    ],
)
def test_every_shape_of_a_table_suits_a_topic(columns, row):
    [top] = replay([row | {"item": "A"}] * 2, **columns).top()
    assert (top.votes, top.mean) == (4, 0.75 if columns["scale"] == "binary" else 3.25)


@pytest.mark.parametrize("records", [1, 20_000])
def test_json_numbers_have_no_thousands(records):
    text = b'{"item": "%d", "count": 2.000, "sum": 1E+1, "squares": 50.000, "positive": 2}'
    result = replay([text % (at % 7) for at in range(records)], **FULL)
    assert {(row.votes, row.mean) for row in result.top()} == {(2, 5)}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"item": "A", "rating": 5}, "none of the fields"),
        (totals("A", [5]) | {"squares": 24}, "squares does not fit"),
        (totals("A", [5]) | {"squares": None}, "squares is missing"),
        (totals("A", [5]) | {"positive": 2}, "positive is above count"),
        (totals("A", [5]) | {"count": -1}, "not a whole number"),
        (totals(None, [5]), "the item is missing"),
        (Message(None), "no key that names an item"),
        (Message(None, {"shelf": "A"}), "no key that names an item"),
        (Moderation({"op": "remove_item", "item": "A"}), "remove_item needs single votes"),
        (Moderation({"op": "erase_user", "user": "A"}), "erase_user needs single votes"),
    ],
)
def test_a_bad_record_leaves_the_item_as_it_was(record, cause):
    result = replay([totals("A", [4, 4]), record], skip_bad=True, **FULL)
    assert counts(result) == counts(result.at(offset=1)) == {"A": 2}
    assert cause in result.rejected[0].reason


def test_the_state_grows_with_items_and_not_with_records():
    def size(part):
        return sum(map(size, part.values())) if isinstance(part, dict) else getattr(part, "size", 0)

    def state_after(records):
        script = [totals(at % 10, [4] * (at % 3)) for at in range(records)]
        return replay(script, **FULL).board._intake.store.state()

    assert size(state_after(10)) == size(state_after(1000))


def test_hiding_and_conditions():
    script = [totals(item, [4], shop="eu") for item in "ABC"]
    script += [totals("A", [1, 1], shop="us"), Message(None, {"item": "A", "shop": "us"})]
    script += [
        Message(None, {"item": "B", "shop": "eu"}),
        Moderation({"op": "hide_item", "item": "C"}),
    ]
    result = replay([*script, totals("C", [5, 5], shop="eu")], where="shop=eu", **SUMS)
    assert (counts(result), result.ignored, result.board.page().votes) == ({"A": 1}, 2, 3)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"method": "wilson"}, "wilson needs .* --positive"),
        ({"boards": {"b": {"quantile": 0.1}}}, "board b: .*--squares"),
        ({"squares": "q", "method": "dirichlet", "level_values": [1, 2, 9]}, "at each level"),
        ({"window": "7d"}, "--window needs single votes"),
        ({"half_life": "7d"}, "--half-life needs single votes"),
        ({"write_topic": "w"}, "--write-topic needs single votes"),
        ({"backfill": "old.csv"}, "--backfill needs single votes"),
        ({"user": "u"}, "--user needs single votes"),
        ({"mean": "m"}, "totals are count with one of"),
        ({"sum": None, "positive": "k"}, "need the scale binary"),
        ({"kafka": None, "topic": ()}, "only votes can be posted"),
    ],
)
async def test_what_cannot_work_is_refused_at_the_start(more, cause, tmp_path):
    log = {"kafka": "127.0.0.1:1", "topic": "totals", "state": tmp_path}
    with pytest.raises(SettingError, match=cause):
        await consume(**log | SUMS | more).__aenter__()


def test_an_empty_board_already_refuses_what_its_totals_will_lack():
    with pytest.raises(SettingError, match="an interval needs"):
        replay([], **SUMS).board.page(interval=0.9)


@pytest.mark.parametrize(
    ("record", "columns", "cause"),
    [
        (totals("A", [4]), {"scale": "1:5"}, "for totals use --count with --sum"),
        ({"sku": "A", "rating": 4.5, "reviews": 8}, {"scale": "1:5"}, "--count reviews --mean"),
        ({"item": "A", "rating": 4}, SUMS, "for single votes leave out --count, --sum"),
    ],
)
def test_the_wrong_kind_of_topic_names_the_flags(record, columns, cause):
    with pytest.raises(SettingError, match=cause):
        replay([record], **columns)


@pytest.mark.parametrize("method", METHODS)
def test_squares_and_positive_serve_a_seed(method):
    ratings = {"A": [5, 5, 4.25], "B": [1, 2.5, 1, 3], "C": [5]}
    rows = [totals(*each) for each in ratings.items()]
    ranker = Ranker((1, 5), **method)
    ranker.seed(list(ratings), **{name: [row[name] for row in rows] for name in list(FULL)[1:]})
    assert_same(ranker.page().document(), recount(votes_of(ratings), (1, 5), **method))
    assert ranker.explain("A").low is not None


def test_squares_and_positive_serve_a_table(tmp_path):
    (path := tmp_path / "totals.csv").write_text("item,n,s,q,k\nA,3,12.5,53.25,2\nB,2,4,10,0\n")
    flags = "--count=n", "--sum=s", "--squares=q", "--positive=k", "--method=dirichlet"
    votes = votes_of({"A": [5, 4, 3.5], "B": [1, 3]})
    assert_same(board("replay", path, *flags), recount(votes, (1, 5), "dirichlet"))


async def test_replicas_agree_across_compaction_and_a_restart(real_kafka, tmp_path):
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic, ratings = real_kafka.topic(partitions=2, config=eager), {}
    log = {"kafka": real_kafka.address, "topic": topic}
    producer = real_kafka.producer()
    producer.list_topics(topic, 10)

    def send(**changed):
        ratings.update(changed)
        for item, each in changed.items():
            value = json.dumps(totals(item, each)) if each else None
            producer.produce(topic, value, json.dumps({"item": item}), partition=ord(item) % 2)
        assert producer.flush(30) == 0

    async def check(*names):
        async with AsyncExitStack() as stack:
            starts = (consume(state=tmp_path / name, interval=0.9, **log, **FULL) for name in names)
            replicas = [await stack.enter_async_context(each) for each in starts]
            expected = recount(votes_of(ratings), (1, 5), interval=0.9)
            for live in replicas:
                assert_same(live.board.page().document(), expected)
            return [live.board.version for live in replicas]

    send(A=[1], B=[2, 3], C=[5, 4], D=[3])
    await check("early")
    send(A=[1, 5, 5], B=[], D=[4.25, 1])
    async with asyncio.timeout(45):
        while json.dumps(totals("A", [1])).encode() in (await read_all(real_kafka, topic)).values:
            send(E=[2])
    early, late = await check("early", "late")
    assert early > late
    assert (await audit(last_saved(tmp_path / "early"), Connection(real_kafka.address)))["equal"]
    with pytest.raises(StateError, match=r"with totals \(--count.* has single votes"):
        await consume(state=tmp_path / "early", scale="1:5", **log).__aenter__()


async def test_a_state_of_votes_cannot_go_on_from_totals(kafka, tmp_path):
    log = {"kafka": kafka.address, "topic": kafka.topic(), "state": tmp_path}
    kafka.send(log["topic"], [b'{"item": "A", "rating": 5}'])
    async with consume(scale="1:5", **log) as live:
        assert live.board.version == 1
    with pytest.raises(StateError, match=r"with single votes .* has totals"):
        await consume(**log, **SUMS).__aenter__()


async def test_a_live_board_of_totals_takes_only_hiding(kafka, tmp_path):
    log = {"kafka": kafka.address, "topic": kafka.topic(), "moderation_topic": kafka.topic()}
    kafka.send(log["topic"], [json.dumps(totals(item, [4])) for item in "AB"])
    async with consume(state=tmp_path, **log, **SUMS) as live:
        with pytest.raises(EventError, match="remove_item needs single votes"):
            await live.moderate({"op": "remove_item", "item": "A"})
        with pytest.raises(SettingError, match="unless it reads totals"):
            await live.post({"item": "A", "rating": 1})
        await live.moderate({"op": "hide_item", "item": "B"})
        assert counts(live.board) == {"A": 1}
