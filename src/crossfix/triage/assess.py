"""Look at one photo with SigLIP."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np
from PIL import Image

from crossfix.arrays import Floats, unit
from crossfix.cache import cache_folder
from crossfix.choices import TRIAGE_MODEL, Runtime
from crossfix.encoders.checkpoint import SIGLIP, Checkpoint
from crossfix.encoders.runtime import Network, load
from crossfix.files import replacing
from crossfix.triage import prompts
from crossfix.triage.fingerprint import FORMAT, fingerprint, read_photo
from crossfix.triage.suggestions import Suggestions, suggest
from crossfix.work import log

_VERSION = 1  # raise it when the same photo, model and prompts would be assessed differently


@dataclass(frozen=True)
class Assessment(Suggestions):
    fingerprint: bytes  # all that `Reposts` needs; it does not depend on the model


class Triage:
    """Safe to share between threads. The model is loaded for the first photo."""

    def __init__(
        self, model: str | Path | None = None, runtime: Runtime | str = Runtime.AUTO
    ) -> None:
        self.checkpoint = Checkpoint.find(model or TRIAGE_MODEL, SIGLIP)
        self.runtime = Runtime(runtime)
        self._loaded: tuple[Network, Floats] | None = None
        self._loading = Lock()

    @cached_property
    def identity(self) -> tuple[object, ...]:
        """All that an assessment depends on, besides its photo."""
        answers = prompts.DISASTERS, prompts.OFF_TOPIC, prompts.LIFELINES, prompts.DAMAGE
        return _VERSION, FORMAT, self.checkpoint.fingerprint, self.runtime, answers

    def assess(self, photo: str | Path | bytes) -> Assessment:
        """Raises ImageError where the photo cannot be read."""
        image = read_photo(photo)
        return Assessment(**vars(suggest(self.logits(image))), fingerprint=fingerprint(image))

    def logits(self, image: Image.Image) -> Floats:
        """How well each of the captions suits the picture."""
        with self._loading:
            self._loaded = network, captions = self._loaded or (
                load(self.checkpoint, "ImageEmbedding", self.runtime),
                caption_vectors(self.checkpoint),
            )
        side = self.checkpoint.side
        assert side
        pixels = np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))
        return captions @ unit(network(pixels=pixels[None])[0])


def caption_vectors(checkpoint: Checkpoint) -> Floats:
    """Made once, so that later runs need neither the text tower nor PyTorch."""
    key = hashlib.sha256(repr(prompts.CAPTIONS).encode()).hexdigest()[:16]
    path = cache_folder() / "models" / f"{checkpoint.fingerprint}-captions-{key}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(path))

    from crossfix.encoders import siglip

    log.info("Reading the prompts with %s, once.", checkpoint.name)
    vectors = siglip.caption_vectors(checkpoint.folder(), prompts.CAPTIONS)
    with replacing(path) as scratch:
        np.save(scratch, vectors)
    return vectors
