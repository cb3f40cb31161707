"""Encode on a Ray cluster whose machines all see the gallery's folder at the same path.

Only this machine downloads and writes the database, so no token leaves it.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from crossfix.choices import Runtime
from crossfix.errors import GalleryError
from crossfix.gallery.indexing import EncodedImage, Workers
from crossfix.gallery.store import View
from crossfix.work import one_core_each

_ROUND = 4096  # images in one dataset, while the next are being downloaded
_TASK = 16  # images that are encoded again if a worker dies


@contextmanager
def ray_workers(address: str, runtime: Runtime) -> Iterator[Workers]:
    """Join a running cluster, unless the program already has, and yield a map that runs on it."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
        import ray.data
    except ImportError:
        raise GalleryError("Ray is not installed: run pip install '.[ray]' in crossfix.") from None
    was_joined = ray.is_initialized()
    try:
        if not was_joined:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise GalleryError(
            f"No Ray cluster answers at {address}: start one with 'ray start --head'."
        ) from error
    try:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ray.data.DataContext.get_current().enable_progress_bars = False
        yield partial(_on_cluster, gpus=int(runtime == Runtime.CUDA))
    except ray.exceptions.RayError as error:
        raise GalleryError(
            f"A Ray worker failed ({str(error).strip().splitlines()[-1]}): check that every "
            "machine has this crossfix and sees the gallery's folder, then run this again."
        ) from error
    finally:
        if not was_joined:
            ray.shutdown()


def _on_cluster(
    job: Callable[[str], EncodedImage], keys: Iterable[str], gpus: int
) -> Iterator[EncodedImage]:
    import ray.data

    def encoded(row: dict[str, Any]) -> dict[str, Any]:
        with one_core_each():
            key, views = job(row["item"])
        return {"key": key, "views": [vars(view) for view in views]}

    waiting = iter(keys)
    while batch := list(islice(waiting, _ROUND)):
        dataset = ray.data.from_items(batch, override_num_blocks=-(-len(batch) // _TASK))
        for row in dataset.map(encoded, num_cpus=1, num_gpus=gpus).iter_rows():
            yield row["key"], [View(**view) for view in row["views"]]
