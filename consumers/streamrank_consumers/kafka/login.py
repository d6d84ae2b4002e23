"""Start aiokafka's consumers and producers, and say why when that fails.

They report a refused password or certificate only as a failed bootstrap. So one plain connection
is tried first, whose error is the cause.
"""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from aiokafka.conn import AIOKafkaConnection, OAuthAuthenticator
from aiokafka.errors import (
    IllegalSaslStateError,
    KafkaConnectionError,
    KafkaError,
    SaslAuthenticationFailed,
    UnsupportedSaslMechanismError,
)
from aiokafka.protocol.metadata import MetadataRequest

from streamrank_consumers.errors import SourceError
from streamrank_consumers.kafka.connection import Connection
from streamrank_consumers.kafka.internals import halt, take_over
from streamrank_consumers.kafka.tokens import TokenError, Tokens

_GREETING_SECONDS = 5
_REQUEST_SECONDS = 30


def _holds_no_login(record: logging.LogRecord) -> bool:
    return not any("SaslAuthenticate" in type(part).__name__ for part in record.args or ())


# At the debug level it logs every request, and that of a login holds the password.
logging.getLogger("aiokafka.conn").addFilter(_holds_no_login)


@asynccontextmanager
async def connected(
    connection: Connection, kind: Any, may_create: bool = False, **settings: Any
) -> AsyncIterator[Any]:
    """Run a consumer or a producer, and turn its errors into ours."""
    with explained(connection):
        owner = await start(connection, kind, may_create, **settings)
        try:
            yield owner
        finally:
            await halt(owner)


async def start(
    connection: Connection, kind: Any, may_create: bool = False, **settings: Any
) -> Any:
    """Return a started consumer or producer, which the caller must `halt`."""
    options = _options(connection)
    address, brokers = await _greet_any(connection, connection.addresses(), options)
    for host, _ in brokers:
        connection.check_host(host)
    if brokers and address not in brokers:
        try:
            await _greet_any(connection, brokers, options)
        except SourceError as error:
            raise SourceError(f"{error}. {_named(address)} advertises that address") from None
    owner = kind(
        bootstrap_servers=_named(address),
        request_timeout_ms=_REQUEST_SECONDS * 1000,
        **options,
        **settings,
    )
    take_over(owner, connection.may_call, may_create)
    try:
        async with asyncio.timeout(_REQUEST_SECONDS):
            await owner.start()
    except BaseException:
        await halt(owner)
        raise
    return owner


@contextmanager
def explained(connection: Connection) -> Iterator[None]:
    try:
        yield
    except (KafkaError, TimeoutError) as error:
        raise SourceError(f"Kafka at {connection.servers}: {_words(connection, error)}") from None


def _options(connection: Connection) -> dict[str, Any]:
    transport = "SSL" if connection.encrypted else "PLAINTEXT"
    return {
        "client_id": "streamrank",
        "security_protocol": f"SASL_{transport}" if connection.sasl else transport,
        "ssl_context": connection.ssl_context(),
        "sasl_mechanism": (connection.sasl or "plain").upper(),
        "sasl_plain_username": connection.username,
        "sasl_plain_password": connection.password,
        "sasl_oauth_token_provider": Tokens(connection),
    }


async def _greet_any(
    connection: Connection, addresses: list[tuple[str, int]], options: dict[str, Any]
) -> tuple[tuple[str, int], list[tuple[str, int]]]:
    """Return the first address that lets us in, and those of the brokers that it names."""
    causes = []
    for address in addresses:
        conn = _Greeting(*address, request_timeout_ms=_GREETING_SECONDS * 1000, **options)
        try:
            await conn.connect()
            reply = await conn.send(MetadataRequest([]))
            return address, [(host, port) for _, host, port, *_ in reply.brokers]
        except (KafkaError, OSError, ValueError) as error:
            causes.append(_refusal(connection, _named(address), error))
        finally:
            conn.close()
    raise SourceError("; ".join(causes))


def _refusal(connection: Connection, address: str, error: BaseException) -> str:
    if isinstance(error.__cause__, ssl.SSLError):
        error = error.__cause__
    words = _words(connection, error)
    if isinstance(error, UnsupportedSaslMechanismError | IllegalSaslStateError):
        return f"Kafka at {address} does not offer --kafka-sasl {connection.sasl}"
    if isinstance(error, SaslAuthenticationFailed):
        return f"Kafka at {address} refused the login: {words}"
    if isinstance(error, TokenError):
        return f"cannot log in to Kafka at {address}: {error.args[0]}"
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = error.verify_message.rstrip(".")
        return f"cannot trust Kafka at {address}: {cause}; check the host name and --kafka-ca"
    if isinstance(error, ssl.SSLError):
        return f"TLS with Kafka at {address} failed: {words}; check --kafka-tls and --kafka-cert"
    if isinstance(error, KafkaConnectionError | ConnectionResetError):
        flags = "--kafka-tls, --kafka-cert and --kafka-sasl"
        return f"Kafka at {address} closed the connection; unless it is stopping, check {flags}"
    return f"cannot reach Kafka at {address}: {words}"


def _words(connection: Connection, error: BaseException) -> str:
    words = "no answer in time" if isinstance(error, TimeoutError) else str(error)
    return words.replace(connection.password, "***") if connection.password else words


def _named(address: tuple[str, int]) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class _Greeting(AIOKafkaConnection):  # type: ignore[misc]
    def __init__(self, host: str, port: int, **options: Any) -> None:
        super().__init__(host, port, **options)
        self.tokens = options["sasl_oauth_token_provider"]

    def authenticator_oauth(self) -> Any:
        return _Bearer(sasl_oauth_token_provider=self.tokens)


class _Bearer(OAuthAuthenticator):  # type: ignore[misc]
    """A broker refuses a token by answering with the reason, which aiokafka takes for success."""

    async def step(self, payload: bytes | None) -> Any:
        if payload:
            raise SaslAuthenticationFailed(payload.decode(errors="replace"))
        return await super().step(payload)
