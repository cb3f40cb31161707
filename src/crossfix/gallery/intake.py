"""Copy or download pictures into a gallery, and work out which earlier images they replace."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain

import numpy as np
from PIL import Image

from crossfix.arrays import Floats, Ints, evenly_spaced, normalize
from crossfix.errors import GalleryError, ImageError
from crossfix.gallery import indexing
from crossfix.gallery.imagery import copy_picture, open_copy
from crossfix.gallery.store import ImageryType, Reference, Store, path_hash
from crossfix.geo import Position
from crossfix.sources.picture import Gap, Picture
from crossfix.work import cores, in_threads, log, progress

DOWNLOADS = 32  # at a time

_AHEAD = 4096  # pictures that may wait on disk for the encoder
_BAND = 0.005  # degrees of latitude
_SAME_POSITION = 1  # metres
_SAME_PICTURE = 0.85  # correlation of two thumbnails, which a blur or a small mask stays above


class Intake:
    """Takes in the pictures of one type. `references` is complete once `keys` is exhausted."""

    def __init__(self, store: Store, kind: ImageryType, earlier: Sequence[Reference]) -> None:
        self._store, self._kind = store, kind
        self._earlier = [reference for reference in earlier if reference.kind == kind]
        self._gaps: list[Position] = []
        self._origins: set[tuple[str, str]] = set()
        self._ground_sizes: dict[str, float] = {}
        self.references: list[Reference] = []

    def keys(self, pictures: Sequence[Picture]) -> Generator[str]:
        """Yield the key of each new image as soon as its copy is on disk, then the earlier keys."""
        given: list[Reference] = []
        seen: set[str] = set()
        threads = DOWNLOADS if any(picture.download for picture in pictures) else cores()
        ordered = _in_encoding_order(pictures)
        with closing(in_threads(self._copy, ordered, threads, ahead=_AHEAD)) as copies:
            label = f"{self._kind.capitalize()} images"
            for reference in filter(None, progress(copies, len(pictures), label)):
                given.append(reference)
                if reference.key not in seen:
                    seen.add(reference.key)
                    yield reference.key
        if self._gaps:
            message = "The service has no %s imagery at %d places, such as %s."
            log.warning(message, self._kind, len(self._gaps), self._gaps[0])
        if pictures and not given:
            raise GalleryError(
                f"None of the {len(pictures):,} {self._kind} images could be used: mend those "
                "named above, or check that the source covers the area."
            )
        self._store.add_origins(self._origins)
        self._store.add_ground_sizes(self._ground_sizes)
        # An image that is given again takes its new position and credit.
        kept = [reference for reference in self._earlier if reference.key not in seen]
        if outdated := self._outdated(kept, given):
            log.info("Replacing %d %s images that have changed.", len(outdated), self._kind)
            kept = [reference for reference in kept if reference not in outdated]
        merged = list({reference.id: reference for reference in chain(kept, given)}.values())
        order = _spatial_order([(reference.lat, reference.lon) for reference in merged])
        self.references = [merged[at] for at in order]
        others = sorted({reference.key for reference in kept})
        yield from progress(others, len(others), f"Earlier {self._kind} images")

    def _copy(self, picture: Picture) -> Reference | None:
        try:
            reference = copy_picture(self._store, picture, self._kind)
        except Gap:
            self._gaps.append(picture.position)
            return None
        except ImageError as error:
            log.warning("%s skipped: %s", picture.source, error)
            return None
        if picture.ground_size:
            self._ground_sizes[reference.key] = picture.ground_size
        if picture.path:
            self._origins.add((reference.key, path_hash(picture.path)))
        return reference

    def _outdated(self, earlier: list[Reference], given: list[Reference]) -> set[Reference]:
        """Find the earlier images of which a changed version is among the given ones.

        A changed version has two of these three in common: the file, the name with the
        position, and nearly the whole picture. One is not enough, since folders are reused for
        other photos, and photos from before and after a storm share their names and positions.
        """
        if not earlier:
            return set()
        files = defaultdict(set)
        for key, origin in self._store.origins():
            files[key].add(origin)
        by_file, by_spot = defaultdict(list), defaultdict(list)
        for new in given:
            by_spot[new.source, new.lat, new.lon].append(new)
            for origin in files[new.key]:
                by_file[origin].append(new)

        def is_outdated(old: Reference) -> bool:
            same_file = [new for origin in files[old.key] for new in by_file[origin]]
            if any(old.position.distance_to(new.position) < _SAME_POSITION for new in same_file):
                return True
            suspects = same_file + by_spot[old.source, old.lat, old.lon]
            return any(self._look_alike(old, new) for new in suspects)

        return set(filter(is_outdated, earlier))

    def _look_alike(self, old: Reference, new: Reference) -> bool:
        if not self._store.image_path(old.key).exists():
            return True  # nothing is left of the old version to keep
        first, second = (_thumbnail(open_copy(self._store, image.key)) for image in (old, new))
        return bool(first @ second > _SAME_PICTURE)


def _thumbnail(image: Image.Image) -> Floats:
    """Reduce a picture to a unit vector, less each row's mean, since all have sky above road."""
    grey = np.asarray(image.convert("L").resize((16, 12), Image.Resampling.BOX), np.float32)
    return normalize((grey - grey.mean(axis=1, keepdims=True)).ravel())


def _in_encoding_order(pictures: Sequence[Picture]) -> Iterator[Picture]:
    """Yield an even sample of the area first, to fit the compressor on, and then the rest."""
    order = _spatial_order([(picture.position.lat, picture.position.lon) for picture in pictures])
    sample = np.random.default_rng(0).permutation(
        evenly_spaced(len(order), indexing.VIEWS_FOR_COMPRESSOR)
    )
    return (pictures[at] for at in np.r_[order[sample], np.delete(order, sample)])


def _spatial_order(positions: Sequence[tuple[float, float]]) -> Ints:
    """Sort positions so that neighbours stay together, since they share tiles and disk pages."""
    lat, lon = np.reshape(positions, (-1, 2)).T
    return np.lexsort([lat, lon, np.floor_divide(lat, _BAND)])
