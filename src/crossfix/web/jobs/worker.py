"""The worker's process, and the thread of the server that keeps it running.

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
from collections.abc import Collection

from crossfix.web.options import Options
from crossfix.web.settings import configure
from crossfix.work import log

_POLL = 0.25  # seconds
_STUCK_AFTER = 900  # seconds on one photo, which may include fetching the gallery's model
_RESTART_AFTER = 2


def keep_running(options: Options) -> None:
    while True:
        command = [sys.executable, "-P", "-m", "crossfix.web.jobs.worker"]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as worker:
            assert worker.stdin
            worker.stdin.write(options.model_dump_json().encode() + b"\n")
            worker.stdin.flush()
            log.warning("The worker stopped with status %d, and starts again.", worker.wait())
        time.sleep(_RESTART_AFTER)


def main() -> None:
    options = Options.model_validate_json(sys.stdin.readline())
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server
    if hasattr(os, "nice"):
        os.nice(10)
    threading.Thread(target=_follow_server, daemon=True).start()
    log.addHandler(logging.StreamHandler())
    configure(options)
    from crossfix.web.models import Job

    if options.judge:  # it can take minutes, and nobody should wait behind it
        threading.Thread(target=_work, args=[[Job.Kind.JUDGE], False], daemon=True).start()
    _work([kind for kind in Job.Kind if kind != Job.Kind.JUDGE], True)


def _follow_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _work(kinds: Collection[int], watched: bool) -> None:
    from django.db import OperationalError, connection

    from crossfix.web.jobs import runner as jobs
    from crossfix.web.jobs.inference import Machine

    machine = Machine()
    while True:
        try:
            if not (job := jobs.next_job(kinds)):
                time.sleep(_POLL)
                continue
            if watched:
                machine.load()
                faulthandler.dump_traceback_later(_STUCK_AFTER, exit=True)
            jobs.run(job, machine)
        except OperationalError as error:
            log.warning("The worker waits for the database: %s", error)
            connection.close()
            time.sleep(_RESTART_AFTER)
        finally:
            if watched:
                faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
