"""Suggest what one photo or video shows, by comparing it with captions through SigLIP."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np
from PIL import Image

from crossfix import fema
from crossfix.arrays import Floats, evenly_spaced, normalize
from crossfix.cache import cache_folder
from crossfix.choices import TRIAGE_MODEL, Runtime
from crossfix.encoders.checkpoint import SIGLIP, Checkpoint
from crossfix.encoders.runtime import Network, load
from crossfix.files import replacing
from crossfix.images.screenshot import inner_picture
from crossfix.triage import prompts
from crossfix.triage.fingerprint import VERSION, fingerprint_frames, read_frames
from crossfix.triage.prompts import PictureKind
from crossfix.work import log

RELEVANT = 0.5  # from this score up, a picture counts as a photo of a disaster

_VERSION = 2  # raise it when the same photo, model and prompts would be assessed differently
_MAJORITY = 0.5  # an answer is suggested when it outweighs all others together
_MAX_FRAMES = 8  # of a video, that the model looks at
_CAPTION_INDEX = {caption: index for index, caption in enumerate(prompts.CAPTIONS)}


@dataclass(frozen=True)
class Suggestions:
    """What a picture seems to show, in the names of `crossfix.fema`.

    Attributes:
        relevant: From 0 to 1, how much it looks like a usable photo of a disaster.
        kind: The sort of picture. A relevant one is always a photo.
        hazard: None if the model is unsure, or the picture is not relevant.
        lifeline: None in the same cases.
        damage: Left as None, because no level of damage that the model suggested was right more
            often than the commonest label is (`benchmarks/triage.py damage`).
    """

    relevant: float
    kind: PictureKind
    hazard: str | None = None
    lifeline: str | None = None
    damage: str | None = None


@dataclass(frozen=True, kw_only=True)
class Assessment(Suggestions):
    """The suggestions for a file, and what is needed to recognise it again.

    Attributes:
        fingerprint: All that `Reposts` needs. It does not depend on the model.
        seconds: In a video, the time of the frame that the suggestions are about.
    """

    fingerprint: bytes
    seconds: float | None = None


class Triage:
    """Assesses photos and videos. Threads can share it, and the model is loaded at first use.

    Args:
        model: A SigLIP model of fixed resolution, by hub name or folder.
        runtime: How the model is run.

    Raises:
        ModelError: The model cannot be found, or is no SigLIP.
    """

    def __init__(
        self, model: str | Path | None = None, runtime: Runtime | str = Runtime.AUTO
    ) -> None:
        self.checkpoint = Checkpoint.find(model or TRIAGE_MODEL, SIGLIP)
        self.runtime = Runtime(runtime)
        self._loaded: tuple[Network, Floats] | None = None
        self._loading = Lock()

    @cached_property
    def identity(self) -> tuple[object, ...]:
        """Everything that an assessment depends on, besides its photo."""
        answers = prompts.DISASTERS, prompts.OFF_TOPIC, prompts.LIFELINES
        return _VERSION, VERSION, self.checkpoint.fingerprint, self.runtime, answers

    def assess(self, photo: str | Path | bytes) -> Assessment:
        """Suggest what a photo or video shows.

        Args:
            photo: The path or content of a picture or a video.

        Returns:
            The suggestions and the fingerprint. A video is judged by its most relevant frame.

        Raises:
            ImageError: The file cannot be read.
            ModelError: The model cannot be loaded.
        """
        images, times = read_frames(photo)
        judged = {
            index: self._judge(images[index]) for index in evenly_spaced(len(images), _MAX_FRAMES)
        }
        best = max(judged, key=lambda index: judged[index].relevant)
        return Assessment(
            **vars(judged[best]), fingerprint=fingerprint_frames(images), seconds=times[best]
        )

    def logits(self, image: Image.Image) -> Floats:
        """Score how well each of `prompts.CAPTIONS` suits a picture."""
        return np.asarray(self._load()[1] @ self.embed(image))

    def embed(self, image: Image.Image) -> Floats:
        """Compute a picture's embedding, of unit length."""
        side = self.checkpoint.side
        assert side
        pixels = np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))
        return normalize(self._load()[0](pixels=pixels[None])[0])

    def _judge(self, image: Image.Image) -> Suggestions:
        """Judge a screenshot by the picture inside it, and any other image as a whole."""
        if (box := inner_picture(image)) is None:
            return suggest(self.logits(image))
        inner = suggest(self.logits(image.crop(box)))
        if inner.relevant >= RELEVANT:
            return inner
        # Only the whole image tells a meme or a screenshot from the photo that is in it.
        return Suggestions(inner.relevant, suggest(self.logits(image)).kind)

    def _load(self) -> tuple[Network, Floats]:
        with self._loading:
            if self._loaded is None:
                network = load(self.checkpoint, "ImageEmbedding", self.runtime)
                self._loaded = network, caption_vectors(self.checkpoint)
            return self._loaded


def caption_vectors(checkpoint: Checkpoint) -> Floats:
    """Embed the captions. They are cached, so that later runs need no text model or PyTorch."""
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


def suggest(logits: Floats) -> Suggestions:
    """Turn a picture's score for each of `prompts.CAPTIONS` into suggestions."""
    hazards, kinds = _weights(logits, prompts.DISASTERS), _weights(logits, prompts.OFF_TOPIC)
    relevant = sum(hazards.values()) / (sum(hazards.values()) + sum(kinds.values()))
    if relevant < RELEVANT:
        return Suggestions(relevant, max(kinds, key=kinds.__getitem__))
    hazard = _majority(hazards)
    return Suggestions(
        relevant,
        PictureKind.PHOTO,
        hazard=None if hazard == fema.UNKNOWN_HAZARD else hazard,
        lifeline=_majority(_weights(logits, prompts.LIFELINES)),
    )


def _weights[Answer](
    logits: Floats, answers: Mapping[Answer, Sequence[str]]
) -> dict[Answer, float]:
    """Sum the numerators of a softmax over each answer's captions."""
    odds = np.exp(logits.astype(float) - logits.max())
    return {
        answer: float(sum(odds[_CAPTION_INDEX[caption]] for caption in captions))
        for answer, captions in answers.items()
    }


def _majority[Answer](weights: dict[Answer, float]) -> Answer | None:
    """The answer that outweighs all others together, if there is one."""
    first = max(weights, key=weights.__getitem__)
    return first if weights[first] > _MAJORITY * sum(weights.values()) else None
