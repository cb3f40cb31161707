"""The geometry of the synthetic town. A `Plot` is a lot or a road, and is built into a `Site`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from crossfix.demo.render import UP, Face

TEXELS = 14  # texture pixels per metre of wall or roof


@dataclass(frozen=True)
class Tree:
    """The crown of a tree, which is drawn as a flat picture that always faces the camera."""

    centre: np.ndarray
    radius: float
    stretch: float  # the crown's height divided by its width
    texture: np.ndarray

    def billboard(self, eye: np.ndarray) -> Face:
        """Return the crown as a face that is turned towards `eye`."""
        east, north, up = self.centre - eye
        level, distance = math.hypot(east, north), math.hypot(east, north, up)
        right = np.array([north, -east, 0]) / level
        down = np.array([east * up / level, north * up / level, -level * self.stretch]) / distance
        edges = 2 * self.radius * np.array([right, down])
        return Face(np.vstack([edges, self.centre - edges.sum(axis=0) / 2]), self.texture)


@dataclass
class Site:
    """The patches of ground, faces and trees of one plot.

    Its methods take metres in the plot's own axes: x runs along the road, and y to the left of it.
    """

    plot: Plot
    rng: np.random.Generator
    patches: list[tuple[np.ndarray, list[float]]] = field(default_factory=list)
    faces: list[Face] = field(default_factory=list)
    trees: list[Tree] = field(default_factory=list)

    def pick_colour(self, palette: np.ndarray) -> np.ndarray:
        """Choose a colour from the palette, and vary it a little."""
        return np.asarray(self.rng.choice(palette) + self.rng.normal(0, 5, 3)).clip(0, 255)

    def to_world(self, points: ArrayLike) -> np.ndarray:
        """Convert points from the plot's axes to east, north and up."""
        east, north, _ = self.plot.along
        rotation = np.array([[east, north, 0], [-north, east, 0], UP])
        return np.asarray(self.plot.origin + np.asarray(points) @ rotation)

    def add_patch(self, x: float, y: float, width: float, depth: float, colour: np.ndarray) -> None:
        """Colour a rectangle of the ground."""
        corners = [(x, y, 0), (x + width, y, 0), (x + width, y + depth, 0), (x, y + depth, 0)]
        self.patches.append((self.to_world(corners), colour.tolist()))

    def add_box(
        self,
        corner: tuple[float, float, float],
        size: tuple[float, float, float],
        sides: list[np.ndarray],
        top: np.ndarray | None = None,
        inset: tuple[float, float] = (0, 0),
    ) -> None:
        """Add a box, with the textures `sides` repeated round it from the front.

        `inset` moves the top edges inwards in x and y, which turns the box into a roof.
        """
        ring = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
        low = self.to_world(corner + ring * size)
        high = self.to_world(corner + (ring + UP) * size + (1 - 2 * ring) * (*inset, 0))
        for i in range(4):
            edge, taper = low[(i + 1) % 4] - low[i], inset[i % 2] / size[i % 2]
            start = high[i] - taper * edge
            frame = np.array([edge, low[i] - start, start])
            self.faces.append(Face(frame, sides[i % len(sides)], taper))
        if top is not None:
            self.faces.append(Face(np.array([high[2] - high[3], high[0] - high[3], high[3]]), top))

    def texture(self, width: float, height: float, colour: np.ndarray, rib: int = 0) -> np.ndarray:
        """Make a grainy texture, with a darker line every `rib` texels as in bricks or tiles."""
        shape = max(2, round(height * TEXELS)), max(2, round(width * TEXELS))
        grain = self.rng.integers(230, 256, shape, np.uint8)
        if rib:
            grain[::rib] -= 35
        tones = np.column_stack([np.outer(np.arange(256) / 255, colour), np.full(256, 255)])
        return np.asarray(tones.astype(np.uint8).take(grain, axis=0))


@dataclass(frozen=True, eq=False)
class Plot:
    """The position of a lot or road. It is built only when seen, so a large town fits in memory."""

    builder: Callable[[Site], None]  # one of the functions in plots.py
    origin: np.ndarray
    along: np.ndarray  # the unit vector along the road
    length: float
    seed: int

    @property
    def centre(self) -> np.ndarray:
        return np.asarray(self.origin + self.along * self.length / 2)

    def build(self) -> Site:
        site = Site(self, np.random.default_rng(self.seed))
        self.builder(site)
        return site
