"""Turn the photos, folders and tables of posts that a user names into a list of posts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from crossfix.errors import TableError
from crossfix.images.read import find_images
from crossfix.locate.query import PhotoLike

if TYPE_CHECKING:
    import pandas as pd

_TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".xlsx", ".xls", ".xlsb", ".xlsm", ".ods"),
    *(".parquet", ".json", ".geojson", ".gpkg"),
}


@dataclass(frozen=True)
class Entry:
    """One file of a post, with what its row in a table says about it."""

    photo: PhotoLike | None  # None if the row names no file
    name: str | None = None  # as the table gives it
    columns: Mapping[str, str] = field(default_factory=dict)  # the other cells of its row
    table: Path | None = None
    line: int = 0  # of its row in that table

    @property
    def caption(self) -> str:
        return self.columns.get("caption", "")

    @property
    def origin(self) -> str:
        return f"{self.table}, line {self.line}"


@dataclass(frozen=True)
class Post:
    """Files that show one spot."""

    entries: Sequence[Entry]
    name: str = ""
    caption: str | None = None  # one that the user gave, besides those of its rows

    def captioned(self, caption: str | None) -> Post:
        """Add a caption. Rows that have none of their own show it as theirs."""
        if caption is None:
            return self
        entries = [
            replace(entry, columns={**entry.columns, "caption": entry.caption or caption})
            for entry in self.entries
        ]
        return replace(self, entries=entries, caption=caption)

    @property
    def captions(self) -> list[str]:
        given = [*(entry.caption for entry in self.entries), self.caption or ""]
        return list(dict.fromkeys(filter(str.strip, given)))

    @property
    def near(self) -> str | None:
        """The first position or name that its rows give as a hint."""
        return next(filter(None, (entry.columns.get("near") for entry in self.entries)), None)


def list_posts(
    given: Iterable[PhotoLike] | str | Path, *, together: bool = False, caption: str | None = None
) -> list[Post]:
    """Make a post of each file, or of each table's rows that share a `post`, or one of all.

    A caption is added to each post, and is a post by itself if nothing else is given.
    """
    items = [given] if isinstance(given, str | Path) else list(given)
    posts = [] if items or caption is None else [Post([Entry(None)])]
    for item in items:
        if not isinstance(item, str | Path):
            posts.append(Post([Entry(item)]))
        elif is_table(Path(item)):
            posts += posts_in(read_posts(Path(item)), Path(item))
        else:
            posts += [Post([Entry(path)]) for path in find_images([Path(item)])]
    if together and posts:
        posts = [Post([entry for post in posts for entry in post.entries], "1")]
    return [post.captioned(caption) for post in posts]


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLE_SUFFIXES and not path.is_dir()


def read_posts(path: Path, required: Sequence[str] = ()) -> pd.DataFrame:
    """Read a table of posts. Its column of file names, if it has one, is named `photo`."""
    from crossfix.tables import read_table

    table = read_table(path, required=required, expected=["photo", "image", "post", "caption"])
    if "photo" not in table:
        table = table.rename(columns={"image": "photo"})
    if "photo" not in table and "caption" not in table:
        raise TableError(
            f"{path} has no column photo or caption: name the column of file names photo, and that "
            "of the posts' words caption."
        )
    if table.columns[0] == "caption" and table.columns[1:].str.fullmatch(r"column_\d+").all():
        # In a plain list of captions, a comma is part of the text and starts no column.
        joined = [", ".join(filter(None, cells)) for cells in table.to_numpy()]
        return table[["caption"]].assign(caption=joined)
    return table


def entries_in(table: pd.DataFrame, path: Path) -> list[Entry]:
    """Make an entry of each row. File names are relative to `path`."""
    from crossfix.tables import resolve

    entries = []
    for line, row in zip(table.index, table.to_dict("records"), strict=True):
        columns = {str(name): cell for name, cell in row.items()}
        name = columns.pop("photo", "") or None
        entries.append(Entry(name and resolve(path, name), name, columns, path, line))
    return entries


def posts_in(table: pd.DataFrame, path: Path) -> list[Post]:
    """Group the rows of a table into posts."""
    from crossfix.tables.cells import identifiers

    names = identifiers(table["post"]) if "post" in table else [""] * len(table)
    entries = entries_in(table.drop(columns="post", errors="ignore"), path)
    posts: dict[str | int, list[Entry]] = {}
    for number, (name, entry) in enumerate(zip(names, entries, strict=True)):
        posts.setdefault(name or number, []).append(entry)
    return [Post(entries, name if isinstance(name, str) else "") for name, entries in posts.items()]
