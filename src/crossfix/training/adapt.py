"""Train from a gallery alone: some of its street images, storm-worn, stand in for photos."""

import hashlib
import io
import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from crossfix.arrays import Floats, Mask, spread
from crossfix.choices import Mode, Runtime
from crossfix.encoders.model import UNFINISHED, Model
from crossfix.errors import GalleryError
from crossfix.evaluation.rates import Rate
from crossfix.evaluation.splits import split
from crossfix.evaluation.systems import score_own_places, searching
from crossfix.gallery import imagery
from crossfix.gallery.build import fill, writing
from crossfix.gallery.index import link
from crossfix.gallery.store import Reference, Store
from crossfix.geo import to_xyz
from crossfix.images.read import read_bytes
from crossfix.images.storm import storm
from crossfix.sources.labelled import Labelled
from crossfix.sources.picture import Picture
from crossfix.training.branches import train_branches
from crossfix.training.settings import Settings
from crossfix.training.validate import settle
from crossfix.work import log

_FEWEST_IMAGES = 60
_MOST_IMAGES = 6000
_NEARBY = 40  # metres within which another image shows much the same place
_EPOCHS = 8  # more would learn the gallery's cameras and weather, which real photos do not share
_CHANCE = 0.05  # the most that luck may explain of a win


@dataclass(frozen=True)
class Adaptation:
    """R@1 of the stand-in photos in held-out areas."""

    before: Rate
    after: Rate
    kept: bool


def adapt(folder: Path, seed: int, runtime: Runtime) -> Adaptation:
    with writing(folder) as store:
        old = Model.load(store.settings()["model"], store.folder)
        training, validation, test = _stand_ins(store, seed)
        settings = Settings.choose(Mode.LAPTOP, old.recipe, epochs=_EPOCHS, seed=seed)
        images = [reference.id for reference in store.references()]
        work = store.folder / UNFINISHED / _name(old.fingerprint, seed, images)
        new, _ = train_branches(old, training, validation, settings, work, runtime)
        with searching(new, validation, runtime) as searched:
            weight = settle(new, searched, _NEARBY).aerial_weight
        # Stand-ins are easier than real photos, so they do not get to change the confidence curve.
        origin = {"adapted_from": old.fingerprint} | old.provenance
        provenance = origin | {"training": "adapted to this gallery"}
        new = replace(new, aerial_weight=weight, calibration=old.calibration, provenance=provenance)

        log.info("Comparing both on areas that the training has not seen.")
        before, after = (_hits(model, test, runtime) for model in (old, new))
        won, lost = int(np.sum(after & ~before)), int(np.sum(before & ~after))
        kept = won > lost and binomtest(won, won + lost, alternative="greater").pvalue < _CHANCE
        if kept:
            fill(store, new, [], [], runtime)
        shutil.rmtree(store.folder / UNFINISHED)
        return Adaptation(Rate.of(before), Rate.of(after), bool(kept))


def _name(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _stand_ins(store: Store, seed: int) -> list[Labelled]:
    """Training, validation and test areas. No stand-in is among the images it is sought in."""
    references = store.references()
    street = [one for one in references if one.kind == "street"]
    if len(street) < _FEWEST_IMAGES:
        raise GalleryError(
            f"Adapting needs {_FEWEST_IMAGES} street images, and {store.folder} has "
            f"{len(street)}: add more, or use it as it is."
        )
    street = [street[at] for at in spread(len(street), _MOST_IMAGES)]
    places = split(
        pd.DataFrame({"lat": [one.lat for one in street], "lon": [one.lon for one in street]})
    )
    tiles = [one for one in references if one.kind == "aerial"]
    sets = []
    for name in "train", "validation", "test":
        images = [one for one, area in zip(street, places["split"], strict=True) if area == name]
        links = link(_xyz(images), _xyz(tiles))["tiles"]
        photos = [
            replace(_picture(store, one), read=partial(_worn, store, one.key, yaw, seed))
            for one in images[::2]
            for yaw in imagery.yaws(store, one.key)[::2]
        ]
        others = [_picture(store, one) for one in images[1::2]]
        above = [_picture(store, tiles[at]) for at in np.unique(links[links >= 0])]
        sets.append(Labelled(photos, others, above, _NEARBY))
    return sets


def _xyz(references: list[Reference]) -> Floats:
    return to_xyz([one.lat for one in references], [one.lon for one in references])


def _picture(store: Store, reference: Reference) -> Picture:
    return Picture(
        read=partial(read_bytes, store.image_path(reference.key)),
        source=reference.source,
        position=reference.position,
        heading=reference.heading,
        panorama=imagery.is_whole_circle(store, reference.key),
    )


def _worn(store: Store, key: str, yaw: float | None, seed: int) -> bytes:
    rng = np.random.default_rng([seed, int(key, 16), int(yaw or 0)])
    turned = None if yaw is None else yaw + rng.uniform(0, 90)
    storm(imagery.open_copy(store, key, turned), rng).save(file := io.BytesIO(), "BMP")
    return file.getvalue()


def _hits(model: Model, test: Labelled, runtime: Runtime) -> Mask:
    with searching(model, test, runtime) as searched:
        rows = score_own_places(
            searched, pd.DataFrame(index=range(len(test.photos))), _NEARBY
        ).photos
    return np.asarray(rows.loc[rows["system"] == "fused", "rank"] == 1)
