"""Run long jobs on all cores, and report their progress."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from logging import getLogger

from threadpoolctl import threadpool_limits

log = getLogger("crossfix")

_LOG_EVERY = 15  # seconds between lines of progress where there is no terminal to draw a bar on


@dataclass(frozen=True)
class Progress:
    """How far one step of a long job has come."""

    task: str  # such as "Street images" or "Locating"
    done: int
    total: int


_callback: ContextVar[Callable[[Progress], object] | None] = ContextVar("progress", default=None)


@contextmanager
def report_progress(callback: Callable[[Progress], object]) -> Iterator[None]:
    """Send the progress of the jobs in a `with` block to a callback, not to standard error.

    Args:
        callback: Called in the same thread after each item of each step. An exception that it
            raises stops the job, which can then be resumed like any interrupted job.
    """
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)


def progress[Item](items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    """Yield the items, and report how many are done to the callback, a terminal or the log."""
    if callback := _callback.get():
        for done, item in enumerate(items, start=1):
            yield item
            callback(Progress(label, done, total))
        return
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


def cores() -> int:
    """Count the cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parallel_map[Item, Outcome](
    job: Callable[[Item], Outcome], items: Sequence[Item], label: str
) -> Iterator[Outcome]:
    """Do as `on_cores` does, and report progress under `label` if there are several items."""
    outcomes = on_cores(job, items)
    return progress(outcomes, len(items), label) if len(items) > 1 else outcomes


def on_cores[Item, Outcome](
    job: Callable[[Item], Outcome], items: Iterable[Item]
) -> Iterator[Outcome]:
    """Map `job` over the items with one thread for each core, and yield the results in order."""
    with one_core_each():
        yield from in_threads(job, items, cores(), ahead=4 * cores())


@contextmanager
def one_core_each() -> Iterator[None]:
    """Limit BLAS to one thread, so that workers do not compete and results are reproducible."""
    with threadpool_limits(1, user_api="blas"):
        yield


def in_threads[Item, Outcome](
    job: Callable[[Item], Outcome], items: Iterable[Item], threads: int, *, ahead: int
) -> Generator[Outcome]:
    """Map `job` over the items in order, working at most `ahead` items ahead of the reader."""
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
