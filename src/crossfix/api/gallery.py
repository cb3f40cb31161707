"""Build, open and search a gallery."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crossfix.api.imagery import LISTING, Imagery, plan_for
from crossfix.api.results import Results
from crossfix.arrays import Floats, Mask
from crossfix.choices import Recipe, Runtime
from crossfix.encoders.model import Model
from crossfix.errors import CrossfixError, GalleryError, ImageError, PositionError
from crossfix.gallery.coverage import MOST_CELLS, Coverage
from crossfix.gallery.imagery import is_whole_circle, open_copy
from crossfix.gallery.info import GalleryInfo, describe
from crossfix.gallery.store import Kind, Reference, Store
from crossfix.geo import Position, nearby, parse_distance, parse_position, to_xyz
from crossfix.images.read import find_images
from crossfix.locate.batch import batch_offsets, check_size
from crossfix.locate.candidates import candidates
from crossfix.locate.evidence import Evidence
from crossfix.locate.locator import Locator
from crossfix.locate.photo import Photo, PhotoLike
from crossfix.locate.results import Result
from crossfix.work import each, log, on_cores

if TYPE_CHECKING:
    from crossfix.evaluation.scoring import Evaluation
    from crossfix.gallery.plan import Plan
    from crossfix.geo.area import Area
    from crossfix.training.adapt import Adaptation

MOST_CANDIDATES = 100
DEFAULT_WITHIN = "2km"

_Found = tuple[Result, Evidence]  # the result still lacks its candidates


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
        model: str | Path | None = None,
        recipe: Recipe | str | None = None,
        runtime: Runtime | str = Runtime.AUTO,
        ray: str | None = None,
        **imagery: Unpack[Imagery],
    ) -> "Gallery":
        """Build a gallery, add to one, or resume a build. `ray` is a cluster's address.

        `imagery` is any of street, aerial, area, before, spacing, ground_size, credit and licence.
        """
        from crossfix.gallery.build import begun, fill, model_of, writing
        from crossfix.gallery.cluster import cluster

        folder, runtime = Path(path), Runtime(runtime)
        with cluster(ray, runtime) if ray else nullcontext(on_cores) as workers:
            plan = plan_for(imagery, begun(folder), folder / LISTING)
            log.info("%s", plan)
            with writing(folder) as store:
                chosen = model_of(store, model, Recipe(recipe) if recipe else None)
                fill(store, chosen, plan.street, plan.aerial, runtime, workers=workers)
        shutil.rmtree(folder / LISTING, ignore_errors=True)
        return cls.open(path, runtime=runtime)

    @staticmethod
    def plan(path: str | Path, **imagery: Unpack[Imagery]) -> "Plan":
        """What `build` would take in, and cost. It downloads no image and writes nothing."""
        from crossfix.gallery.build import begun

        return plan_for(imagery, begun(Path(path)))

    def adapt(self, *, seed: int = 0) -> "Adaptation":
        """Train on the gallery's own images, and keep the result only if it wins."""
        from crossfix.training.adapt import adapt

        outcome = adapt(self.store.folder, seed, self.runtime)
        self.model = Model.load(self.store.settings()["model"], self.store.folder)
        vars(self).pop("locator", None)
        return outcome

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.store, self.model, self.runtime)

    @cached_property
    def _catalogue(self) -> NDArray[np.void]:
        return self.store.catalogue()

    def info(self) -> GalleryInfo:
        """What it holds."""
        return describe(self.store, self.model)

    def coverage(self, area: "Area | None" = None, *, most_cells: int = MOST_CELLS) -> Coverage:
        """Where it has imagery, and how old."""
        images = self._catalogue
        inside = images if area is None else images[area.contains(images["lat"], images["lon"])]
        return Coverage.of(inside, most_cells)

    def nearest(self, position: Position, kind: Kind, within: float = 50) -> Reference | None:
        """The street image or aerial tile that lies nearest, if any is `within` so many metres."""
        index = self.locator.street if kind == "street" else self.locator.aerial
        rows, away = nearby(index.xyz, to_xyz(position.lat, position.lon), within)
        ids = index.references[rows[np.argsort(away)[:1]]]
        return next(iter(self.store.references_by_id(ids)), None)

    def picture(self, reference: Reference, yaw: float | None = None) -> Image.Image:
        """The whole image, or the view of a panorama at `yaw`."""
        return open_copy(self.store, reference.key, yaw)

    def is_panorama(self, reference: Reference) -> bool:
        return is_whole_circle(self.store, reference.key)

    def locate(
        self,
        photo: PhotoLike,
        *,
        near: Position | str | None = None,
        within: float | str | None = None,
        area: "Area | str | Path | None" = None,
        top: int = 10,
    ) -> Result:
        """The best places for one photo. `within` is metres, or text such as "2km"."""
        allowed = self._allowed(near, within, area, top)
        [found] = each(lambda one: self._search(Photo.read(one), allowed), [photo], "")
        return self._result(found, top)

    def locate_all(
        self,
        photos: Iterable[PhotoLike] | str | Path,
        *,
        near: Position | str | None = None,
        within: float | str | None = None,
        area: "Area | str | Path | None" = None,
        top: int = 10,
        sinkhorn: bool = False,
    ) -> Results:
        """`locate` for photos and folders of them. Unreadable ones are named and skipped.

        With `sinkhorn`, the photos compete for places, so each result depends on the others.
        """
        allowed, given, skipped = self._allowed(near, within, area, top), _expanded(photos), []

        def search(photo: PhotoLike) -> _Found | ImageError:
            try:
                return self._search(Photo.read(photo), allowed)
            except ImageError as error:
                return error

        def readable() -> Iterator[_Found]:
            for outcome in each(search, given, "Locating"):
                if isinstance(outcome, ImageError):
                    log.warning("Skipped: %s", outcome)
                    skipped.append(str(outcome))
                else:
                    yield outcome
            if len(skipped) == len(given):
                raise ImageError(
                    "There is no readable photo to locate: name a picture or a folder."
                )

        if not sinkhorn:
            return Results([self._result(one, top) for one in readable()], skipped, self.locator)
        check_size(len(given), self.locator)
        found = list(readable())
        offsets = batch_offsets(self.locator, np.stack([evidence.logits for _, evidence in found]))
        return Results([self._result(one, top, offsets) for one in found], skipped, self.locator)

    def evaluate(self, photos: str | Path, *, radius: float | str = 25) -> "Evaluation":
        """Locate a table of photos with known positions. A hit is within `radius`."""
        from crossfix.evaluation.evaluate import on_photos

        return on_photos(self.locator, Path(photos), parse_distance(str(radius)))

    def _allowed(
        self,
        near: Position | str | None,
        within: float | str | None,
        area: "Area | str | Path | None",
        top: int,
    ) -> Mask:
        if not 1 <= top <= MOST_CANDIDATES:
            raise CrossfixError(f"Cannot list {top} candidates: ask for 1 to {MOST_CANDIDATES}.")
        if area is not None:
            from crossfix.geo.area import Area

            if near is not None:
                raise PositionError("Both 'near' and 'area' say where to search: give only one.")
            return self.locator.rows_in(Area.parse(area, within))
        if near is None:
            if within is not None:
                raise PositionError("'within' has no centre: give a position as 'near' too.")
            return self.locator.everywhere
        centre = parse_position(near) if isinstance(near, str) else near
        radius = parse_distance(DEFAULT_WITHIN if within is None else str(within))
        return self.locator.rows_near(centre, radius)

    def _search(self, photo: Photo, allowed: Mask) -> _Found:
        scores = self.locator.scores(self.locator.describe(photo.image), allowed)
        blank = Result(photo.name, [], photo.camera_position, photo.preview())
        return blank, self.locator.evidence(scores, allowed)

    def _result(self, found: _Found, top: int, offsets: Floats | float = 0) -> Result:
        blank, evidence = found
        return replace(blank, candidates=candidates(self.locator, evidence, top, offsets))


def _expanded(photos: Iterable[PhotoLike] | str | Path) -> list[PhotoLike]:
    expanded: list[PhotoLike] = []
    for photo in [photos] if isinstance(photos, str | Path) else photos:
        expanded += find_images([Path(photo)]) if isinstance(photo, str | Path) else [photo]
    return expanded
