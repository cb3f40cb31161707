"""Writes that leave either the old file or the whole new one."""

import os
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crossfix.errors import OutputError

TABLE_FORMATS = (".csv", ".json", ".geojson", ".parquet")


def check_format(path: Path, allowed: Collection[str] = TABLE_FORMATS) -> None:
    """Refuse an output path before the work starts. `allowed` holds extensions such as ".csv"."""
    if path.suffix.lower() not in allowed:
        raise OutputError(
            f"The format of {path} is not one that can be written: end its name in one of "
            f"{', '.join(allowed)}."
        )
    if path.is_dir():
        raise OutputError(f"{path} is a folder: give the name of a file.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same extension, which becomes `path` if the block succeeds."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise OutputError(
            f"{path} cannot be written ({error.strerror or error}): choose another place."
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
