"""What each recipe makes of photos, street images and aerial tiles, before any head."""

from dataclasses import dataclass

from PIL import Image

from crossfix.arrays import Floats
from crossfix.choices import Recipe, Runtime
from crossfix.encoders import summaries
from crossfix.encoders.encoder import GRID_PATCHES, Encoder, Patches
from crossfix.encoders.model import Model

PATCHES = 256  # of a photo or a street view; more would not fit in 8 KB

# Width and height under the paper's recipe.
STREET_SIZE = 336, 336
PANORAMA_SIZE = 672, 336
AERIAL_SIZE = 384, 384


@dataclass(frozen=True)
class Description:
    """A photo, for each branch that was asked for. Vectors are shaped (1, length)."""

    street: Patches | Floats | None
    aerial: Floats | None


class Describer:
    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.is_paper = model.recipe == Recipe.PAPER
        self._aerial_head = model.aerial.head
        self.street = self.aerial = Encoder(model.street.checkpoint, runtime)
        if model.aerial.checkpoint != model.street.checkpoint:
            self.aerial = Encoder(model.aerial.checkpoint, runtime)

    def photo(self, image: Image.Image, *, street: bool, aerial: bool) -> Description:
        if self.is_paper:
            return Description(
                self.whole(image, is_panorama=False) if street else None,
                self.tile(image) if aerial else None,
            )
        patches = self.street.patches(image, PATCHES)  # one pass serves both branches
        kinds = self._aerial_head.get("photo_kinds")
        summary = summaries.of_photo(image, patches, kinds) if aerial else None
        return Description(patches if street else None, summary)

    def view(self, image: Image.Image) -> Patches:
        """A street view under the default recipe."""
        return self.street.patches(image, PATCHES)

    def whole(self, image: Image.Image, *, is_panorama: bool) -> Floats:
        """A street image under the paper's recipe."""
        return self.street.pooled(image, PANORAMA_SIZE if is_panorama else STREET_SIZE)[None]

    def tile(self, image: Image.Image) -> Floats:
        """One row under the paper's recipe, and by default one for each direction."""
        if self.is_paper:
            return self.aerial.pooled(image, AERIAL_SIZE)[None]
        kinds = self._aerial_head.get("reference_kinds")
        return summaries.of_tile(image, self.all_patches(image), kinds)

    def all_patches(self, tile: Image.Image) -> Patches:
        return self.aerial.patches(tile, 2 * GRID_PATCHES)
