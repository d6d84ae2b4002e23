"""Run a pipeline and its HTTP server together, until a signal or a failure."""

import asyncio
import ipaddress
import logging
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn

from streamrank.errors import SettingError
from streamrank.service.http import application
from streamrank.service.pipeline import Pipeline

log = logging.getLogger("streamrank")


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


async def serve(
    pipeline: Pipeline, host: str, port: int, *beside: Callable[[], Coroutine[Any, Any, None]]
) -> None:
    """Serve and consume until cancelled, or until the pipeline or a task `beside` it ends."""
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        app = application(pipeline, loopback=ipaddress.ip_address(address).is_loopback)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
        server = _Server(config)
        answering = asyncio.create_task(server.serve([listener]))
        tasks = [asyncio.create_task(work()) for work in (pipeline.run, *beside)]
        shown = f"[{address}]" if ":" in address else address
        log.info("serving http://%s:%d/v1/boards/default/top", shown, port)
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
