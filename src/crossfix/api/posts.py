"""Turn the photos, folders and tables of posts that a user names into a list of posts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crossfix.errors import TableError
from crossfix.images.read import find_images
from crossfix.locate.query import PhotoLike

_TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".xlsx", ".xls", ".xlsb", ".xlsm", ".ods"),
    *(".parquet", ".json", ".geojson", ".gpkg"),
}


@dataclass(frozen=True)
class Entry:
    """One file of a post, with what its row in a table says about it."""

    photo: PhotoLike | None  # None if the row names no file
    name: str | None = None  # as the table gives it, or where in the table the row is
    columns: Mapping[str, str] = field(default_factory=dict)  # all but `photo` and `post`


@dataclass(frozen=True)
class Post:
    """Files that show one spot."""

    entries: Sequence[Entry]
    name: str = ""

    @property
    def near(self) -> str | None:
        """The first position that its rows give as a hint."""
        return next(filter(None, (entry.columns.get("near") for entry in self.entries)), None)


def list_posts(given: Iterable[PhotoLike] | str | Path, *, together: bool) -> list[Post]:
    """Make a post of each file, or of each table's rows that share a `post`, or one of all."""
    posts: list[Post] = []
    for item in [given] if isinstance(given, str | Path) else given:
        if not isinstance(item, str | Path):
            posts.append(Post([Entry(item)]))
        elif Path(item).suffix.lower() in _TABLE_SUFFIXES and not Path(item).is_dir():
            posts += _read_posts(Path(item))
        else:
            posts += [Post([Entry(path)]) for path in find_images([Path(item)])]
    if together and posts:
        return [Post([entry for post in posts for entry in post.entries], "1")]
    return posts


def _read_posts(path: Path) -> list[Post]:
    from crossfix.tables import read_table, resolve
    from crossfix.tables.cells import identifiers

    table = read_table(path, expected=["photo", "image", "post", "caption"])
    if "photo" not in table:
        table = table.rename(columns={"image": "photo"})
    if "photo" not in table:
        raise TableError(f"{path} has no column photo: name the column of file names so.")
    table["post"] = identifiers(table["post"]) if "post" in table else ""
    posts: dict[str | int, list[Entry]] = {}
    for number, (line, row) in enumerate(zip(table.index, table.to_dict("records"), strict=True)):
        columns = {str(name): cell for name, cell in row.items()}
        photo, post = columns.pop("photo"), columns.pop("post")
        entry = Entry(
            resolve(path, photo) if photo else None, photo or f"{path}, line {line}", columns
        )
        posts.setdefault(post or number, []).append(entry)
    return [Post(entries, name if isinstance(name, str) else "") for name, entries in posts.items()]
