"""Build, open, correct and search a gallery."""

from __future__ import annotations  # inspect.signature would fail on the TYPE_CHECKING imports

import shutil
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crossfix.api.imagery import LISTING, Imagery, plan_for
from crossfix.api.locating import locate_batch, locate_one, search_options
from crossfix.api.posts import Entry, Post, list_posts
from crossfix.api.results import Results
from crossfix.choices import RecipeName, Runtime
from crossfix.encoders.model import Model
from crossfix.errors import GalleryError
from crossfix.gallery.coverage import MOST_CELLS, Coverage
from crossfix.gallery.imagery import is_whole_circle, open_copy
from crossfix.gallery.info import GalleryInfo, describe
from crossfix.gallery.maps import DOWNLOAD, MAP_FILE, add_map, open_map, read_area
from crossfix.gallery.store import ImageryType, Reference, Store
from crossfix.geo import Position, nearby, parse_distance, to_xyz
from crossfix.locate.pipeline import Locator
from crossfix.locate.query import PhotoLike
from crossfix.locate.recipes import indexers_for
from crossfix.locate.results import Candidate, Result
from crossfix.work import log, on_cores

if TYPE_CHECKING:
    from crossfix.evaluation.scoring import Evaluation
    from crossfix.gallery.plan import Plan
    from crossfix.geo.area import Area
    from crossfix.locate.footprints import AerialView
    from crossfix.osm.gazetteer import Gazetteer
    from crossfix.reasoning.judge import Judge

_CLOSEST_ZOOM = 22


