"""Put a report's files in a folder, all or none, among whatever else is kept there."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from crossfix.errors import OutputError
from crossfix.files import replacing, together, write_text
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
    with together(folder / PAGE, obsolete=[folder / name for name in _earlier(folder)]):
        write_text(folder / MANIFEST, "\n".join(files))
        for name, content in files.items():
            if isinstance(content, bytes):
                with replacing(folder / name) as scratch:
                    scratch.write_bytes(content)
            else:
                write_table(content, folder / name)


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
