"""Ask one of the HTTP services round a cluster, and show the secret to no other host."""

import json
import ssl
from base64 import b64encode
from typing import Any
from urllib import request
from urllib.parse import urlsplit

from streamrank_consumers.kafka.connection import Connection, is_loopback

_SECONDS = 5
_LONGEST_REPLY = 4 << 20


def fetch_json(settings: Connection, url: str, login: str | None, body: bytes | None = None) -> Any:
    """`login` is `USER:PASSWORD`. It raises what urllib and json do."""
    headers = {"Authorization": f"Basic {b64encode(login.encode()).decode()}"} if login else {}
    address = urlsplit(url)
    proxies: dict[str, str] | None = {} if is_loopback(address.hostname or "") else None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if address.scheme == "https":  # Loading certificates is slow.
        context = ssl.create_default_context()
        if settings.ca:
            context.load_verify_locations(settings.ca)
    opener = request.build_opener(
        request.ProxyHandler(proxies), request.HTTPSHandler(context=context), _NoRedirects
    )
    with opener.open(request.Request(url, body, headers), timeout=_SECONDS) as reply:
        return json.loads(reply.read(_LONGEST_REPLY))


class _NoRedirects(request.HTTPRedirectHandler):
    """The secret would follow one to any host."""

    def redirect_request(self, *details: Any, **more: Any) -> None:
        return None
