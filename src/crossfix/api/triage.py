"""Triage a batch of photos and videos."""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd
from pydantic import ConfigDict, TypeAdapter

from crossfix.api.posts import Entry, entries_in, is_table, read_posts
from crossfix.cache import remembered
from crossfix.choices import Runtime
from crossfix.errors import FingerprintError, ImageError, TableError
from crossfix.files import PLAIN_FORMATS, check_format, is_among, refuse_overwriting
from crossfix.images.read import find_images, has_picture_extension, open_file
from crossfix.images.video import is_video
from crossfix.locate.results import free_name
from crossfix.tables import numbers, read_table, write_table
from crossfix.tables.read import read_parts
from crossfix.triage import Assessment, Triage
from crossfix.triage.fingerprint import VERSION, fingerprint_frames, read_frames
from crossfix.triage.reposts import Reposts
from crossfix.work import log, parallel_map

Paths = Iterable[str | Path] | str | Path

_COLUMNS = [
    "photo", "relevant", "kind", "hazard", "lifeline", "damage", "duplicate_of", "duplicate_in",
    "error", "fingerprint", "seconds",
]  # fmt: skip
_NUMBERS = ["relevant", "seconds"]
_IDENTITY = ["photo", "fingerprint"]  # the columns that tell one row from another
_Name = tuple[str, str | None]  # a photo, and the earlier folder or table that holds it
_BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


def triage_photos(
    photos: Paths,
    *,
    earlier: Paths = (),
    output: str | Path | None = None,
    model: str | Path | None = None,
    runtime: Runtime | str = Runtime.AUTO,
) -> pd.DataFrame:
    """Suggest which photos and videos show a disaster, and find reposts.

    Args:
        photos: Files, folders of them, and tables of posts, whose other columns are kept.
        earlier: Photos, folders or saved results in which to look for originals too.
        output: A .csv, .json or .parquet file to write. If it is also in `earlier`, it keeps its
            rows, and those of this batch are added.
        model: A SigLIP model, by hub name or folder.
        runtime: How the model is run.

    Returns:
        A row for every file of this batch, in order. An unreadable one has only its `error`,
        and a table's row without a photo has only its own columns.
        `duplicate_of` names the first photo with the same picture, in `earlier` or in this batch.

    Raises:
        ImageError: No photo can be read.
        TableError: A table of posts or an earlier result cannot be read.
        OutputError: The output cannot be written, or is one of the photos.
        ModelError: The model cannot be found or loaded.
    """
    given, sources = _paths(photos), _paths(earlier)
    if output:
        check_format(Path(output), PLAIN_FORMATS)
        refuse_overwriting(output, given)
    # A folder may hold this command's own tables, which are no photos.
    tables = [path for path in [*sources, output] if path and _is_table(Path(path))]
    entries = [entry for path in given for entry in _entries(path, tables, len(given) == 1)]
    files = [entry.photo for entry in entries if isinstance(entry.photo, Path)]
    if not files:
        raise ImageError("There is no photo to triage: name a picture, or a folder that has some.")
    triage, reposts = Triage(model, runtime), Reposts[_Name]()
    for source in sources:
        if _is_table(source):
            _add_table(source, reposts)
        else:
            _add_photos(source, [*files, *tables], reposts)

    batch = _assess_batch(entries, triage, reposts)
    if output and is_among(output, sources):
        return _append(batch, Path(output))
    if output:
        write_table(batch, Path(output))
    return batch


def _entries(path: Path, own_tables: Sequence[str | Path], is_alone: bool) -> list[Entry]:
    """List a table's rows in order, or else the files at a path."""
    if is_table(path) and not is_among(path, own_tables):
        try:
            return entries_in(read_posts(path), path)
        except TableError:
            if is_alone:  # Among other files it gets a row of its own, as any that is unreadable.
                raise
    return [Entry(file) for file in find_images([path]) if not is_among(file, own_tables)]


def _assess_batch(
    entries: Sequence[Entry], triage: Triage, reposts: Reposts[_Name]
) -> pd.DataFrame:
    rows: list[dict[str, object]] = []
    originals: dict[_Name, _Name] = {}
    files = {at: entry.photo for at, entry in enumerate(entries) if isinstance(entry.photo, Path)}
    outcomes = _cached_map(
        triage.assess, [*files.values()], Assessment, triage.identity, "Triaging"
    )
    for at, (path, outcome) in zip(files, outcomes, strict=True):
        file = entries[at].name or path
        if isinstance(outcome, ImageError):
            rows.append({"photo": str(file), "error": str(outcome)})
            continue
        name, row = (str(file), None), vars(outcome) | {"kind": outcome.kind.value}
        if match := reposts.original_of(outcome.fingerprint):
            originals[name] = originals.get(match, match)
            row["duplicate_of"], row["duplicate_in"] = originals[name]
        reposts.add(name, outcome.fingerprint)
        rows.append(
            row | {"photo": str(file), "fingerprint": b64encode(outcome.fingerprint).decode()}
        )
    table = pd.DataFrame(rows, list(files), _COLUMNS)
    if table["error"].notna().all():
        raise ImageError("There is no readable photo to triage: name a picture or a folder.")
    table = table.astype(dict.fromkeys(_COLUMNS, "string") | dict.fromkeys(_NUMBERS, float))
    table = table.round(6).reindex(range(len(entries)))
    for heading, cells in pd.DataFrame(
        [entry.columns for entry in entries], dtype="string"
    ).items():
        table[free_name(str(heading), table.columns)] = cells
    return table


