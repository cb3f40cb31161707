"""A model: the weights that a gallery is built with, and the recipe for using them."""

import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from crossfix.choices import Recipe
from crossfix.encoders.checkpoint import Checkpoint, files
from crossfix.files import replacing

# Width and height under the paper's recipe.
PAPER_SIZE = 336, 336
PAPER_PANORAMA_SIZE = 672, 336


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    checkpoint: Checkpoint

    def save(self, folder: Path) -> dict[str, Any]:
        """Its settings. Weights that the hub cannot supply again are copied into `folder`."""
        checkpoint = self.checkpoint
        if checkpoint.revision is None:
            inside = f"weights/{checkpoint.fingerprint}"
            for path in files(checkpoint.folder()):
                with replacing(folder / inside / path.name) as scratch:
                    shutil.copyfile(path, scratch)
            checkpoint = replace(checkpoint, name=inside)
        return {"recipe": self.recipe, "checkpoint": asdict(checkpoint)}

    @classmethod
    def load(cls, settings: dict[str, Any], folder: Path) -> "Model":
        checkpoint = Checkpoint(**settings["checkpoint"])
        if checkpoint.revision is None:
            checkpoint = replace(checkpoint, name=str(folder / checkpoint.name))
        return cls(Recipe(settings["recipe"]), checkpoint)
