"""Where a model's files come from, and how to tell that they are the same ones."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from crossfix.errors import ModelError


def digest(paths: Iterable[Path]) -> str:
    """A hash of the files' contents, in the order given."""
    whole = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:32]


@contextmanager
def downloading(what: str, or_else: str = "give a folder that holds it") -> Iterator[None]:
    """Turn the hub's failures into advice. `what` is such as "The model NAME"."""
    try:
        yield
    except Exception as error:  # the hub client raises its own, httpx's and the system's errors
        raise ModelError(
            f"{what} is no folder, is not cached and cannot be downloaded "
            f"({type(error).__name__}): check the name and connect once, log in to huggingface.co "
            f"if it is gated, or {or_else}."
        ) from error
