"""Check output paths, and write files so that a failure leaves the earlier version whole."""

import os
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from crossfix.errors import OutputError

PLAIN_FORMATS = (".csv", ".json", ".parquet")  # These can hold a table without positions.
GIS_FORMATS = (".geojson", ".gpkg", ".kml")  # These give each row a point.
TABLE_FORMATS = (*PLAIN_FORMATS, *GIS_FORMATS)

_held_back: ContextVar[dict[Path, Path] | None] = ContextVar("held_back", default=None)


def check_format(path: Path, allowed: Collection[str] = TABLE_FORMATS) -> None:
    """Refuse an output path before the work starts. `allowed` holds extensions such as ".csv"."""
    if path.suffix.lower() not in allowed:
        raise OutputError(
            f"The format of {path} is not one that can be written: end its name in one of "
            f"{', '.join(allowed)}."
        )
    if path.is_dir():
        raise OutputError(f"{path} is a folder: give the name of a file.")


def is_among(path: str | Path, others: Iterable[str | Path | None]) -> bool:
    """Return whether `path` is the same file as one of the others, under any name or link.

    Others that are None or that name no file, such as addresses, are ignored.
    """
    for other in filter(None, others):
        with suppress(OSError, ValueError):
            if Path(other).samefile(path):
                return True
    return False


def refuse_overwriting(output: str | Path, inputs: Iterable[str | Path | None]) -> None:
    """Raise `OutputError` if `output` is the same file as an input."""
    if is_among(output, inputs):
        raise OutputError(f"{output} is an input, and would be overwritten: name another output.")


def check_not_input(path: Path, *inputs: Path | None) -> None:
    """Raise `OutputError` if `path` is the same file as an input."""
    refuse_overwriting(path, inputs)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same extension, which becomes `path` if the block succeeds."""
    scratch = _scratch_path(path)
    try:
        with _as_output_error(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if (held_back := _held_back.get()) is None:
                scratch.replace(path)
            elif path.is_dir():
                raise OutputError(f"{path} is a folder, where a file is to be written: move it.")
            else:
                held_back[path] = scratch
    except BaseException:
        _remove([scratch])
        raise


@contextmanager
def together(main: Path, obsolete: Iterable[Path] = ()) -> Iterator[None]:
    """Replace a group of files as one, after the block has written them all with `replacing`.

    The old companion files are moved aside before `main` is replaced, and the new ones are moved
    in afterwards. So even a kill between two renames leaves `main` in place, and never leaves old
    files beside new ones.

    Args:
        main: The group's principal file, which the block must write.
        obsolete: Old companion files to delete even if the block writes no new version.
    """
    new: dict[Path, Path] = {}
    old: dict[Path, Path] = {}
    token = _held_back.set(new)
    try:
        yield
        leaving = [path for path in [*obsolete, *reversed(new)] if path != main and path.is_file()]
        old = {path: _scratch_path(path) for path in leaving}
        with _as_output_error(main):
            try:
                for path, aside in old.items():
                    path.replace(aside)
                new[main].replace(main)
                _move_in(new)
            except BaseException:
                _move_in(old if new[main].exists() else new)
                raise
    finally:
        _held_back.reset(token)
        _remove([*new.values(), *old.values()])


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@contextmanager
def _as_output_error(path: Path) -> Iterator[None]:
    """Turn an `OSError` into an `OutputError` that names the file."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"{path} cannot be written ({error.strerror or error}): choose another place."
        ) from error


def _scratch_path(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")


def _move_in(waiting: Mapping[Path, Path]) -> None:
    for path, scratch in waiting.items():
        if scratch.exists():
            scratch.replace(path)


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
