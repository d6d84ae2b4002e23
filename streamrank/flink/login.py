"""How the job logs in. Kafka's client reads each secret from a variable, on the cluster."""

from pathlib import Path

from streamrank.settings import Login
from streamrank_consumers.kafka import Connection

_KAFKA = "org.apache.flink.kafka.shaded.org.apache.kafka.common"
"""Where Flink's SQL connector keeps its copy of the client."""


def secrets_of(login: Login) -> list[str]:
    """Return the variables that Flink's processes need."""
    needed = {"PASSWORD": login.kafka_sasl, "KEY_PASSWORD": login.kafka_key_password}
    return [f"STREAMRANK_KAFKA_{name}" for name, why in needed.items() if why]


def client_properties(servers: str, login: Login) -> dict[str, str]:
    encrypted = bool(login.kafka_tls or login.kafka_ca or login.kafka_cert)
    sasl, username = login.kafka_sasl, login.kafka_username
    # Only for its checks. The files and the password need not be on this machine.
    Connection(
        servers,
        encrypted,
        sasl=sasl,
        username=username,
        password=sasl or login.kafka_password,
        key_password=None if login.kafka_cert else login.kafka_key_password,
        allow_cleartext=login.kafka_allow_cleartext,
    )
    properties = {"bootstrap.servers": servers}
    if encrypted or sasl:
        transport = "SSL" if encrypted else "PLAINTEXT"
        properties["security.protocol"] = f"SASL_{transport}" if sasl else transport
    for store, path in ("truststore", login.kafka_ca), ("keystore", login.kafka_cert):
        if path:
            properties[f"ssl.{store}.type"] = "PEM"
            properties[f"ssl.{store}.location"] = str(Path(path).absolute())
    if login.kafka_key_password:
        properties["ssl.key.password"] = "${env:STREAMRANK_KAFKA_KEY_PASSWORD}"
    if sasl and username:
        module = "plain.PlainLoginModule" if sasl == "plain" else "scram.ScramLoginModule"
        name = username.translate({ord(each): f"\\{ord(each):03o}" for each in '\\"\r\n'})
        properties["sasl.mechanism"] = sasl.upper()
        properties["sasl.jaas.config"] = (
            f'{_KAFKA}.security.{module} required username="{name}"'
            ' password="${env:STREAMRANK_KAFKA_PASSWORD}";'
        )
    if secrets := secrets_of(login):
        properties |= {
            "config.providers": "env",
            "config.providers.env.class": f"{_KAFKA}.config.provider.EnvVarConfigProvider",
            "config.providers.env.param.allowlist.pattern": "|".join(secrets),
        }
    return {f"properties.{name}": value for name, value in properties.items()}
