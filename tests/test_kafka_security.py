"""TLS and SASL, against one broker with a listener for each."""

import json
import logging
import threading
import time
import traceback
from base64 import b64encode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import click
import pytest
import trustme
from click.testing import CliRunner
from cryptography.hazmat.primitives import serialization as pem

from streamrank.cli.kafka import connection, security_options
from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka import Connection, write_topic
from tests.support.broker import real_broker
from tests.support.topics import read_all, reading

PASSWORD, WRONG = "right-s3cret", "wrong-s3cret"
USER = {"username": "ann", "password": PASSWORD}

_LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "BRIEF": "SASL_PLAINTEXT"}
_MODULE = "sasl.jaas.config=org.apache.kafka.common.security"
_BEARER = f"{_MODULE}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=b;"
_SETTINGS = f"""
ssl.keystore.type=PEM
ssl.keystore.location={{folder}}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={{folder}}/ca.pem
listener.name.mutual.ssl.client.auth=required
listener.name.login.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.login.plain.{_MODULE}.plain.PlainLoginModule required user_ann="{PASSWORD}";
listener.name.login.scram-sha-256.{_MODULE}.scram.ScramLoginModule required;
listener.name.login.scram-sha-512.{_MODULE}.scram.ScramLoginModule required;
listener.name.login.oauthbearer.{_BEARER}
listener.name.brief.sasl.enabled.mechanisms=OAUTHBEARER
listener.name.brief.oauthbearer.{_BEARER}
listener.name.brief.oauthbearer.connections.max.reauth.ms=2000
"""


def token(seconds=600):
    """The broker's built-in check takes unsigned tokens."""
    parts = {"alg": "none"}, {"sub": "ann", "exp": int(time.time()) + seconds}
    return "".join(
        urlsafe_b64encode(json.dumps(p).encode()).decode().strip("=") + "." for p in parts
    )


TOKEN_START = token().split(".")[0]


@pytest.fixture(scope="module")
def secure(needs_java, tmp_path_factory):
    folder, ca, stranger = tmp_path_factory.mktemp("secure"), trustme.CA(), trustme.CA()
    ca.cert_pem.write_to_path(folder / "ca.pem")
    stranger.cert_pem.write_to_path(folder / "other-ca.pem")
    stranger.issue_cert("ann").private_key_and_cert_chain_pem.write_to_path(folder / "other.pem")
    own, client = ca.issue_cert("127.0.0.1"), ca.issue_cert("ann")

    def key(issued, encryption):
        loaded = pem.load_pem_private_key(issued.private_key_pem.bytes(), None)
        return loaded.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, encryption)

    chain = own.cert_chain_pems[0].bytes()
    (folder / "broker.pem").write_bytes(key(own, pem.NoEncryption()) + chain)
    (folder / "ann.key").write_bytes(key(client, pem.BestAvailableEncryption(PASSWORD.encode())))
    client.cert_chain_pems[0].write_to_path(folder / "ann.pem")
    (folder / "token").write_text(token() + "\n")
    (folder / "expired").write_text(token(-600))
    (folder / "garbled").write_text(f"{token()}\n{PASSWORD}")
    users = [f"--add-scram=SCRAM-SHA-{n}=[name=ann,password={PASSWORD}]" for n in (256, 512)]
    settings = _SETTINGS.format(folder=folder)
    with real_broker(folder, listeners=_LISTENERS, settings=settings, storage=users) as broker:

        def at(listener, host="127.0.0.1", **given):
            given = {"ca": "ca.pem"} | given
            for name in "ca", "cert", "key", "token_file":
                given[name] = given.get(name) and str(folder / given[name])
            return Connection(f"{host}:{broker.ports[listener]}", **given)

        yield SimpleNamespace(broker=broker, at=at)


@pytest.fixture(autouse=True)
def _no_secret_is_logged(caplog):
    caplog.set_level(logging.DEBUG)
    yield
    assert_no_secret("\n".join(record.getMessage() for record in caplog.get_records("call")))


def assert_no_secret(text):
    assert not [secret for secret in (PASSWORD, WRONG, TOKEN_START) if secret in text]


async def assert_works(secure, connection):
    topic = secure.broker.topic()
    async with write_topic(connection, topic) as sink:
        await sink.append([(b"key", b"vote")])
    assert (await read_all(connection, topic)).values == [b"vote"]
    assert_no_secret(repr(connection))


async def assert_refused(connection, cause):
    with pytest.raises(SourceError, match=cause) as caught:
        await read_all(connection, "votes")
    assert_no_secret("".join(traceback.format_exception(caught.value)))


@pytest.mark.parametrize(
    ("listener", "settings"),
    [
        ("TLS", {}),
        ("MUTUAL", {"cert": "ann.pem", "key": "ann.key", "key_password": PASSWORD}),
        ("LOGIN", {"sasl": "plain", **USER}),
        ("LOGIN", {"sasl": "scram-sha-256", **USER}),
        ("LOGIN", {"sasl": "scram-sha-512", **USER}),
        ("LOGIN", {"sasl": "oauthbearer", "token_file": "token"}),
    ],
)
async def test_each_way_in_writes_and_reads(secure, listener, settings):
    await assert_works(secure, secure.at(listener, **settings))


