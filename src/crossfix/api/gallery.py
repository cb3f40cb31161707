"""Build, open and search a gallery."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from crossfix.api.results import Results
from crossfix.choices import Recipe, Runtime
from crossfix.encoders.model import Model
from crossfix.errors import CrossfixError, GalleryError, ImageError, PositionError
from crossfix.gallery.info import GalleryInfo, describe
from crossfix.gallery.store import Store
from crossfix.geo import Position, parse_distance, parse_position
from crossfix.images.read import find_images
from crossfix.locate.locator import Locator
from crossfix.locate.photo import Photo, PhotoLike
from crossfix.locate.results import Result
from crossfix.work import each, log

if TYPE_CHECKING:
    from crossfix.arrays import Mask
    from crossfix.evaluation.scoring import Evaluation

MOST_CANDIDATES = 100
DEFAULT_WITHIN = "2km"


class Gallery:
    """The searchable places of an area. Make one with `build`, or `open` one."""

    def __init__(self, store: Store, runtime: Runtime) -> None:
        settings = store.settings()
        if not settings.get("built"):
            raise GalleryError(f"{store.folder} is unfinished: run its build again to resume it.")
        if settings["building"]:
            log.warning("A build of %s is unfinished: using it as it was before.", store.folder)
        self.store, self.runtime = store, runtime
        self.model = Model.load(settings["model"], store.folder)

    @classmethod
    def open(cls, path: str | Path, *, runtime: Runtime | str = Runtime.AUTO) -> "Gallery":
        return cls(Store(Path(path)), Runtime(runtime))

    @classmethod
    def build(
        cls,
        path: str | Path,
        *,
        street: str | Path,
        model: str | Path | None = None,
        recipe: Recipe | str | None = None,
        runtime: Runtime | str = Runtime.AUTO,
    ) -> "Gallery":
        """Build a gallery from a table or folder of images, add to one, or resume a build."""
        from crossfix.gallery.build import build
        from crossfix.sources.local import local_pictures

        build(
            Path(path),
            local_pictures(Path(street)),
            model=model,
            recipe=Recipe(recipe) if recipe else None,
            runtime=Runtime(runtime),
        )
        return cls.open(path, runtime=runtime)

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.store, self.model, self.runtime)

    def info(self) -> GalleryInfo:
        return describe(self.store, self.model)

    def locate(
        self,
        photo: PhotoLike,
        *,
        near: Position | str | None = None,
        within: float | str | None = None,
        top: int = 10,
    ) -> Result:
        """The best places for one photo. `within` is metres, or text such as "2km"."""
        allowed = self._allowed(near, within, top)
        [result] = each(lambda one: self.locator.locate(Photo.read(one), allowed, top), [photo], "")
        return result

    def locate_all(
        self,
        photos: Iterable[PhotoLike] | str | Path,
        *,
        near: Position | str | None = None,
        within: float | str | None = None,
        top: int = 10,
    ) -> Results:
        """`locate` for photos and folders of them. Unreadable ones are named and skipped."""
        allowed, locator = self._allowed(near, within, top), self.locator

        def one(photo: PhotoLike) -> Result | str:
            try:
                return locator.locate(Photo.read(photo), allowed, top)
            except ImageError as error:
                log.warning("Skipped: %s", error)
                return str(error)

        outcomes = list(each(one, _expanded(photos), "Locating"))
        results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
        if not results:
            raise ImageError("There is no readable photo to locate: name a picture or a folder.")
        return Results(
            results, [outcome for outcome in outcomes if isinstance(outcome, str)], locator
        )

    def evaluate(self, photos: str | Path, *, radius: float | str = 25) -> "Evaluation":
        """Locate a table of photos with known positions. A hit is within `radius`."""
        from crossfix.evaluation.photos import evaluate_photos

        places = len(self.store.references())
        return evaluate_photos(self.locator, Path(photos), parse_distance(str(radius)), places)

    def _allowed(self, near: Position | str | None, within: float | str | None, top: int) -> "Mask":
        if not 1 <= top <= MOST_CANDIDATES:
            raise CrossfixError(f"Cannot list {top} candidates: ask for 1 to {MOST_CANDIDATES}.")
        if near is None and within is not None:
            raise PositionError("'within' has no centre: give a position as 'near' too.")
        radius = parse_distance(DEFAULT_WITHIN if within is None else str(within))
        return self.locator.rows_near(
            parse_position(near) if isinstance(near, str) else near, radius
        )


def _expanded(photos: Iterable[PhotoLike] | str | Path) -> list[PhotoLike]:
    expanded: list[PhotoLike] = []
    for photo in [photos] if isinstance(photos, str | Path) else photos:
        expanded += find_images([Path(photo)]) if isinstance(photo, str | Path) else [photo]
    return expanded
