"""Render the town and run the real pipeline on it."""

from dataclasses import dataclass
from pathlib import Path

from crossfix.api.archive import import_archive
from crossfix.api.gallery import Gallery
from crossfix.api.report import write_report
from crossfix.demo.archive import write_export
from crossfix.demo.dataset import write_town
from crossfix.demo.flight import GROUND_SIZE, write_flight
from crossfix.errors import OutputError
from crossfix.evaluation.scoring import Evaluation
from crossfix.files import write_text
from crossfix.work import log

NOTE = "This town is synthetic: its figures say nothing about real photos."

_PHOTOS_ON_PAGE = 8


@dataclass(frozen=True)
class Demo:
    evaluation: Evaluation
    page: Path
    report: Path


def run_demo(folder: str | Path = "crossfix-demo", *, places: int = 36, seed: int = 0) -> Demo:
    """Leaves pictures, tables, a gallery, result.html, an archive and its report in `folder`."""
    folder = Path(folder)
    _claim(folder, f"{NOTE}\nPlaces: {places}. Seed: {seed}.\n")
    log.info("Rendering a synthetic town of %d places.", places)
    write_town(folder, places=places, seed=seed)
    write_flight(folder, places=places, seed=seed)
    log.info("Building its gallery.")
    Gallery.build(folder / "gallery", aerial=folder / "orthophoto.tif", ground_size=GROUND_SIZE)
    gallery = Gallery.build(
        folder / "gallery", street=folder / "street.csv", aerial=folder / "aerial.csv"
    )
    log.info("Locating its flood photos, from the ground and from the air.")
    shown = sorted((folder / "photos").iterdir())[:_PHOTOS_ON_PAGE]
    shown += sorted((folder / "air").iterdir())
    gallery.locate_all(shown, top=5).save(page := folder / "result.html", note=NOTE)
    log.info("Reporting on a synthetic archive.")
    write_export(export := folder / "records.csv", seed)
    import_archive(export, archive := folder / "archive.parquet")
    report = write_report(archive, folder / "report")
    return Demo(gallery.evaluate(folder / "photos.csv"), page, report.page)


def _claim(folder: Path, about: str) -> None:
    """Write only into an empty folder, or over the same town."""
    label = folder / "SYNTHETIC.txt"
    is_same_town = label.is_file() and label.read_text(encoding="utf-8") == about
    if not is_same_town and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise OutputError(f"{folder} holds other files than this demo's: name a new folder.")
    write_text(label, about)
