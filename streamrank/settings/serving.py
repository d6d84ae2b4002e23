"""The settings of a live board: its log, its address, and how it logs in to Kafka."""

from dataclasses import dataclass
from typing import Any

from streamrank.errors import SettingError
from streamrank.settings.group import Group, either, setting, texts, whole

DEFAULT_PORT = 8080

_MECHANISMS = "plain", "scram-sha-256", "scram-sha-512", "oauthbearer"


def _names(name: str, given: Any) -> tuple[str, ...]:
    return tuple(",".join(texts(name, given)).replace(",", " ").split())


def _brokers(name: str, given: Any) -> str:
    return ",".join(_names(name, given))


@dataclass(frozen=True)
class Consuming(Group):
    """Which log is read, and where its state is kept."""

    state: str = setting(
        "streamrank-state", "DIR", "The folder of checkpoints, and of the local log."
    )
    kafka: str | None = setting(
        None, "HOST:PORT", "Brokers, split by commas.  [default: a local log]", _brokers
    )
    topic: tuple[str, ...] = setting((), "T", "A topic of votes, or of totals. Repeatable.", _names)
    write_topic: str | None = setting(None, "T", "A topic of streamrank's own, for posted events.")
    moderation_topic: str | None = setting(None, "T", "A topic that only moderators write to.")
    group: str | None = setting(None, "G", "A consumer group to report offsets to, for lag tools.")
    skip_gaps: bool = setting(False, "", "Go on without records that Kafka has lost.")
    backfill: tuple[str, ...] = setting((), "FILE", "Older events, to load once. Repeatable.")
    skip_bad: bool = setting(False, "", "Leave out bad rows of a backfill, seed or catalogue.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kafka and not (self.topic or self.write_topic):
            raise SettingError("--kafka needs a --topic")
        if not self.kafka and (self.topic or self.write_topic or self.group):
            raise SettingError("--topic, --write-topic and --group need --kafka")
        if self.moderation_topic and not self.kafka:
            raise SettingError("--moderation-topic needs --kafka; the local log needs no topic")
        if self.moderation_topic and self.moderation_topic in (*self.topic, self.write_topic):
            raise SettingError("--moderation-topic must be a topic of its own, closed to voters")
        if self.write_topic in self.topic:
            raise SettingError("--write-topic must be a topic of its own, and not a --topic")


@dataclass(frozen=True)
class Listening(Group):
    """What only a server has."""

    host: str = setting("127.0.0.1", "ADDRESS", "The address to listen on.")
    port: int = setting(DEFAULT_PORT, "P", "0 takes any free port.", whole(0, 65535))
    write_token: str | None = setting(
        None, "SECRET", "What writers must send. Needed off loopback."
    )
    read_token: str | None = setting(None, "SECRET", "What readers of the server must send.")
    moderation_token: str | None = setting(None, "SECRET", "What moderators must send.")
    log_format: str = setting(
        "text", "text|json", "json logs one object a line.", either("text", "json")
    )


@dataclass(frozen=True)
class Login(Group):
    """How to log in to Kafka, and to its schema registry."""

    kafka_tls: bool = setting(False, "", "Use TLS, and verify the brokers' certificates and names.")
    kafka_ca: str | None = setting(
        None, "FILE", "Trust these PEM certificates, not the system's. Implies TLS."
    )
    kafka_cert: str | None = setting(None, "FILE", "Our own PEM certificate. Implies TLS.")
    kafka_key: str | None = setting(None, "FILE", "Its key, unless that is in the same file.")
    kafka_key_password: str | None = setting(None, "SECRET", "The key's password.")
    kafka_sasl: str | None = setting(
        None, "NAME", f"How to log in: {', '.join(_MECHANISMS)}.", either(*_MECHANISMS)
    )
    kafka_username: str | None = setting(None, "NAME", "The user, or the OAuth client's id.")
    kafka_password: str | None = setting(
        None, "SECRET", "Its secret. Prefer STREAMRANK_KAFKA_PASSWORD."
    )
    kafka_token_file: str | None = setting(
        None, "FILE", "Holds an OAuth token, and is read at each login."
    )
    kafka_token_url: str | None = setting(None, "URL", "Gives OAuth tokens for client credentials.")
    kafka_token_scope: str | None = setting(None, "SCOPE", "The scope to ask it for.")
    kafka_allow_cleartext: bool = setting(False, "", "Let a secret cross the network without TLS.")
    registry: str | None = setting(None, "URL", "A schema registry, for Avro.")
    registry_username: str | None = setting(None, "NAME", "Its user, or API key.")
    registry_password: str | None = setting(
        None, "SECRET", "Its secret. Prefer STREAMRANK_REGISTRY_PASSWORD."
    )

    def keywords(self) -> dict[str, Any]:
        """Return these settings as a Kafka `Connection` takes them."""
        return {name.removeprefix("kafka_"): value for name, value in vars(self).items() if value}
