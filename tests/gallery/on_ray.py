"""Build a gallery on a Ray of two workers on loopback, and kill one in the middle of its work."""

import contextlib
import sys
import threading
import time
from pathlib import Path

import psutil
import ray

from crossfix import Gallery
from crossfix.gallery import indexing, ray_workers

folder, street, model, scratch = sys.argv[1:]
indexing.VIEWS_FOR_COMPRESSOR, ray_workers._TASK = 8, 2


def kill_a_busy_worker():
    """One that has loaded the network, which it does for its first image."""
    while True:
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                busy = "".join(process.cmdline()).startswith("ray::Map")
                if busy and "onnxruntime" in Path(f"/proc/{process.pid}/maps").read_text():
                    process.kill()
                    print("killed a worker", flush=True)
                    return
        time.sleep(0.02)


ray.init(
    "local",
    num_cpus=2,
    num_gpus=0,
    include_dashboard=False,
    object_store_memory=10**8,
    _temp_dir=scratch,
)
threading.Thread(target=kill_a_busy_worker, daemon=True).start()
Gallery.build(folder, street=street, model=model, ray="auto")
ray.shutdown()