def _append(batch: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Add a batch to a saved result, which keeps its rows and any columns that a person added.

    A photo that is there already is not added again. The batch is returned, and in it such a photo
    is no repost of itself.
    """
    saved = _read_saved(path)
    is_saved = _identities(batch).isin(_identities(saved))
    write_table(pd.concat([saved, batch[~is_saved]]), path)
    is_itself = is_saved & batch["duplicate_of"].eq(batch["photo"]).fillna(False)
    batch.loc[is_itself, ["duplicate_of", "duplicate_in"]] = None
    return batch


def _identities(table: pd.DataFrame) -> pd.MultiIndex:
    """Tell rows apart by their photo, or else by their caption."""
    cells = table.reindex(columns=[*_IDENTITY, "caption"]).astype("string").fillna("")
    return pd.MultiIndex.from_frame(
        cells.assign(caption=cells["caption"].where(cells["photo"].eq(""), ""))
    )


def _read_saved(path: Path) -> pd.DataFrame:
    """Read a saved result, with a person's own columns under their own names and types."""
    part = read_parts(path, required=_IDENTITY)[0]
    saved = part.table.astype("string").replace("", None)
    for name in saved.columns.intersection(_NUMBERS):
        if (values := numbers(part.table[name])).count() == saved[name].count():
            saved[name] = values
    if len(saved.columns) == len(part.original.columns) and part.original.columns.is_unique:
        for name, heading in zip(part.table.columns, part.original.columns, strict=True):
            if heading and name not in _COLUMNS:
                saved = saved.assign(**{name: part.original[heading]}).rename(
                    columns={name: heading}
                )
    return saved


def _is_table(path: Path) -> bool:
    return not (path.is_dir() or has_picture_extension(path) or is_video(path))


def _add_photos(source: Path, leave_out: Sequence[str | Path], reposts: Reposts[_Name]) -> None:
    """Add earlier photos to the index, except the batch's own, since none is its own repost."""
    if not source.exists() or not (found := find_images([source])):
        raise ImageError(f"There is no earlier photo in {source}: check the path.")
    own = {Path(file).resolve() for file in leave_out}
    files = [file for file in found if file.resolve() not in own]
    for file, outcome in _cached_map(_fingerprint, files, bytes, VERSION, "Reading earlier photos"):
        if not isinstance(outcome, ImageError):
            reposts.add((str(file), str(source)), outcome)


def _add_table(source: Path, reposts: Reposts[_Name]) -> None:
    """Add the fingerprints of a saved result to the index."""
    table = read_table(source, required=_IDENTITY)
    for line, photo, text in table.loc[table["fingerprint"].ne(""), _IDENTITY].itertuples():
        try:
            reposts.add((photo, str(source)), b64decode(text))
        except (FingerprintError, ValueError) as error:
            raise TableError(
                f"The fingerprint in line {line} of {source} is damaged or from another version "
                "of crossfix: give the folder of those photos instead."
            ) from error


def _cached_map[Value](
    job: Callable[[Path], Value],
    files: Sequence[Path],
    value_type: type[Value],
    depends_on: object,
    label: str,
) -> Iterator[tuple[Path, Value | ImageError]]:
    """Run a job on each file, and warn of those that cannot be read.

    Each outcome is cached under the file's content, so that a batch resumes where it stopped.
    """
    adapter = TypeAdapter(tuple[value_type], config=_BASE64)  # type: ignore[valid-type]

    def cached(file: Path) -> Value | ImageError:
        try:
            digest = hashlib.sha256()
            with open_file(file) as content:
                while block := content.read(2**20):
                    digest.update(block)
            key = "triage", depends_on, digest.hexdigest()
            return remembered(adapter, key, lambda: (job(file),))[0]
        except ImageError as error:
            log.warning("Skipped: %s", error)
            return error

    return zip(files, parallel_map(cached, files, label), strict=True)


def _fingerprint(file: Path) -> bytes:
    return fingerprint_frames(read_frames(file)[0])


def _paths(given: Paths) -> list[Path]:
    return [Path(path) for path in ([given] if isinstance(given, str | Path) else given)]
