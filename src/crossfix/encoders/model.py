"""A model: the weights of both branches, the recipe for using them, and what training chose."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from safetensors.numpy import load_file, save

from crossfix.arrays import Arrays, Floats, normalize
from crossfix.choices import DEFAULT_MODEL, RecipeName
from crossfix.encoders.checkpoint import Checkpoint, files
from crossfix.errors import ModelError
from crossfix.files import replacing, write_text

FORMAT = 2
SETTINGS = "model.json"
UNFINISHED = ".training"  # where a model's folder keeps what is needed to resume its training

# Format 1 stored the calibration's weights in this order, without their names.
_FORMAT_1_FEATURES = "margin", "second_view_margin", "inlier_ratio", "bias"

Side = Literal["photo", "reference"]


@dataclass(frozen=True)
class Branch:
    """The weights that compare photos with one type of imagery: a backbone and a small head."""

    checkpoint: Checkpoint
    head: Arrays = field(default_factory=dict)  # empty until it is trained

    @cached_property
    def fingerprint(self) -> str:
        head = save(dict(self.head))
        return hashlib.sha256(self.checkpoint.fingerprint.encode() + head).hexdigest()[:32]

    def save(self, folder: Path) -> dict[str, Any]:
        """Copy the weights that the hub cannot supply into `folder`, and return the settings."""
        checkpoint, head = self.checkpoint, None
        if checkpoint.revision is None:
            inside = f"weights/{checkpoint.fingerprint}"
            for path in files(checkpoint.folder()):
                if not (folder / inside / path.name).exists():
                    with replacing(folder / inside / path.name) as scratch:
                        shutil.copyfile(path, scratch)
            checkpoint = replace(checkpoint, name=inside)
        if self.head:
            with replacing(folder / (head := f"weights/{self.fingerprint}.safetensors")) as scratch:
                scratch.write_bytes(save(dict(self.head)))
        return {"checkpoint": asdict(checkpoint), "head": head}

    @classmethod
    def load(cls, settings: dict[str, Any], folder: Path) -> Branch:
        checkpoint = Checkpoint(**settings["checkpoint"])
        if checkpoint.revision is None:
            checkpoint = replace(checkpoint, name=str(folder / checkpoint.name))
        return cls(checkpoint, load_file(folder / settings["head"]) if settings["head"] else {})


@dataclass(frozen=True)
class Model:
    """Both branches, with the fusion weight and the confidence curve that training chose."""

    recipe: RecipeName
    street: Branch
    aerial: Branch
    aerial_weight: float | None = None  # None: the recipe's own
    calibration: dict[str, float] | None = None  # weights by feature; None: the recipe's own
    provenance: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def find(cls, name: str | Path | None = None, recipe: RecipeName | None = None) -> Model:
        """Load the trained model in a folder, or make an untrained one on the named backbone."""
        folder = Path(name or DEFAULT_MODEL).absolute()
        if not (folder / SETTINGS).is_file():
            if (folder / UNFINISHED).exists():
                raise ModelError(f"{name} is unfinished: run its training again to resume it.")
            branch = Branch(Checkpoint.find(name or DEFAULT_MODEL))
            return cls(recipe or RecipeName.DEFAULT, branch, branch)
        model = cls.load(json.loads((folder / SETTINGS).read_bytes()), folder)
        if recipe not in (None, model.recipe):
            raise ModelError(f"{name} was trained for the {model.recipe} recipe: name no other.")
        return model

    @property
    def fingerprint(self) -> str:
        return f"{self.recipe} {self.street.fingerprint} {self.aerial.fingerprint}"

    def write(self, folder: Path) -> None:
        write_text(folder / SETTINGS, json.dumps(self.save(folder), indent=2) + "\n")

    def save(self, folder: Path) -> dict[str, Any]:
        """Put the weights in `folder`, and return the settings that `load` needs."""
        branches = {"street": self.street.save(folder), "aerial": self.aerial.save(folder)}
        return {"format": FORMAT} | vars(self) | branches

    @classmethod
    def load(cls, settings: dict[str, Any], folder: Path) -> Model:
        if settings.get("format") not in (1, FORMAT):
            raise ModelError(f"{folder} holds a model of an unknown format: upgrade crossfix.")
        calibration = settings["calibration"]
        if calibration and settings["format"] == 1:
            calibration = dict(zip(_FORMAT_1_FEATURES, calibration, strict=True))
        return cls(
            RecipeName(settings["recipe"]),
            Branch.load(settings["street"], folder),
            Branch.load(settings["aerial"], folder),
            settings["aerial_weight"],
            calibration,
            settings["provenance"],
        )


def embed(head: Arrays, side: Side, vectors: Floats) -> Floats:
    """Pass vectors through a branch's head, if it has one, and scale them to length one."""
    return normalize(head_forward(head, side, vectors) if head else vectors)


def head_forward(
    head: Mapping[str, Any], side: Side, vectors: Any, dropout: Callable[[Any], Any] = lambda x: x
) -> Any:
    """Run one side of a head: a linear map plus one hidden layer.

    It takes NumPy arrays or PyTorch tensors, so that searching and training share it.
    """
    inputs = dropout((vectors - head[f"{side}_mean"]) / head[f"{side}_scale"])
    hidden = dropout((inputs @ head[f"{side}_in"] + head[f"{side}_bias"]).clip(0))
    return inputs @ head[f"{side}_direct"] + hidden @ head[f"{side}_out"]
