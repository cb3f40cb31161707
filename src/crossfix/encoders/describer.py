"""Describe photos, street images and aerial tiles in the way that a recipe asks for."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import Any

from PIL import Image

from crossfix.arrays import Floats
from crossfix.choices import Runtime
from crossfix.encoders import cross_view
from crossfix.encoders.encoder import GRID_PATCHES, Encoder, Patches
from crossfix.encoders.model import Model

PATCHES = 256  # of a street view; more would not fit in 8 KB
# The grids on which a photo is searched for, each as its size and the patches that are kept. Both
# are coarser than a view's, which is quicker and was also more accurate on the tuning photos.
_PHOTO_GRIDS = (221, 176), (300, 230)

# Width and height of the backbone's input in the paper.
STREET_SIZE = 336, 336
PANORAMA_SIZE = 672, 336
AERIAL_SIZE = 384, 384

# A photo's features for each branch: its patches, or vectors shaped (1, length).
Description = dict[str, Any]


class Describer(ABC):
    """Turns pictures into the backbone's features, before any trained head."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model = model
        self.street = self.aerial = Encoder(model.street.checkpoint, runtime)
        if model.aerial.checkpoint != model.street.checkpoint:
            self.aerial = Encoder(model.aerial.checkpoint, runtime)

    @abstractmethod
    def photo(self, image: Image.Image, branches: Collection[str]) -> Description:
        """Describe a photo for those of the branches "street" and "aerial" that are named."""

    def passes(self, image: Image.Image, branches: Collection[str]) -> Iterator[Description]:
        """Yield ever more detailed descriptions of a photo, for a search that can stop early."""
        yield self.photo(image, branches)

    @abstractmethod
    def view(self, image: Image.Image, *, is_panorama: bool = False) -> Any:
        """Describe a street view in the same form as a photo."""

    @abstractmethod
    def tile(self, image: Image.Image) -> Floats:
        """Describe an aerial tile as one or more rows."""


class PatchDescriber(Describer):
    """The default recipe: patch features for streets, and cross-view descriptors for tiles."""

    def photo(self, image: Image.Image, branches: Collection[str]) -> Description:
        patches = self.view(image)  # one pass through the backbone serves both branches
        description: Description = {"street": patches} if "street" in branches else {}
        if "aerial" in branches:
            description["aerial"] = self._cross_view(image, patches)
        return description

    def passes(self, image: Image.Image, branches: Collection[str]) -> Iterator[Description]:
        """Describe the photo by a list of its patches on one grid, and then on both grids."""
        grids = photo_patches(self.street, image)
        coarse = next(grids)
        aerial: Description = {}
        if "aerial" in branches:  # a trained head needs the grid that it was trained on
            patches = self.view(image) if self.model.aerial.head else coarse
            aerial["aerial"] = self._cross_view(image, patches)
        yield aerial | {"street": [coarse]}
        if "street" in branches:
            yield aerial | {"street": [coarse, *grids]}

    def _cross_view(self, image: Image.Image, patches: Patches) -> Floats:
        return cross_view.of_photo(image, patches, self.model.aerial.head.get("photo_kinds"))

    def view(self, image: Image.Image, *, is_panorama: bool = False) -> Patches:
        return self.street.patches(image, PATCHES)

    def tile(self, image: Image.Image) -> Floats:
        centres = self.model.aerial.head.get("reference_kinds")
        return cross_view.of_tile(image, self.tile_patches(image), centres)

    def tile_patches(self, tile: Image.Image) -> Patches:
        """Encode every patch of a tile, since a tile has no sky to leave out."""
        return self.aerial.patches(tile, 2 * GRID_PATCHES)


class PooledDescriber(Describer):
    """The paper's recipe: one mean-pooled vector for each whole picture."""

    def photo(self, image: Image.Image, branches: Collection[str]) -> Description:
        describe = {"street": self.view, "aerial": self.tile}
        return {name: describe[name](image) for name in describe if name in branches}

    def view(self, image: Image.Image, *, is_panorama: bool = False) -> Floats:
        return self.street.pooled(image, PANORAMA_SIZE if is_panorama else STREET_SIZE)[None]

    def tile(self, image: Image.Image) -> Floats:
        return self.aerial.pooled(image, AERIAL_SIZE)[None]


def photo_patches(encoder: Encoder, image: Image.Image) -> Iterator[Patches]:
    """Encode a photo that is to be located on one grid after another, without its blank parts."""
    for size, kept in _PHOTO_GRIDS:
        yield encoder.patches(image, kept, of=size, skip_blank=True)
