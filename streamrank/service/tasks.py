"""Work that goes on beside other work, and how it all ends."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

Job = Callable[[], Coroutine[Any, Any, None]]


@asynccontextmanager
async def beside(*jobs: Job) -> AsyncIterator[None]:
    """Run jobs until the block ends. If one fails, the block is cancelled and raises its error."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job()) for job in jobs]
            yield
            for task in tasks:
                task.cancel()
    except BaseExceptionGroup as failures:
        failure = failures.exceptions[0]
    else:
        return
    raise failure


def until_signalled(main: Coroutine[Any, Any, None]) -> None:
    """Run `main`. Ctrl-C or SIGTERM cancels it, which is a clean end."""

    async def run() -> None:
        task = asyncio.ensure_future(main)
        loop = asyncio.get_running_loop()
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
        with suppress(asyncio.CancelledError):
            await task

    with asyncio.Runner(loop_factory=_new_loop) as runner:
        runner.run(run())


def _new_loop() -> asyncio.AbstractEventLoop:
    from uvicorn.loops.auto import auto_loop_factory  # uvloop, where there is one.

    return auto_loop_factory()()
