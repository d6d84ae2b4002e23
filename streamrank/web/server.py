"""Listen on an address, and answer there until cancelled."""

import asyncio
import ipaddress
import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import pyarrow as pa
import uvicorn

from streamrank.errors import SettingError
from streamrank.service.live import Live
from streamrank.service.plan import Plan
from streamrank.service.run import following, restore
from streamrank.service.state import locked
from streamrank.service.tasks import beside, until_signalled
from streamrank.settings import Listening
from streamrank.web.app import App
from streamrank.web.guard import Guard
from streamrank.web.protocol import Protocol
from streamrank.web.site import Site

log = logging.getLogger("streamrank")


class Listener(NamedTuple):
    socket: socket.socket
    guard: Guard


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `until_signalled` takes them.


def run(plan: Plan, address: Listening) -> None:
    """Serve until a signal or a failure."""
    pa.set_cpu_count(max(pa.cpu_count() - 1, 1))  # Parsing must leave a core for requests.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # While there is nothing to save.
    with suppress(KeyboardInterrupt), locked(plan.state), listening(address) as listener:
        restored = restore(plan)

        async def main() -> None:
            async with following(plan, restored) as live:
                await serve(live, listener)

        until_signalled(main())
        about = {"event": "stopped", "events": restored.folder.progress.events}
        log.info("stopped, with %s events", f"{about['events']:,}", extra=about)


@contextmanager
def listening(address: Listening) -> Iterator[Listener]:
    with _listen(address.host, address.port) as held:
        loopback = ipaddress.ip_address(held.getsockname()[0]).is_loopback
        tokens = address.read_token, address.write_token, address.moderation_token
        yield Listener(held, Guard(loopback, *tokens))


async def serve(live: Live, listener: Listener) -> None:
    """Once cancelled, it gives requests under way two seconds to finish."""
    site = Site(live)
    config = uvicorn.Config(
        App(site, listener.guard),
        http=Protocol,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    answering = asyncio.create_task(server.serve([listener.socket]))
    host, port = listener.socket.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    log.info("serving %s", url, extra={"event": "serving", "url": url})
    try:
        async with beside(site.trend.run):
            await asyncio.shield(answering)
    finally:
        server.should_exit = site.closing = True
        await asyncio.wait([answering])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise SettingError(
            f"cannot listen on {host}:{port}: {error.strerror}; see --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener
