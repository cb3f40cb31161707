"""Find a photo that was taken from the air on a gallery's aerial imagery.

Each pass encodes the photo for one range of poses, shortlists windows of the ground, scores them
with the full features and refines the best poses. The leaders are then verified: the photo is laid
on the ground as the pose says and encoded again, which raises a right score and not a wrong one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np
from PIL import Image

from crossfix.arrays import Floats, Mask
from crossfix.encoders.overhead import FeatureMap, OverheadEncoder, Pixels
from crossfix.gallery.ground import LEVELS, Block, Cells, Ground
from crossfix.geo import metres, to_xyz
from crossfix.locate.confidence import RIGHT_WITHIN, Calibration, Features
from crossfix.matching import poses
from crossfix.matching.alignment import REACH, Alignment, PhotoPatches, quick_score, refine

# Fitted on the searches of `benchmarks/air.py calibrate`.
CALIBRATION = Calibration({"bias": -7.09, "score": 2.38, "lead": 2.39, "sharpness": 1.76})
SURE = 0.97  # a confidence that further passes would hardly change

# These were chosen on views of Joplin's imagery from after the tornado, matched with that before.
_HEADINGS = range(0, 360, 15)
_CLOSE = 0.6  # the share of the best score that a pose needs to be worth verifying
_GAIN = 1.15  # a pose whose score rises by this factor is verified once more
_VERIFIED_REACH = 14  # cells
_CHANCE_SCORE = 0.8  # that some wrong place usually reaches in 1 km², and so in any smaller search
_CHANCE_GROWTH = 0.05  # the power of the area by which that grows
_HIGH_SCORE = 2.5  # beyond which only lead and sharpness add confidence
_TIE_POWER = 8  # so that a place needs a lead of a third over a look-alike to be likely


@dataclass(frozen=True)
class Pass:
    """How the photo is encoded in one pass, and the poses that are tried with it."""

    camera: Floats
    reach: int
    sizes: tuple[float, ...]
    tilts: tuple[float, ...]
    levels: int  # of the grid, each of which doubles the ground that a size covers

    @cached_property
    def cameras(self) -> Floats:
        others = [(size, tilt) for size in self.sizes for tilt in self.tilts]
        return np.array([[poses.pose(heading, *rest) for rest in others] for heading in _HEADINGS])


# Features change with scale and heading, so the second pass finds much that the first one misses.
_OCTAVE = 15.5, 18.4, 21.9, 26
_PASSES = (
    Pass(poses.pose(0, 19), REACH, _OCTAVE, (0, 30, 44), LEVELS),  # 140 m to 1.1 km wide
    Pass(poses.pose(45, 14.5), REACH, (12.3, 13.8, 15.5, 17.4), (0, 30, 44), LEVELS),  # from 110 m
    Pass(poses.pose(0, 16, 52), 11, (13, *_OCTAVE), (48, 58), LEVELS),  # tilted far
    Pass(poses.pose(0, 9), REACH, (6.5, 7.5, 8.6, 9.8, 11), (0, 35, 52), 1),  # 60 to 110 m
)


@dataclass(frozen=True)
class Effort:
    """How many of a pass's shortlisted windows go through each step."""

    scored: int
    refined: int
    verified: int


_FIRST_LOOK = Effort(scored=48, refined=6, verified=1)
_FULL_LOOK = Effort(scored=1000, refined=20, verified=3)
_LARGEST_FACTOR = 4  # by which a full look scores more windows, as chance fills a larger search


@dataclass(frozen=True, eq=False)
class Placement:
    """One way in which a photo may lie on the ground."""

    block: Block  # any block of the layer and sheet that the pose refers to
    alignment: Alignment
    is_settled: bool = False  # whether verifying it has stopped raising its score

    @cached_property
    def degrees(self) -> tuple[float, float]:
        lat, lon = self.block.sheet.degrees(self.alignment.pose[:2])
        return float(lat), float(lon)

    @cached_property
    def xyz(self) -> Floats:
        return to_xyz(*self.degrees)


@dataclass(frozen=True)
class AirEvidence:
    """The distinct placements of a photo, best first."""

    placements: list[Placement]
    km2: float  # that was searched

    def features(self, at: int = 0) -> Features:
        """Measure how well a placement is supported.

        Ground with large plain shapes, such as fields, gives high scores everywhere. So `score` is
        divided by the fifth best where that is above 1, and `lead` is the share by which it exceeds
        the best other. `sharpness` compares the score with those a few cells away, which are as
        high on a straight road or a shore.
        """
        own = self.placements[at].alignment
        others = [other.alignment.score for n, other in enumerate(self.placements) if n != at]
        rival = max([*others, _CHANCE_SCORE * max(self.km2, 1) ** _CHANCE_GROWTH])
        return {
            "bias": 1,
            "score": min(own.score / max([1, *others[3:4]]), _HIGH_SCORE),
            "lead": own.score / rival - 1,
            "sharpness": own.score / (own.chance + 0.02) / 5,  # scaled like the others
        }

    @property
    def confidence(self) -> float:
        """The chance that the picture's centre is within `RIGHT_WITHIN` of the first placement."""
        return self._chance(0) if self.placements else 0

    def confidences(self) -> list[float]:
        """Calibrate every placement. The chances never rise, and add up to at most 1."""
        chances: list[float] = []
        for at in range(len(self.placements)):
            chances.append(min([self._chance(at), 1 - sum(chances), *chances[-1:]]))
        return chances

    def _chance(self, at: int) -> float:
        """Calibrate a placement. However well it fits, it shares its chance with look-alikes."""
        odds = (
            np.maximum([placement.alignment.score for placement in self.placements], 1e-3)
            ** _TIE_POWER
        )
        return min(CALIBRATION.confidence(self.features(at)), float(odds[at] / odds.sum()))


@dataclass(frozen=True)
class AirSearch:
    """Searches one gallery's grid. Many threads may use it at once."""

    ground: Ground
    encoder: OverheadEncoder

    def resemblance(self, image: Image.Image) -> float:
        """Tell at a glance how much a picture looks like the gallery's ground."""
        return self.ground.whitening.resemblance(self.encoder.glance(image))

    def search(
        self,
        image: Image.Image,
        wanted: Mask | None = None,
        favoured: Mask | None = None,
        is_hidden: Callable[[Floats], bool] = lambda _: False,
    ) -> Iterator[AirEvidence]:
        """Yield ever better evidence, until the outcome is clear or nothing is left to try.

        Args:
            image: The photo.
            wanted: The blocks to search, if not all.
            favoured: Blocks that get a shortlist of their own, because words point to them.
            is_hidden: Tells whether an earth-centred point is to be treated as absent.
        """
        wanted = np.ones(len(self.ground.xyz), bool) if wanted is None else wanted
        km2, cells = float(self.ground.km2[wanted].sum()), self.ground.cells()
        found: list[Placement] = []
        for refined, effort in self._batches(image, wanted, favoured, km2, cells):
            found = _distinct(
                found + [placement for placement in refined if not is_hidden(placement.xyz)]
            )
            for _ in range(effort.verified):
                chosen = next((placement for placement in found if not placement.is_settled), None)
                if not chosen or chosen.alignment.score < _CLOSE * found[0].alignment.score:
                    break
                found.remove(chosen)
                found = _distinct([*found, self._verified(image, chosen, cells)])
                if (evidence := AirEvidence(found, km2)).confidence >= SURE:
                    yield evidence
                    return
            yield AirEvidence(found.copy(), km2)

    def _batches(
        self, image: Image.Image, wanted: Mask, favoured: Mask | None, km2: float, cells: Cells
    ) -> Iterator[tuple[list[Placement], Effort]]:
        """Yield the best of the first few shortlisted windows, then of the rest, pass by pass."""
        count = round(_FULL_LOOK.scored * np.clip(km2**0.5, 1, _LARGEST_FACTOR))
        for each_pass in _PASSES:
            photo = self._patches(image, each_pass.camera, turns=4, reach=each_pass.reach)
            if not len(photo.points):
                continue
            cameras = each_pass.cameras.reshape(-1, len(each_pass.camera))
            queries = self.ground.coder.queries(photo, each_pass.cameras)
            blocks = wanted & (self.ground.levels < each_pass.levels)
            shortlist = self.ground.shortlist(queries, blocks, count)
            looks = [(islice(shortlist, _FIRST_LOOK.scored), _FIRST_LOOK), (shortlist, _FULL_LOOK)]
            if favoured is not None:
                own = self.ground.shortlist(queries, blocks & favoured, _FULL_LOOK.scored)
                looks.insert(1, (own, _FULL_LOOK))
            for windows, effort in looks:
                starts = [
                    (block, np.append(at, cameras[query, 2:])) for query, block, at in windows
                ]
                yield _best_refined(photo, starts, cells, effort.refined), effort

    def _verified(self, image: Image.Image, placement: Placement, cells: Cells) -> Placement:
        before = placement.alignment
        photo = self._patches(image, before.pose, turns=1, reach=_VERIFIED_REACH)
        after = refine(photo, before.pose, partial(cells.square, placement.block), boldness=0.5)
        return Placement(placement.block, after, is_settled=after.score <= _GAIN * before.score)

    def _patches(
        self, image: Image.Image, camera: Floats, *, turns: int, reach: int
    ) -> PhotoPatches:
        def describe(pixels: Pixels) -> FeatureMap:
            return self.ground.whitening.project(self.encoder.encode(pixels))

        patch = self.encoder.patch
        return PhotoPatches.encode(image, camera, describe, patch, turns=turns, reach=reach)


def _best_refined(
    photo: PhotoPatches, starts: list[tuple[Block, Floats]], cells: Cells, count: int
) -> list[Placement]:
    """Score poses with the full features, and refine the best `count` that lie apart."""
    cells.fetch((block, int(x) - REACH, int(y) - REACH, 2 * REACH) for block, (x, y, *_) in starts)
    scored, templates = [], {}
    for block, camera in starts:
        if (shape := camera[2:].tobytes()) not in templates:
            templates[shape] = photo.template(camera)
        alignment = quick_score(templates[shape], camera, partial(cells.square, block))
        scored.append(Placement(block, alignment))
    return [
        Placement(
            start.block, refine(photo, start.alignment.pose, partial(cells.square, start.block))
        )
        for start in _distinct(scored, count)
    ]


def _distinct(placements: list[Placement], most: int = 40) -> list[Placement]:
    """Sort placements by score, and drop each that lies at the place of a better one."""
    kept: list[Placement] = []
    for placement in sorted(placements, key=lambda one: -one.alignment.score):
        if len(kept) == most:
            break
        apart = RIGHT_WITHIN * 2**placement.block.level
        if not kept or metres(np.array([other.xyz for other in kept]), placement.xyz).min() > apart:
            kept.append(placement)
    return kept
