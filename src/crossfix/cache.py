"""Results that cost time or money, kept under a hash of all that they depend on."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from crossfix.files import write_text

if TYPE_CHECKING:
    from pydantic import TypeAdapter


def cache_folder() -> Path:
    return Path(os.environ.get("CROSSFIX_CACHE") or user_cache_path("crossfix"))


def remembered[Value](
    shape: TypeAdapter[Value],
    depends_on: object,
    make: Callable[[], Value],
    keep: Callable[[Value], bool] = lambda _: True,
) -> Value:
    """Give the cached value for `depends_on`, or make it and cache it if `keep` accepts it.

    The key is a hash of the repr of `depends_on`. A damaged entry is made again.
    """
    key = hashlib.sha256(repr(depends_on).encode()).hexdigest()
    path = cache_folder() / "results" / key[:2] / f"{key}.json"
    with suppress(OSError, ValueError):
        return shape.validate_json(path.read_bytes())
    if keep(value := make()):
        write_text(path, shape.dump_json(value).decode())
    return value
