"""The job's text, its quoting and its refusals. `test_flink_cluster.py` runs it."""

import json
import re
import shlex

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from streamrank.cli.main import commands
from streamrank.errors import SettingError
from streamrank.flink.quoting import json_path, literal
from streamrank_consumers.errors import SourceError

BASICS = "--kafka 127.0.0.1:1 --topic votes --totals-topic totals --scale 1:5"
LITERAL = re.compile(r"--.*|(?:U&)?'(?:[^']|'')*'")


def printed(*flags, basics=BASICS, **variables):
    arguments = ["flink", *basics.split(), *map(str, flags)]
    done = CliRunner().invoke(commands, arguments, env=variables, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done


def unquoted(sql):
    assert LITERAL.fullmatch(sql)
    text = sql[sql.index("'") + 1 : -1].replace("''", "'")
    if sql.startswith("U&"):
        text = re.sub(r"\\(.{4})", lambda unit: chr(int(unit[1], 16)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16")


@given(st.text() | st.text("'\\\"\n;-é😀[]*$"))
def test_quoted_text_reads_back(text):
    assert unquoted(literal(text)) == text
    assert re.fullmatch("[ -~]*", literal(text))
    [step] = re.fullmatch(r'lax \$\[0]\[("[\w\\-]*")]', unquoted(json_path([text]))).groups()
    assert json.loads(step) == text


def test_names_and_values_change_only_literals():
    def skeleton(text):
        flags = "--item", text, "--where", f"a{text}={text}", "--retract-op", text
        login = "--kafka-sasl", "plain", "--kafka-username", text, "--kafka-ca", text
        return LITERAL.sub("", printed(*flags, *login).stdout)

    assert skeleton("x'); DROP TABLE `t`; --\n*/ \\' ${name} é") == skeleton("plain")


def test_the_job_reads_everything_committed_and_writes_exactly_once():
    sql = printed("--topic", "a", "--group", "lag").stdout
    for option in (
        "'topic' = 'a;votes'",
        "WHEN 'a' THEN '0' WHEN 'votes' THEN '1'",
        "'properties.group.id' = 'lag'",
        "'properties.isolation.level' = 'read_committed'",
        "'scan.startup.mode' = 'earliest-offset'",
        "'sink.delivery-guarantee' = 'exactly-once'",
        "SET 'execution.checkpointing.interval'",
    ):
        assert option in sql
    assert re.findall(r"ORDER BY (.*?)\)", sql) == ["place DESC"]


def test_it_prints_the_replicas_command():
    done = printed("--method", "wilson", "--positive-above", 3.5, "--scale", "0.1234567:5")
    assert shlex.split(done.stderr.splitlines()[-1]) == shlex.split(
        "streamrank serve --kafka 127.0.0.1:1 --topic totals --scale 0.1234567:5 --count count"
        " --sum sum --squares squares --positive positive --positive-above 3.5"
    )
    assert "steps > 35000" in done.stdout
    assert "cleanup.policy=compact" in done.stderr


def test_the_replicas_settings_leave_the_job_as_it_is(tmp_path):
    (config := tmp_path / "a.toml").write_text(
        'kafka = "127.0.0.1:1"\ntopic = "votes"\nscale = "1:5"\nport = 1\ncatalogue = "c.csv"\n'
        'category = "none"\nprior_weight = 5\n[boards.cautious]\nmethod = "quantile"'
    )
    assert printed("--config", config, basics="--totals-topic totals").stdout == printed().stdout


@pytest.mark.parametrize(
    "flags",
    [
        *("--preset debezium", "--key-pattern {user}:{item}", "--category genre", "--count n"),
        *("--item @key", "--user @headers.user", "--where @key=1", "--rating 2", "--seed s.csv"),
        *("--window 7d", "--half-life 7d", "--level-values 1,2", "--keep-anonymous"),
        *("--moderation-topic m", "--moderation-token t", "--write-topic w", "--backfill b.csv"),
        *("--kafka-sasl oauthbearer", "--kafka-key k.pem", "--registry http://127.0.0.1:1"),
    ],
)
def test_what_it_cannot_honour_is_refused_by_name(flags):
    name = flags.split()[0][2:].replace("-", "_")
    with pytest.raises(SettingError, match=f"cannot honour {name}"):
        printed(*flags.split())


@pytest.mark.parametrize(
    ("boards", "cause"),
    [
        ('[boards.weekly]\nwindow = "7d"', r"window \(board weekly\)"),
        ('method = "wilson"\n[boards.b]\npositive_above = 4', "positive_above"),
    ],
)
def test_every_board_is_checked(tmp_path, boards, cause):
    (config := tmp_path / "a.toml").write_text(boards)
    with pytest.raises(SettingError, match=cause):
        printed("--config", config)


@pytest.mark.parametrize(
    ("basics", "cause"),
    [
        (BASICS.removesuffix("--scale 1:5"), "--scale"),
        ("--totals-topic totals --scale 1:5", "--kafka"),
        (f"{BASICS} --topic totals", "of its own"),
        (f"{BASICS} --topic a;b", "letters, digits"),
        (f"{BASICS} --kafka user:secret@broker:1", "takes HOST:PORT"),
        (f"{BASICS} --kafka broker:1 --kafka-sasl plain --kafka-username u", "clear text"),
        (f"{BASICS} --kafka-password secret", "need --kafka-sasl"),
        (f"{BASICS} --kafka-key-password secret", "need --kafka-cert"),
    ],
)
def test_mistakes(basics, cause):
    with pytest.raises((SettingError, SourceError), match=cause):
        printed(basics=basics)


def test_secrets_are_left_to_the_cluster():
    login = "--kafka-sasl", "scram-sha-512", "--kafka-username", 'a"b', "--kafka-cert", "/c.pem"
    secrets = {f"STREAMRANK_KAFKA_{name}": "hunter2" for name in ("PASSWORD", "KEY_PASSWORD")}
    done = printed(*login, "--read-token", "hunter2", **secrets)
    assert "hunter2" not in done.output
    assert all(f"${{env:{name}}}" in done.stdout and name in done.stderr for name in secrets)
    assert done.stdout.count("'properties.security.protocol' = 'SASL_SSL'") == 2
    assert r'ScramLoginModule required username="a\042b"' in done.stdout
