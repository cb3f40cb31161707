"""A lot or road being built: its patches of ground, its solids and its trees."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from crossfix.demo.render import UP, Face

TEXELS = 14  # per metre of wall or roof


@dataclass(frozen=True)
class Tree:
    centre: np.ndarray
    radius: float
    stretch: float  # height of the crown over its width
    texture: np.ndarray

    def facing(self, eye: np.ndarray) -> Face:
        """The crown as a cut-out turned to the viewer."""
        east, north, up = self.centre - eye
        level, distance = math.hypot(east, north), math.hypot(east, north, up)
        right = np.array([north, -east, 0]) / level
        down = np.array([east * up / level, north * up / level, -level * self.stretch]) / distance
        edges = 2 * self.radius * np.array([right, down])
        return Face(np.vstack([edges, self.centre - edges.sum(axis=0) / 2]), self.texture)


@dataclass
class Site:
    """A lot or road being built, in its own axes: x along the road and y to the left of that."""

    plot: "Plot"
    rng: np.random.Generator
    patches: list[tuple[np.ndarray, list[float]]] = field(default_factory=list)
    faces: list[Face] = field(default_factory=list)
    trees: list[Tree] = field(default_factory=list)

    def pick(self, palette: np.ndarray) -> np.ndarray:
        return np.asarray(self.rng.choice(palette) + self.rng.normal(0, 5, 3)).clip(0, 255)

    def world(self, points: ArrayLike) -> np.ndarray:
        east, north, _ = self.plot.along
        turn = np.array([[east, north, 0], [-north, east, 0], UP])
        return np.asarray(self.plot.origin + np.asarray(points) @ turn)

    def patch(self, x: float, y: float, width: float, depth: float, colour: np.ndarray) -> None:
        corners = [(x, y, 0), (x + width, y, 0), (x + width, y + depth, 0), (x, y + depth, 0)]
        self.patches.append((self.world(corners), colour.tolist()))

    def solid(
        self,
        corner: tuple[float, float, float],
        size: tuple[float, float, float],
        sides: list[np.ndarray],
        top: np.ndarray | None = None,
        inset: tuple[float, float] = (0, 0),
    ) -> None:
        """A box with `sides` repeated round it from the front. An `inset` top makes it a roof."""
        ring = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
        low = self.world(corner + ring * size)
        high = self.world(corner + (ring + UP) * size + (1 - 2 * ring) * (*inset, 0))
        for i in range(4):
            edge, taper = low[(i + 1) % 4] - low[i], inset[i % 2] / size[i % 2]
            start = high[i] - taper * edge
            frame = np.array([edge, low[i] - start, start])
            self.faces.append(Face(frame, sides[i % len(sides)], taper))
        if top is not None:
            self.faces.append(Face(np.array([high[2] - high[3], high[0] - high[3], high[3]]), top))

    def surface(self, width: float, height: float, colour: np.ndarray, rib: int = 0) -> np.ndarray:
        """A grainy texture, with a darker course every `rib` texels."""
        shape = max(2, round(height * TEXELS)), max(2, round(width * TEXELS))
        grain = self.rng.integers(230, 256, shape, np.uint8)
        if rib:
            grain[::rib] -= 35
        tones = np.column_stack([np.outer(np.arange(256) / 255, colour), np.full(256, 255)])
        return np.asarray(tones.astype(np.uint8).take(grain, axis=0))


@dataclass(frozen=True, eq=False)
class Plot:
    """Where a lot or road lies. It is built only when seen, so a large town fits in memory."""

    kind: Callable[[Site], None]
    origin: np.ndarray
    along: np.ndarray
    length: float
    seed: int

    @property
    def centre(self) -> np.ndarray:
        return np.asarray(self.origin + self.along * self.length / 2)

    def build(self) -> Site:
        site = Site(self, np.random.default_rng(self.seed))
        self.kind(site)
        return site
