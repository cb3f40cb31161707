"""Put a report's files in a folder, all or none, among whatever else is kept there."""

from collections.abc import Mapping
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

import pandas as pd

from crossfix.errors import OutputError
from crossfix.tables import write_table

PAGE = "index.html"
MANIFEST = ".crossfix-report"  # names the files that the next report may replace or remove


def check_folder(folder: Path) -> None:
    """Refuse before the work starts."""
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"{folder} is a file: give a folder for the report.")
    _check_free(folder, [PAGE])


def publish(files: Mapping[str, bytes | pd.DataFrame], folder: Path) -> None:
    _check_free(folder, list(files))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = Path(mkdtemp(prefix=".partial-", dir=folder))
        try:
            _swap_in({MANIFEST: "\n".join(files).encode(), **files}, folder, scratch)
        finally:
            rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise OutputError(
            f"{folder} cannot be written ({error.strerror or error}): choose another place."
        ) from error


def _swap_in(files: Mapping[str, bytes | pd.DataFrame], folder: Path, scratch: Path) -> None:
    for name, content in files.items():
        if isinstance(content, bytes):
            (scratch / name).write_bytes(content)
        else:
            write_table(content, scratch / name)
    moves = [(folder / name, scratch / f"old-{name}") for name in _earlier(folder)]
    moves += [(scratch / name, folder / name) for name in files]
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise


def _earlier(folder: Path) -> list[str]:
    """The files of the report that is there now, with its manifest last."""
    if not (folder / MANIFEST).is_file():
        return []
    listed = (folder / MANIFEST).read_text(encoding="utf-8", errors="replace").splitlines()
    present = {path.name for path in folder.iterdir() if path.is_file()}
    return [*sorted(present.intersection(listed) - {MANIFEST}), MANIFEST]


def _check_free(folder: Path, names: list[str]) -> None:
    earlier = _earlier(folder)
    for name in names:
        if name not in earlier and (folder / name).exists():
            raise OutputError(
                f"{folder / name} is not from an earlier report and would be overwritten: "
                "move it, or name another folder."
            )
