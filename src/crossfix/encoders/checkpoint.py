"""Find or download a backbone's weights, and record their identity and preprocessing."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from crossfix.choices import DEFAULT_MODEL, THOROUGH_MODEL, TRIAGE_MODEL
from crossfix.encoders import timm_layout
from crossfix.errors import ModelError


@dataclass(frozen=True)
class Family:
    """The architectures that can do one job."""

    title: str
    example: str
    licences: dict[str, str]  # by the model_type of config.json


DINO = Family(
    "DINOv2 or DINOv3 ViT",
    DEFAULT_MODEL,
    {"dinov2": "Apache-2.0", "dinov2_with_registers": "Apache-2.0", "dinov3_vit": "DINOv3 License"},
)
SIGLIP = Family("SigLIP model of fixed resolution", TRIAGE_MODEL, {"siglip": "Apache-2.0"})

# The confidence curves and the triage thresholds were fitted with exactly these revisions.
_PINNED_REVISIONS = {
    DEFAULT_MODEL: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    THOROUGH_MODEL: "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c",
    TRIAGE_MODEL: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
}
# Knowing their fingerprints spares every start the hashing of up to 1.5 GB.
_KNOWN_FINGERPRINTS: dict[str | None, str] = {
    _PINNED_REVISIONS[DEFAULT_MODEL]: "2494a433d1775b57b396491fe4c390c2",
    _PINNED_REVISIONS[THOROUGH_MODEL]: "89c5308ee87efbccde0b73e1cd16fb56",
    _PINNED_REVISIONS[TRIAGE_MODEL]: _PINNED_REVISIONS[TRIAGE_MODEL],
}
_FILES = ["*.json", "*.safetensors"]
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_SIGLIP = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "patch_size": 16, "image_size": 224}


@dataclass(frozen=True)
class Checkpoint:
    """A backbone's weights. Everything that is cached or stored is keyed on `fingerprint`."""

    name: str  # on the hub, or a folder
    revision: str | None  # the hub's commit; None for a folder
    fingerprint: str
    patch: int
    mean: list[float]
    std: list[float]
    licence: str
    side: int | None = None  # of the square picture, where the model takes no other size

    @classmethod
    def find(cls, name: str | Path, family: Family = DINO) -> Checkpoint:
        """Find a backbone in transformers' or timm's layout, by its folder or its hub name."""
        if Path(name).is_dir():
            folder, name, revision = Path(name), str(Path(name).resolve()), None
        else:
            folder = _from_hub(name := str(name), _PINNED_REVISIONS.get(name))
            revision = folder.name
        config = _settings(folder / "config.json")
        config |= timm_layout.translated(config)
        if config.get("model_type") not in family.licences or not any(folder.glob("*.safetensors")):
            raise ModelError(
                f"{name} is not a {family.title} with config.json and safetensors weights: "
                f"name one, such as {family.example}."
            )
        defaults = _SIGLIP | config.get("vision_config", {}) if family is SIGLIP else _IMAGENET
        config = defaults | config
        colours = config | _settings(folder / "preprocessor_config.json")
        return cls(
            name=name,
            revision=revision,
            fingerprint=_fingerprint(revision, folder),
            patch=config["patch_size"],
            mean=colours["image_mean"],
            std=colours["image_std"],
            licence=family.licences[config["model_type"]],
            side=config["image_size"] if family is SIGLIP else None,
        )

    def folder(self) -> Path:
        """Give the folder of exactly these weights, downloading them if they are not cached."""
        folder = _from_hub(self.name, self.revision) if self.revision else Path(self.name)
        if _fingerprint(self.revision, folder) != self.fingerprint:
            raise ModelError(
                f"The weights in {self.name} are not those that were used before: "
                "put the earlier ones back, or build a new gallery."
            )
        return folder


def files(folder: Path) -> list[Path]:
    return sorted(path for pattern in _FILES for path in folder.glob(pattern))


def in_timm_layout(folder: Path) -> bool:
    return bool(timm_layout.translated(_settings(folder / "config.json")))


def digest(paths: Iterable[Path]) -> str:
    """Hash the contents of the files, in the order given."""
    whole = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:32]


@contextmanager
def downloading(what: str, or_else: str = "give a folder that holds it") -> Iterator[None]:
    """Turn a failed download into a `ModelError`. `what` names it, as in "The model NAME"."""
    try:
        yield
    except Exception as error:  # the hub client raises its own, httpx's and the system's errors
        raise ModelError(
            f"{what} is no folder, is not cached and cannot be downloaded "
            f"({type(error).__name__}): check the name and connect once, log in to huggingface.co "
            f"if it is gated, or {or_else}."
        ) from error


def _fingerprint(revision: str | None, folder: Path) -> str:
    return _KNOWN_FINGERPRINTS.get(revision) or digest(files(folder))


def _settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except ValueError as error:
        raise ModelError(f"{path} is damaged ({error}): fetch the model again.") from error


def _from_hub(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    fetch = partial(snapshot_download, name, revision=revision, allow_patterns=_FILES)
    with suppress(OSError, ValueError):
        cached = Path(fetch(local_files_only=True))
        if any(cached.glob("*.safetensors")):
            return cached
    with downloading(f"The model {name}"):
        return Path(fetch())