class Gallery:
    """The searchable places of an area. Make one with `build`, or `open` one.

    Many threads may search one gallery at once.
    """

    def __init__(self, store: Store, runtime: Runtime) -> None:
        settings = store.settings()
        self.has_imagery = bool(settings.get("built"))
        if not self.has_imagery and not (store.folder / MAP_FILE).exists():
            raise GalleryError(f"{store.folder} is unfinished: run its build again to resume it.")
        if settings.get("building"):
            log.warning("A build of %s is unfinished: using it as it was before.", store.folder)
        self.store, self.runtime = store, runtime
        self._model = Model.load(settings["model"], store.folder) if self.has_imagery else None
        self._edition = settings.get("edition")

    @classmethod
    def open(cls, path: str | Path, *, runtime: Runtime | str = Runtime.AUTO) -> Gallery:
        """Open a gallery. Nothing in its folder is changed, and no model is loaded yet.

        Args:
            path: The gallery's folder.
            runtime: Where the model runs.

        Raises:
            GalleryError: The folder holds no finished gallery, or one of a later format.
        """
        return cls(Store(Path(path)), Runtime(runtime))

    @classmethod
    def build(
        cls,
        path: str | Path,
        *,
        map: str | Path | Sequence[str | Path] | None = None,
        model: str | Path | None = None,
        recipe: RecipeName | str | None = None,
        runtime: Runtime | str = Runtime.AUTO,
        ray: str | None = None,
        **imagery: Unpack[Imagery],
    ) -> Gallery:
        """Build a gallery, add to one, mend one, or resume a build.

        Args:
            path: The gallery's folder, or a new one.
            map: OpenStreetMap extracts or vector files of streets and addresses, or "osm" to
                download the area. They replace any earlier map. A map needs no imagery.
            model: A backbone by hub name or folder, or the folder of a trained model.
            recipe: "default" or "paper". A gallery keeps the model and recipe of its first build.
            runtime: Where the model runs.
            ray: The address of a running Ray cluster to encode on.
            **imagery: Any of street, aerial, area, before, spacing, ground_size, credit and
                licence.

        Returns:
            The finished gallery, opened.

        Raises:
            GalleryError: There is too little imagery, or another process is building it.
            MapError: The map cannot be read.
            ServiceError: An imagery service cannot be reached, or refuses.
        """
        from crossfix.gallery.build import writing

        folder, area = Path(path), imagery.get("area")
        maps = [map] if isinstance(map, str | Path) else list(map or ())
        # A map comes first, since the area may be a name on it, unless it is to cover the imagery.
        follows_imagery = DOWNLOAD in maps and area is None
        if maps and not follows_imagery:
            with writing(folder) as store:
                add_map(store, maps, read_area(area, store) if area and DOWNLOAD in maps else None)
        if not maps or imagery.get("street") or imagery.get("aerial"):
            cls._add_imagery(folder, imagery, model, recipe, Runtime(runtime), ray)
        if follows_imagery:
            with writing(folder) as store:
                add_map(store, maps, None)
        return cls.open(path, runtime=runtime)

    @staticmethod
    def _add_imagery(
        folder: Path,
        imagery: Imagery,
        model: str | Path | None,
        recipe: RecipeName | str | None,
        runtime: Runtime,
        ray: str | None,
    ) -> None:
        from crossfix.gallery.build import existing_store, model_of, update, writing
        from crossfix.gallery.ray_workers import ray_workers

        with ray_workers(ray, runtime) if ray else nullcontext(on_cores) as workers:
            plan = plan_for(imagery, existing_store(folder), folder / LISTING)
            log.info("%s", plan)
            with writing(folder) as store:
                chosen = model_of(store, model, RecipeName(recipe) if recipe else None)
                indexers = indexers_for(store, chosen, runtime)
                update(
                    store, indexers, {"street": plan.street, "aerial": plan.aerial}, workers=workers
                )
        shutil.rmtree(folder / LISTING, ignore_errors=True)

    @staticmethod
    def plan(path: str | Path, **imagery: Unpack[Imagery]) -> Plan:
        """Work out what `build` would take in and cost, without downloading or writing images."""
        from crossfix.gallery.build import existing_store

        return plan_for(imagery, existing_store(Path(path)))

    def remove(
        self,
        images: Iterable[str | Path] | str | Path = (),
        *,
        area: Area | str | Path | None = None,
    ) -> list[Reference]:
        """Withdraw images, and delete their copies and features.

        Args:
            images: The names that results show as `reference`, or paths of the source files.
            area: Also withdraw every image in this area.

        Returns:
            The images that were withdrawn.

        Raises:
            GalleryError: A name or the area fits no image, or no image would remain. Nothing is
                withdrawn then.
        """
        from crossfix.gallery.build import update, writing
        from crossfix.gallery.removal import images_to_withdraw

        names = [images] if isinstance(images, str | Path) else list(images)
        model = self.model
        with writing(self.store.folder) as store:
            chosen = images_to_withdraw(
                store, names, None if area is None else read_area(area, store)
            )
            indexers = indexers_for(store, model, self.runtime)
            update(store, indexers, {}, withdraw=set(chosen), fewest=1)
        for cached in "locator", "_catalogue":
            vars(self).pop(cached, None)
        self._edition = self.store.settings().get("edition")
        return chosen

    def changed(self) -> bool:
        """Tell whether the folder has been rebuilt, so that the gallery must be opened again."""
        return bool(self.store.settings().get("edition") != self._edition)

    def warm_up(self) -> None:
        """Load the index and the model now, so that the first search is as quick as the others."""
        self.locate(Image.new("RGB", (64, 48)), top=1)

    @property
    def model(self) -> Model:
        if self._model is None:
            raise GalleryError(
                f"{self.store.folder} has a map but no imagery: add some with --street or --aerial."
            )
        return self._model

    @cached_property
    def gazetteer(self) -> Gazetteer | None:
        return open_map(self.store)

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.store, self._model, self.runtime, self.gazetteer)

    @cached_property
    def _catalogue(self) -> NDArray[np.void]:
        return self.store.catalogue()

    def info(self) -> GalleryInfo:
        """Summarise what the gallery holds."""
        return describe(self.store, self._model, self.gazetteer)

    def coverage(self, area: Area | None = None, *, most_cells: int = MOST_CELLS) -> Coverage:
        """Count the imagery and find its age on a grid of at most `most_cells` squares."""
        images = self._catalogue
        inside = images if area is None else images[area.contains(images["lat"], images["lon"])]
        return Coverage.of(inside, most_cells)

    def nearest(
        self, position: Position, kind: ImageryType, within: float = 50
    ) -> Reference | None:
        """Find the nearest "street" image or "aerial" tile, if one is `within` so many metres."""
        index = self.locator.index.street if kind == "street" else self.locator.index.aerial
        rows, away = nearby(index.xyz, to_xyz(position.lat, position.lon), within)
        ids = index.references[rows[np.argsort(away)[:1]]]
        return next(iter(self.store.references_by_id(ids)), None)

    def place_name(self, position: Position, radius: float = 0) -> str:
        """Name a position as people would, or give "" where the gallery's map has no name for it.

        Args:
            position: The position to name.
            radius: The metres by which it may be off. From 300 the cross street is left out, and
                with infinity the street too.
        """
        if self.gazetteer is None:
            return ""
        from crossfix.osm.places import place_name

        return place_name(self.gazetteer, position, vague=radius)

    def map_tile(self, zoom: int, column: int, row: int) -> Image.Image:
        """Draw a tile of the gallery's map, 768 pixels wide, in the usual XYZ scheme.

        Whoever shows it must also show `gallery.gazetteer.credit`.

        Raises:
            GalleryError: The gallery has no map, or there is no such tile.
        """
        if self.gazetteer is None:
            raise GalleryError(f"{self.store.folder} has no map: add one with --map.")
        if not (0 <= zoom <= _CLOSEST_ZOOM and 0 <= min(column, row) <= max(column, row) < 2**zoom):
            raise GalleryError(f"There is no tile {zoom}/{column}/{row}: check its numbers.")
        from crossfix.osm.draw import draw_map, tile_box

        box = tile_box(zoom, column, row)
        return draw_map(self.gazetteer, box, (384, 384), density=2, credit=False)

    def picture(self, reference: Reference, yaw: float | None = None) -> Image.Image:
        """Open the gallery's copy of an image, or the view of a panorama at `yaw`."""
        return open_copy(self.store, reference.key, yaw)

    def aerial_views(self, candidate: Candidate) -> list[AerialView]:
        """Draw the aerial imagery as the camera of a candidate from the air would see it.

        Returns:
            One picture, or the oldest and the newest where the gallery has several dates. There is
            none for a candidate without a footprint, or whose imagery has been withdrawn.
        """
        from crossfix.locate.footprints import aerial_views

        return aerial_views(self.locator.index.ground, candidate)

    def image_path(self, key: str) -> Path:
        """Give the JPEG file that is the gallery's copy of the image with this `Reference.key`."""
        return self.store.image_path(key)

    def is_panorama(self, reference: Reference) -> bool:
        """Tell whether an image is a panorama, from which `picture` can cut views."""
        return is_whole_circle(self.store, reference.key)

    def locate(
        self,
        photo: PhotoLike | None = None,
        *,
        caption: str | None = None,
        near: Position | str | None = None,
        within: float | str | None = None,
        area: Area | str | Path | None = None,
        top: int = 10,
        thorough: bool = False,
    ) -> Result:
        """Find the most probable places for one photo or video, a caption, or both.

        Of a video or a collage that shows several places, this gives the surest one. `locate_all`
        gives them all.

        Args:
            photo: A path, the bytes of a file, or a Pillow image.
            caption: The words of the post, which are looked up on the gallery's map.
            near: Offer only places around this position, or this name on the map.
            within: How far from `near`, as metres or as text such as "500m". The default is 2 km.
            area: Offer only places in this area, instead of `near`.
            top: How many candidates to give, at most 100.
            thorough: Give a photo that is not `likely` a second look with a larger model.

        Returns:
            The candidates, best first, each with a confidence and a verdict. There are none if only
            words could be searched for, and they name no place.

        Raises:
            ImageError: The photo cannot be read.
            PositionError: A position, distance or area cannot be understood.
            GalleryError: The gallery is damaged, has no imagery where it was asked to look, or has
                no map for a caption without a photo.
            MapError: `near` or `area` names no place on the map, or several.
            ModelError: The model of the second look cannot be downloaded.
        """
        post = Post([Entry(photo)]).captioned(caption)
        options = search_options(
            self.locator, near, within, area, top, thorough=thorough, posts=[post]
        )
        return locate_one(self.locator, post, options)

    def locate_all(
        self,
        photos: Iterable[PhotoLike] | str | Path = (),
        *,
        caption: str | None = None,
        near: Position | str | None = None,
        within: float | str | None = None,
        area: Area | str | Path | None = None,
        top: int | None = None,
        together: bool = False,
        thorough: bool = False,
        sinkhorn: bool = False,
    ) -> Results:
        """Locate many photos on all cores. Files that cannot be read are named and skipped.

        Args:
            photos: Photos and videos as `locate` takes them, folders, and tables of posts.
            caption: Words that go with every photo. A table can give each row its own.
            near: As for `locate`, like `within`, `area` and `thorough`.
            top: How many candidates to give for each photo. Without it there are 10, of which
                GIS formats get only the first.
            together: Take all photos to show one spot, and pool their evidence.
            sinkhorn: Let the photos compete for places, so that each result depends on the others.

        Returns:
            A result for each photo, in order, and the reason for each file that was skipped. A
            video or a collage has a result for each place that it shows.

        Raises:
            ImageError: No photo can be read.
        """
        posts = list_posts(photos, together=together, caption=caption)
        options = search_options(
            self.locator, near, within, area, top, thorough=thorough, posts=posts
        )
        return locate_batch(self.locator, posts, options, sinkhorn=sinkhorn)

    def judge(self, result: Result, judge: Judge) -> Result:
        """Add a judge's opinion to the first candidates of a result whose verdict is `review`."""
        from crossfix.api.judging import with_opinions

        return with_opinions([result], self.store, judge)[0]

    def evaluate(
        self, photos: str | Path, *, radius: float | str = 25, thorough: bool = False
    ) -> Evaluation:
        """Measure the accuracy on photos or posts whose positions are known.

        Args:
            photos: A table with the columns image, lat and lon, or a table of posts with lat and
                lon. Posts are scored by their words, by their pixels, and by both.
            radius: How near to the truth a candidate must be, as metres or as text.
            thorough: Give each photo that is not `likely` a second look with a larger model.

        Returns:
            The outcome for each photo, from which recalls and intervals are computed.

        Raises:
            TableError: The table, or every photo in it, cannot be read.
        """
        from crossfix.api.evaluating import evaluate_table

        return evaluate_table(
            self.locator, Path(photos), parse_distance(str(radius)), thorough=thorough
        )
