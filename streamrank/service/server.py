"""Run an HTTP server and the tasks beside it, until a signal or a failure."""

import asyncio
import ipaddress
import logging
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import uvicorn
from starlette.applications import Starlette

from streamrank.errors import SettingError
from streamrank.service.guard import Guard

log = logging.getLogger("streamrank")


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    read_token: str | None = field(default=None, repr=False)
    write_token: str | None = field(default=None, repr=False)


class Listener(NamedTuple):
    socket: socket.socket
    guard: Guard


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `until_signalled` takes them.


def until_signalled(main: Coroutine[Any, Any, None]) -> None:
    """Run `main`. Ctrl-C or SIGTERM cancels it, which is a clean end."""

    async def run() -> None:
        task = asyncio.ensure_future(main)
        loop = asyncio.get_running_loop()
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())


@contextmanager
def listening(address: Address) -> Iterator[Listener]:
    with _listen(address.host, address.port) as held:
        loopback = ipaddress.ip_address(held.getsockname()[0]).is_loopback
        yield Listener(held, Guard(loopback, address.read_token, address.write_token))


async def serve(
    app: Starlette, listener: Listener, *beside: Callable[[], Coroutine[Any, Any, None]]
) -> None:
    """Answer requests until cancelled, or until a task `beside` them ends."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    answering = asyncio.create_task(server.serve([listener.socket]))
    tasks = [asyncio.create_task(work()) for work in beside]
    host, port = listener.socket.getsockname()[:2]
    log.info(
        "serving http://%s:%d/v1/boards/default/top", f"[{host}]" if ":" in host else host, port
    )
    try:
        done, _ = await asyncio.wait([answering, *tasks], return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        server.should_exit = True
        for task in tasks:
            task.cancel()
        await asyncio.wait([answering, *tasks])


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
