"""The flags that say how to log in to Kafka."""

from typing import TYPE_CHECKING, Any

from streamrank.cli.options import settings_of
from streamrank.settings import Login

if TYPE_CHECKING:
    from streamrank_consumers.kafka import Connection

security_options = settings_of(Login)


def connection(servers: str, values: dict[str, Any]) -> "Connection":
    from streamrank_consumers.kafka import Connection

    return Connection(servers, **Login.of(values).keywords())
