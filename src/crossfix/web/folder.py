"""The data folder: private to its owner, and either real or the demo's."""

import json
import secrets
from pathlib import Path

from crossfix.errors import OutputError
from crossfix.files import write_text

FORMAT = 1

_LABEL = "crossfix.json"
_SECRET = "secret.key"


def claim(folder: Path, *, demo: bool) -> None:
    """Start a data folder, or check that an existing one is of the right kind."""
    if not is_data_folder(folder):
        if folder.is_file() or any(one.name != "lost+found" for one in folder.glob("[!.]*")):
            raise OutputError(f"{folder} holds other files than crossfix's: name a new folder.")
        write_text(folder / _LABEL, json.dumps({"format": FORMAT, "demo": demo}))
    label = _label(folder)
    if label["format"] > FORMAT:
        raise OutputError(f"{folder} was written by a later crossfix: upgrade crossfix.")
    if label["demo"] and not demo:
        raise OutputError(f"{folder} holds the synthetic demo: add --demo, or name another folder.")
    if demo and not label["demo"]:
        raise OutputError(f"{folder} holds real data: name another folder for the demo.")
    folder.chmod(0o700)
    if not (folder / _SECRET).exists():
        write_text(folder / _SECRET, secrets.token_urlsafe(50))
    (folder / _SECRET).chmod(0o600)


def is_data_folder(folder: Path) -> bool:
    return (folder / _LABEL).is_file()


def secret_key(folder: Path) -> str:
    return (folder / _SECRET).read_text(encoding="utf-8")


def _label(folder: Path) -> dict[str, int]:
    try:
        label = json.loads((folder / _LABEL).read_bytes())
        return {name: int(label[name]) for name in ("format", "demo")}
    except (ValueError, KeyError, TypeError):
        raise OutputError(f"{folder / _LABEL} is damaged: restore it from a backup.") from None
