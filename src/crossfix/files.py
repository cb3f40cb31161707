"""Writes that leave either the old file or the whole new one."""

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


def refuse_overwriting(output: str | Path, inputs: Iterable[str | Path | None]) -> None:
    """Raise `OutputError` if `output` is the same file as an input, under any name or link.

    Inputs that are None or that name no file, such as addresses, are ignored.
    """
    for source in filter(None, inputs):
        with suppress(OSError, ValueError):
            if Path(source).samefile(output):
                raise OutputError(
                    f"{output} is an input, and would be overwritten: name another output."
                )


def check_not_input(path: Path, *inputs: Path | None) -> None:
    refuse_overwriting(path, inputs)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same extension, which becomes `path` if the block succeeds."""
    scratch = _beside(path)
    try:
        with _naming(path):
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
    """Hold back what `replacing` writes in the block, `main` among it, until all is written.

    The earlier companions of `main` leave before it is replaced, and the new ones arrive after.
    So not even a kill between two renames takes `main` away, or leaves old files beside new.
    """
    new: dict[Path, Path] = {}
    old: dict[Path, Path] = {}
    token = _held_back.set(new)
    try:
        yield
        leaving = [path for path in [*obsolete, *reversed(new)] if path != main and path.is_file()]
        old = {path: _beside(path) for path in leaving}
        with _naming(main):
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
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"{path} cannot be written ({error.strerror or error}): choose another place."
        ) from error


def _beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")


def _move_in(waiting: Mapping[Path, Path]) -> None:
    for path, scratch in waiting.items():
        if scratch.exists():
            scratch.replace(path)


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