@pytest.mark.parametrize(
    ("listener", "settings", "cause"),
    [
        ("TLS", {"ca": "other-ca.pem"}, "cannot trust.*--kafka-ca"),
        ("TLS", {"ca": None, "tls": True}, "cannot trust.*--kafka-ca"),
        ("TLS", {"host": "localhost"}, "cannot trust.*not valid for 'localhost'"),
        ("TLS", {"ca": None}, "--kafka-tls"),
        ("PLAINTEXT", {}, "--kafka-tls"),
        ("MUTUAL", {}, "--kafka-cert"),
        ("MUTUAL", {"cert": "other.pem"}, "--kafka-cert"),
        ("LOGIN", {}, "--kafka-sasl"),
        ("TLS", {"sasl": "plain", **USER}, "does not offer --kafka-sasl plain"),
        ("BRIEF", {"ca": None, "sasl": "plain", **USER}, "does not offer --kafka-sasl plain"),
        ("LOGIN", {"sasl": "plain", **USER, "password": WRONG}, "Invalid username or password"),
        ("LOGIN", {"sasl": "scram-sha-512", **USER, "password": WRONG}, "invalid credentials"),
        ("LOGIN", {"sasl": "oauthbearer", "token_file": "expired"}, "refused.*invalid_token"),
        ("LOGIN", {"sasl": "oauthbearer", "token_file": "absent"}, "no token.*No such file"),
        ("LOGIN", {"sasl": "oauthbearer", "token_file": "garbled"}, "not a bearer token"),
    ],
)
async def test_a_wrong_password_or_certificate_shows_its_cause(secure, listener, settings, cause):
    await assert_refused(secure.at(listener, **settings), cause)


def test_a_key_with_the_wrong_password_is_refused_at_once(secure):
    with pytest.raises(SourceError, match="--kafka-key-password") as caught:
        secure.at("MUTUAL", cert="ann.pem", key="ann.key", key_password=WRONG)
    assert_no_secret(str(caught.value))


async def test_a_token_provider_that_fails_for_a_while_does_not_end_fetching(secure, tmp_path):
    path, topic = tmp_path / "token", secure.broker.topic()
    path.write_text(token())
    brief = secure.at("BRIEF", ca=None, sasl="oauthbearer", token_file=path)
    async with reading(brief, topic) as reader:
        await reader.drain()
        path.unlink()
        await reader.troubled("no token from")  # The broker ends each login after two seconds.
        secure.broker.send(topic, [b"meanwhile"])
        path.write_text(token())
        assert (await reader.drain(at_least=1)).values == [b"meanwhile"]


class _Issuer(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"]))
        known = self.headers["Authorization"] == "Basic " + b64encode(
            f"ann:{PASSWORD}".encode()
        ).decode("ascii")
        good = known and form == b"grant_type=client_credentials&scope=votes"
        self.send_response(302 if self.path == "/moved" else 200 if good else 401)
        self.send_header("Location", "/token")
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token()}).encode())

    def log_message(self, *details):
        pass


async def test_client_credentials_are_traded_for_a_token(secure):
    with HTTPServer(("127.0.0.1", 0), _Issuer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def asking(path, **changes):
            url = f"http://127.0.0.1:{server.server_port}{path}"
            settings = {"sasl": "oauthbearer", "token_url": url, "token_scope": "votes"}
            return secure.at("LOGIN", **settings | USER | changes)

        try:
            await assert_works(secure, asking("/token"))
            await assert_refused(asking("/token", password=WRONG), "no token from.*HTTP 401")
            await assert_refused(asking("/moved"), "no token from.*HTTP 302")
        finally:
            server.shutdown()


async def test_a_secret_does_not_follow_a_broker_off_loopback(secure, monkeypatch):
    """Here only the name counts as loopback, and the broker advertises its address."""
    monkeypatch.setattr("streamrank_consumers.kafka.connection.is_loopback", "localhost".__eq__)
    settings = {"host": "localhost", "ca": None, "sasl": "oauthbearer", "token_file": "token"}
    await assert_refused(secure.at("BRIEF", **settings), r"to 127\.0\.0\.1 in clear text")


@click.command()
@click.argument("servers")
@security_options
def _show(servers, **values):
    click.echo(repr(connection(servers, values)))


def flags(line):
    """Build a connection, which contacts nobody."""
    result = CliRunner().invoke(_show, line, env={"STREAMRANK_KAFKA_PASSWORD": PASSWORD})
    said = str(result.exception or result.output)
    assert_no_secret(said)
    return said


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("127.0.0.1:1,[::1]:1,localhost --kafka-sasl PLAIN", "sasl='plain', username='ann'"),
        ("localhost,broker.invalid --kafka-sasl plain", "to broker.invalid in clear text"),
        ("broker.invalid --kafka-sasl plain --kafka-tls", "tls=True"),
        ("broker.invalid --kafka-sasl plain --kafka-allow-cleartext", "allow_cleartext=True"),
        ("broker.invalid --kafka-sasl scram-sha-256", "sasl='scram-sha-256'"),
        ("broker.invalid --kafka-sasl oauthbearer --kafka-token-file t", "in clear text"),
        ("localhost --kafka-sasl oauthbearer --kafka-token-url http://id.invalid", "use https"),
        ("localhost --kafka-sasl oauthbearer --kafka-token-url file:///token", "an https URL"),
        ("localhost --kafka-sasl oauthbearer", "needs either"),
        ("localhost --kafka-sasl plain --kafka-ca absent.pem", "cannot use --kafka-ca"),
        ("localhost --kafka-sasl plain --kafka-key ann.key", "need --kafka-cert"),
        ("localhost", "need --kafka-sasl"),
        ("localhost:port --kafka-sasl plain", "takes HOST:PORT"),
        (f"ann:{PASSWORD}@localhost:1 --kafka-sasl plain", "takes HOST:PORT"),
    ],
)
def test_flags_are_checked_before_anything_is_sent(line, said):
    assert said in flags(f"{line} --kafka-username ann")
