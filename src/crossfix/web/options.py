"""What the operator chooses when starting the server."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel

from crossfix.errors import CrossfixError

LOOPBACK = ("127.0.0.1", "localhost", "::1")

_ORIGIN = r"https?://(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?"


class Options(BaseModel, frozen=True, extra="forbid"):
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

    def check(self) -> None:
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
