"""What the operator chooses when starting the server: its options and its data folder."""

import json
import re
import secrets
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from crossfix.errors import CrossfixError, OutputError
from crossfix.files import write_text

FORMAT = 2  # of the data folder, with its database
LOOPBACK = ("127.0.0.1", "localhost", "::1")

_LABEL = "crossfix.json"
_SECRET = "secret.key"
_ORIGIN = r"https?://(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?"


class Options(BaseModel, frozen=True, extra="forbid"):
    """The options of `crossfix serve`."""

    folder: Path
    host: str = LOOPBACK[0]
    port: int = 8000
    url: str = ""  # the address that people type, if it is not this machine's own
    database: str = ""  # a PostgreSQL URL; SQLite in the folder otherwise
    tiles: str = ""
    tiles_credit: str = ""
    judge: str = ""
    judge_model: str = ""
    demo: bool = False
    # The demo is spared the larger model's download, unless it is asked for.
    second_look: bool = Field(default_factory=lambda options: not options["demo"])

    def check(self) -> None:
        """Raise a CrossfixError if the options are unsafe or do not fit together."""
        if self.url and not re.fullmatch(_ORIGIN, self.url):
            raise CrossfixError(
                f"--url {self.url} is not a site's address: give one with no path, such as "
                "https://photos.example.org."
            )
        if self.host not in LOOPBACK and not self.url:
            raise CrossfixError(
                f"--host {self.host} opens the server to other machines: give the address that "
                "people will type as --url too."
            )
        if self.tiles and not (
            re.fullmatch(_ORIGIN, self.tile_origin)
            and all(part in self.tiles.replace("{-y}", "{y}") for part in ("{z}", "{x}", "{y}"))
        ):
            raise CrossfixError(
                "--tiles is not a tile URL: give one such as "
                "https://tiles.example.org/{z}/{x}/{y}.png, with a fixed host."
            )
        if self.database and not self.database.startswith(("postgres://", "postgresql://")):
            raise CrossfixError(
                "--database is not a PostgreSQL URL: give postgres://USER:PASSWORD@HOST/NAME, or "
                "leave it out for SQLite."
            )
        if self.demo and self.database:
            raise CrossfixError(
                "The demo keeps its synthetic records out of your database: leave out --database "
                "and unset CROSSFIX_DATABASE_URL."
            )
        if self.judge_model and not self.judge:
            raise CrossfixError("--judge-model names no server: give its URL as --judge too.")

    @property
    def tile_origin(self) -> str:
        return "/".join(self.tiles.split("/")[:3])

    @property
    def hosts(self) -> list[str]:
        names = (*LOOPBACK, urlsplit(self.url).hostname)
        return [f"[{name}]" if ":" in name else name for name in names if name]

    @property
    def secure(self) -> bool:
        return self.url.startswith("https:")


def claim_folder(folder: Path, *, demo: bool) -> None:
    """Start a private data folder, or check that an existing one is real or synthetic as asked."""
    if not is_data_folder(folder):
        if folder.is_file() or any(entry.name != "lost+found" for entry in folder.glob("[!.]*")):
            raise OutputError(f"{folder} holds other files than crossfix's: name a new folder.")
        _write_label(folder, demo)
    label = _read_label(folder)
    if label["format"] > FORMAT:
        raise OutputError(f"{folder} was written by a later crossfix: upgrade crossfix.")
    if label["demo"] and not demo:
        raise OutputError(f"{folder} holds the synthetic demo: add --demo, or name another folder.")
    if demo and not label["demo"]:
        raise OutputError(f"{folder} holds real data: name another folder for the demo.")
    if label["format"] < FORMAT:  # an earlier crossfix must not serve the migrated database
        _write_label(folder, demo)
    folder.chmod(0o700)
    if not (folder / _SECRET).exists():
        write_text(folder / _SECRET, secrets.token_urlsafe(50))
    (folder / _SECRET).chmod(0o600)


def is_data_folder(folder: Path) -> bool:
    return (folder / _LABEL).is_file()


def secret_key(folder: Path) -> str:
    return (folder / _SECRET).read_text(encoding="utf-8")


def _write_label(folder: Path, demo: bool) -> None:
    write_text(folder / _LABEL, json.dumps({"format": FORMAT, "demo": demo}))


def _read_label(folder: Path) -> dict[str, int]:
    try:
        label = json.loads((folder / _LABEL).read_bytes())
        return {name: int(label[name]) for name in ("format", "demo")}
    except ValueError, KeyError, TypeError:
        raise OutputError(f"{folder / _LABEL} is damaged: restore it from a backup.") from None
