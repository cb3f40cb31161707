"""Long jobs: spread over the cores, with progress on standard error."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from logging import getLogger
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

log = getLogger("crossfix")

_LOG_EVERY = 15  # seconds between lines of progress where there is no terminal to draw a bar on


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def each(job: Callable[[Item], Outcome], items: Sequence[Item], label: str) -> Iterator[Outcome]:
    """`job` of every item, in order. One item a core, and only a few results held at a time."""
    outcomes = on_cores(job, items)
    return progress(outcomes, len(items), label) if len(items) > 1 else outcomes


def progress(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(items, label, total, console=console, transient=True)
        return
    logged = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() - logged > _LOG_EVERY:
            log.info("%s: %d of %d", label, done, total)
            logged = time.monotonic()


def on_cores(job: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    with one_core_each():
        yield from in_threads(job, items, cores(), ahead=4 * cores())


@contextmanager
def one_core_each() -> Iterator[None]:
    """Each thread sums on one core, so threads do not fight, and no bit depends on the batch."""
    with threadpool_limits(1, user_api="blas"):
        yield


def in_threads(
    job: Callable[[Item], Outcome], items: Iterable[Item], threads: int, *, ahead: int
) -> Generator[Outcome, None, None]:
    """`job` of every item, in order, at most `ahead` items before the one that is asked for."""
    running: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            running.append(pool.submit(job, item))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
