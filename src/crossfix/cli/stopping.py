"""Ctrl-C, and the request to end that `kill` and service managers send."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

_SIGNALS = signal.SIGINT, signal.SIGTERM

_say = partial(os.write, 2)  # not print, which may be the very call that was interrupted


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """The first signal lets the command tidy up and await running requests. A second ends it."""
    earlier = {number: signal.signal(number, _stop) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _stop(*_: object) -> None:
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    _say(b"Stopping: nothing half written is kept. If it takes long, press Ctrl-C again.\n")
    raise KeyboardInterrupt
