"""The flags that say how to log in to Kafka."""

from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

import click

from streamrank.cli.options import option

if TYPE_CHECKING:
    from streamrank_consumers.kafka import Connection

_Command = TypeVar("_Command", bound=Callable[..., Any])

_MECHANISMS = ["plain", "scram-sha-256", "scram-sha-512", "oauthbearer"]
_FLAGS: dict[str, tuple[dict[str, Any], str]] = {
    "tls": ({"is_flag": True}, "Use TLS, and verify the brokers' certificates and names."),
    "ca": ({"metavar": "FILE"}, "Trust these PEM certificates, not the system's. Implies TLS."),
    "cert": ({"metavar": "FILE"}, "Our own PEM certificate. Implies TLS."),
    "key": ({"metavar": "FILE"}, "Its key, unless that is in the same file."),
    "key-password": ({"metavar": "SECRET"}, "The key's password."),
    "sasl": ({"type": click.Choice(_MECHANISMS, case_sensitive=False)}, "How to log in."),
    "username": ({"metavar": "NAME"}, "The user, or the OAuth client's id."),
    "password": ({"metavar": "SECRET"}, "Its secret. Prefer STREAMRANK_KAFKA_PASSWORD."),
    "token-file": ({"metavar": "FILE"}, "Holds an OAuth token, and is read at each login."),
    "token-url": ({"metavar": "URL"}, "Gives OAuth tokens for client credentials."),
    "token-scope": ({"metavar": "SCOPE"}, "The scope to ask it for."),
    "allow-cleartext": ({"is_flag": True}, "Let a secret cross the network without TLS."),
}


def security_options(command: _Command) -> _Command:
    for name, (details, text) in reversed(_FLAGS.items()):
        command = option(f"--kafka-{name}", help=text, **details)(command)
    return command


def connection(servers: str, values: dict[str, Any]) -> "Connection":
    """Pick the connection's settings from a command's keywords."""
    from streamrank_consumers.kafka import Connection

    names = (setting.name for setting in fields(Connection))
    given = {name: value for name in names if (value := values.get(f"kafka_{name}"))}
    return Connection(servers, **given)
