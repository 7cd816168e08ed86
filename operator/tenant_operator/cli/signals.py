"""Running something that must be stopped in order when a signal comes."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


def run_until_signal(work: Callable[[], Awaitable[T]]) -> T | None:
    """None if a signal ended it."""

    async def run() -> T | None:
        task = asyncio.ensure_future(work())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # A second signal must not cut the shutdown short. Under nohup, a hangup stays ignored.
            if number is not signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(
                    number, lambda: task.cancelling() or task.cancel()
                )
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    return asyncio.run(run())
