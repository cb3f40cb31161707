"""Time a whole process, from start to exit."""

import os
import subprocess
import sys
import tempfile
import time

CROSSFIX = [sys.executable, "-m", "crossfix"]

# A child's peak memory starts from its parent's, so a small process stands between them.
_BETWEEN = (
    "import os, resource, subprocess, sys; code = subprocess.call(sys.argv[2:]);"
    "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss;"
    "open(sys.argv[1], 'w').write(str(peak)); sys.exit(code)"
)


def measured(*command, **environment):
    """Seconds, and peak memory in MB with every mapped page counted."""
    with tempfile.NamedTemporaryFile() as peak:
        started = time.perf_counter()
        ran = subprocess.run(
            [sys.executable, "-S", "-c", _BETWEEN, peak.name, *map(str, command)],
            capture_output=True,
            env=os.environ | environment,
        )
        if ran.returncode:
            sys.exit(ran.stderr.decode())
        return time.perf_counter() - started, int(peak.read()) / 1000
