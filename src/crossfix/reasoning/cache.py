"""Results that cost time or money, kept under a hash of all that they depend on."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from crossfix.encoders.runtime import cache_folder
from crossfix.files import write_text

Value = TypeVar("Value")


def remembered(
    shape: TypeAdapter[Value],
    depends_on: object,
    make: Callable[[], Value],
    keep: Callable[[Value], bool] = lambda _: True,
) -> Value:
    """`depends_on` is known by its repr. A damaged entry is made again."""
    key = hashlib.sha256(repr(depends_on).encode()).hexdigest()
    path = cache_folder() / "judged" / key[:2] / f"{key}.json"
    with suppress(OSError, ValidationError):
        return shape.validate_json(path.read_bytes())
    if keep(value := make()):
        write_text(path, shape.dump_json(value).decode())
    return value
