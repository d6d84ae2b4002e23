"""Where a cluster is, and how to log in to it."""

import ipaddress
import ssl
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from aiokafka.conn import collect_hosts

from streamrank_consumers.errors import SourceError

_MECHANISMS = "plain", "scram-sha-256", "scram-sha-512", "oauthbearer"


@dataclass(frozen=True)
class Connection:
    """Each setting is a flag, most as `--kafka-NAME`. Those that do not fit raise SourceError."""

    servers: str
    tls: bool = False
    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    key_password: str | None = field(default=None, repr=False)
    sasl: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    token_file: str | None = None
    token_url: str | None = field(default=None, repr=False)
    token_scope: str | None = None
    allow_cleartext: bool = False
    registry: str | None = field(default=None, repr=False)
    registry_username: str | None = None
    registry_password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if mistake := self._mistake():
            raise SourceError(mistake)
        for host, _ in self.addresses():
            self.check_host(host)
        if self.token_url:
            self._check_url("--kafka-token-url", self.token_url, sends_secret=True)
        if self.registry:
            self._check_url("--registry", self.registry, bool(self.registry_password))
        self.ssl_context()

    @property
    def encrypted(self) -> bool:
        return bool(self.tls or self.ca or self.cert)

    def addresses(self) -> list[tuple[str, int]]:
        try:
            found = [(host, port) for host, port, _ in collect_hosts(self.servers, False)]
        except ValueError:
            found = []
        fit = all(host and 0 < port < 65536 for host, port in found)
        if not (found and fit) or set(self.servers) & set("@/"):
            # It is not quoted, as it may be a URL that holds a password.
            raise SourceError("--kafka takes HOST:PORT, or several split by commas")
        return found

    def may_call(self, host: str) -> bool:
        """Tell whether logging in at `host` keeps the secret off the network, or need not."""
        sends_secret = self.sasl in ("plain", "oauthbearer")  # SCRAM sends only a proof.
        return not sends_secret or self.encrypted or self.allow_cleartext or is_loopback(host)

    def check_host(self, host: str) -> None:
        if not self.may_call(host):
            raise SourceError(
                f"--kafka-sasl {self.sasl} would send its secret to {host} in clear text;"
                " pass --kafka-tls, or --kafka-allow-cleartext if the network is trusted"
            )

    def ssl_context(self) -> ssl.SSLContext | None:
        """Read the certificates afresh, so that renewed ones are used at the next connection."""
        if not self.encrypted:
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca)
        except OSError as error:
            raise SourceError(f"cannot use --kafka-ca {self.ca}: {error}") from None
        try:
            if self.cert:  # Given no password at all, OpenSSL would ask the terminal for one.
                context.load_cert_chain(self.cert, self.key, self.key_password or "")
        except OSError as error:
            raise SourceError(
                f"cannot use --kafka-cert {self.cert}: {error}. It takes a PEM file, with its"
                " key inside or in --kafka-key, and --kafka-key-password if the key has one"
            ) from None
        return context

    def _mistake(self) -> str | None:
        oauth = self.sasl == "oauthbearer"
        if self.sasl not in (None, *_MECHANISMS):
            return f"--kafka-sasl takes one of {', '.join(_MECHANISMS)}"
        if (self.key or self.key_password) and not self.cert:
            return "--kafka-key and --kafka-key-password need --kafka-cert"
        if (self.token_file or self.token_url or self.token_scope) and not oauth:
            return "the --kafka-token flags need --kafka-sasl oauthbearer"
        if (self.username or self.password) and not self.sasl:
            return "--kafka-username and --kafka-password need --kafka-sasl"
        if oauth and bool(self.token_file) == bool(self.token_url):
            return "--kafka-sasl oauthbearer needs either --kafka-token-file or --kafka-token-url"
        if self.sasl and not self.token_file and not (self.username and self.password):
            needy = "--kafka-token-url" if oauth else f"--kafka-sasl {self.sasl}"
            return f"{needy} needs --kafka-username and --kafka-password"
        login = self.registry_username, self.registry_password
        if any(login) and not (all(login) and self.registry):
            return "--registry-username and --registry-password need each other, and --registry"
        return None

    def _check_url(self, flag: str, text: str, sends_secret: bool) -> None:
        mistake = f"{flag} takes an https URL, with no user or password in it"
        try:
            url = urlsplit(text)
        except ValueError:
            raise SourceError(mistake) from None
        if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
            raise SourceError(mistake)
        trusted = self.allow_cleartext or is_loopback(url.hostname)
        if url.scheme == "http" and sends_secret and not trusted:
            raise SourceError(
                f"{flag} would send the secret to {url.hostname} in clear text;"
                " use https, or pass --kafka-allow-cleartext if the network is trusted"
            )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
