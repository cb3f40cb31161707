"""The worker's processes, and the threads of the server that keep them running.

One process triages and searches. Second looks and the judge have another, at the lowest priority,
so that their large models can neither slow new photos down nor crash their work.

The server writes its options to the worker's standard input and leaves it open, so the worker
sees the end of that input however the server dies.
"""

import faulthandler
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from crossfix.web.options import Options
from crossfix.web.settings import configure
from crossfix.work import log

_NICENESS = {"urgent": 10, "slow": 19}
_POLL = 0.25  # seconds
_STUCK_AFTER = 900  # seconds on one photo, which may include fetching the gallery's model
_RESTART_AFTER = 2  # seconds


def start(options: Options) -> None:
    """Start the processes that the options call for."""
    has_slow_jobs = options.second_look or options.judge
    for queue in ("urgent", "slow") if has_slow_jobs else ("urgent",):
        threading.Thread(target=_keep_running, args=[options, queue], daemon=True).start()


def _keep_running(options: Options, queue: str) -> None:
    while True:
        command = [sys.executable, "-P", "-m", __name__, queue]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as worker:
            assert worker.stdin
            worker.stdin.write(options.model_dump_json().encode() + b"\n")
            worker.stdin.flush()
            log.warning("The worker stopped with status %d, and starts again.", worker.wait())
        time.sleep(_RESTART_AFTER)


def main(queue: str) -> None:
    """Run the jobs of one queue. The slow kinds get a thread each."""
    options = Options.model_validate_json(sys.stdin.readline())
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server
    if hasattr(os, "nice"):
        os.nice(_NICENESS[queue])
    threading.Thread(target=_end_with_server, daemon=True).start()
    log.addHandler(logging.StreamHandler())
    configure(options)
    from crossfix.web.jobs.runner import URGENT
    from crossfix.web.models import JobType

    if queue == "urgent":
        _work(URGENT)
    if options.judge and options.second_look:
        threading.Thread(target=_work, args=[[JobType.JUDGE]], daemon=True).start()
    _work([JobType.SECOND_LOOK if options.second_look else JobType.JUDGE])


def _end_with_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _work(kinds: Collection[int]) -> None:
    """Run the jobs of these kinds for ever."""
    from django.db import OperationalError, connection

    from crossfix.web.jobs import runner
    from crossfix.web.jobs.inference import InferenceService

    service = InferenceService()
    while True:
        try:
            if not (job := runner.next_job(kinds)):
                time.sleep(_POLL)
            elif job.kind in runner.URGENT:
                service.load_triage()
                with _watchdog():
                    runner.run(job, service)
            else:
                runner.run(job, service)
        except OperationalError as error:
            log.warning("The worker waits for the database: %s", error)
            connection.close()
            time.sleep(_RESTART_AFTER)


@contextmanager
def _watchdog() -> Iterator[None]:
    """End the process if the block hangs. The server then starts a new worker."""
    faulthandler.dump_traceback_later(_STUCK_AFTER, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main(sys.argv[1])
