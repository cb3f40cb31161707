"""Which backbone: its identity, its preprocessing, and where its weights are."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from crossfix.choices import DEFAULT_MODEL
from crossfix.encoders import timm_layout
from crossfix.errors import ModelError

_LICENCES = {
    "dinov2": "Apache-2.0",
    "dinov2_with_registers": "Apache-2.0",
    "dinov3_vit": "DINOv3 License",
}
_FILES = ["*.json", "*.safetensors"]
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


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

    @classmethod
    def find(cls, name: str | Path) -> "Checkpoint":
        """A DINOv2 or DINOv3 backbone in transformers' or timm's layout, by folder or hub name."""
        if Path(name).is_dir():
            return _describe(Path(name), str(Path(name).resolve()), None)
        folder = _from_hub(str(name), None)
        return _describe(folder, str(name), folder.name)

    def folder(self) -> Path:
        """Where these very weights are, downloaded if need be."""
        folder = _from_hub(self.name, self.revision) if self.revision else Path(self.name)
        if _describe(folder, self.name, self.revision).fingerprint != self.fingerprint:
            raise ModelError(
                f"The weights in {self.name} are not those that were used before: "
                "put the earlier ones back, or build a new gallery."
            )
        return folder


def files(folder: Path) -> list[Path]:
    return sorted(path for pattern in _FILES for path in folder.glob(pattern))


def in_timm_layout(folder: Path) -> bool:
    return bool(timm_layout.translated(_settings(folder / "config.json")))


def _describe(folder: Path, name: str, revision: str | None) -> Checkpoint:
    config = _settings(folder / "config.json")
    config |= timm_layout.translated(config)
    if config.get("model_type") not in _LICENCES or not any(folder.glob("*.safetensors")):
        raise ModelError(
            f"{name} is not a DINOv2 or DINOv3 ViT with config.json and safetensors weights: "
            f"name one, such as {DEFAULT_MODEL}."
        )
    digest = hashlib.sha256()
    for path in files(folder):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    colours = _IMAGENET | config | _settings(folder / "preprocessor_config.json")
    return Checkpoint(
        name=name,
        revision=revision,
        fingerprint=digest.hexdigest()[:32],
        patch=config["patch_size"],
        mean=colours["image_mean"],
        std=colours["image_std"],
        licence=_LICENCES[config["model_type"]],
    )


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
    try:
        return Path(fetch())
    except Exception as error:  # the hub client raises its own, httpx's and the system's errors
        raise ModelError(
            f"The model {name} is no folder, is not cached and cannot be downloaded "
            f"({type(error).__name__}): check the name and connect once, log in to huggingface.co "
            "if it is gated, or give a folder that holds it."
        ) from error
