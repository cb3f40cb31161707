"""Pictures on their way into a gallery: copied or downloaded while earlier ones are encoded."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain

import numpy as np

from crossfix.arrays import Ints, spread
from crossfix.errors import GalleryError, ImageError
from crossfix.gallery import encode
from crossfix.gallery.imagery import copy_picture
from crossfix.gallery.store import Kind, Reference, Store
from crossfix.geo import Position
from crossfix.sources.picture import Gap, Picture
from crossfix.work import cores, in_threads, log, progress

DOWNLOADS = 32  # at a time

_AHEAD = 4096  # pictures that may wait on disk for the encoder
_BAND = 0.005  # degrees of latitude


class Intake:
    """The gallery's `references` of one kind: complete once `keys` has run to its end."""

    def __init__(self, store: Store, kind: Kind, earlier: Sequence[Reference]) -> None:
        self._store, self._kind = store, kind
        self._earlier = [one for one in earlier if one.kind == kind]
        self._gaps: list[Position] = []
        self.references: list[Reference] = []

    def keys(self, pictures: Sequence[Picture]) -> Generator[str, None, None]:
        """Of each image, once, as soon as its copy is on disk."""
        given: list[Reference] = []
        seen: set[str] = set()
        threads = DOWNLOADS if any(picture.download for picture in pictures) else cores()
        with closing(in_threads(self._copy, _in_turn(pictures), threads, ahead=_AHEAD)) as copies:
            label = f"{self._kind.capitalize()} images"
            for reference in progress(copies, len(pictures), label):
                if reference:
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
        # An image that is given again takes its new position and credit.
        kept = [one for one in self._earlier if one.key not in seen]
        merged = list({one.id: one for one in chain(kept, given)}.values())
        order = _sweep([one.lat for one in merged], [one.lon for one in merged])
        self.references = [merged[at] for at in order]
        others = sorted({one.key for one in kept})
        yield from progress(others, len(others), f"Earlier {self._kind} images")

    def _copy(self, picture: Picture) -> Reference | None:
        try:
            return copy_picture(self._store, picture, self._kind)
        except Gap:
            self._gaps.append(picture.position)
            return None
        except ImageError as error:
            log.warning("%s skipped: %s", picture.source, error)
            return None


def _in_turn(pictures: Sequence[Picture]) -> Iterator[Picture]:
    """First a fair sample, to learn the area from, and then neighbours together."""
    positions = [picture.position for picture in pictures]
    order = _sweep([one.lat for one in positions], [one.lon for one in positions])
    sample = np.random.default_rng(0).permutation(spread(len(order), encode.VIEWS_FOR_CODEBOOK))
    return (pictures[at] for at in np.r_[order[sample], np.delete(order, sample)])


def _sweep(lat: Sequence[float], lon: Sequence[float]) -> Ints:
    """An order that keeps neighbours together, for the map tiles and disk pages that they share."""
    return np.lexsort(np.array([lat, lon, np.floor_divide(lat, _BAND)]))
