"""The plan of a seeded town: its streets, its lots, and the places to photograph."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from crossfix.demo import plots
from crossfix.demo.plots import FRONTAGE, LOT_DEPTH
from crossfix.demo.render import UP
from crossfix.demo.site import Plot


@dataclass(frozen=True)
class Place:
    """A camera's position in metres, and its heading in degrees clockwise from north."""

    position: np.ndarray
    heading: float


@dataclass(frozen=True)
class Town:
    """The places to photograph, and the plots to build around them."""

    places: list[Place]  # Each is near the one before, so few new plots come into sight at a time.
    plots: list[Plot]  # in the order in which their ground is painted


def plan_town(places: int, seed: int) -> Town:
    """Lay out a crooked grid of streets, with `places` on the roads nearest its middle."""
    rng = np.random.default_rng(seed)
    count = int(np.sqrt(places / 3)) + 5
    nodes = _junctions(count, rng)

    # Cameras keep to a lane. One diagonal step for all of them leaves their spacing as it is.
    diagonal = nodes[-1, -1] - nodes[0, 0]
    lane = 2.5 * diagonal / np.linalg.norm(diagonal)

    lots, roads, spots = [], [], []
    for i, j in product(range(count - 1), repeat=2):
        corners = nodes[[i, i + 1, i + 1, i], [j, j, j + 1, j + 1]]
        shop_share = rng.choice([0.1, 0.4, 0.75])
        for side, start in enumerate(corners):
            length = float(np.linalg.norm(corners[(side + 1) % 4] - start))
            along = (corners[(side + 1) % 4] - start) / length
            lots += _lots(start, along, length, shop_share, rng)
            if side in (0, 3):  # The other two roads belong to the neighbouring blocks.
                roads.append((start, along, length))
                steps = min(round(length / 30), int(length / 27))
                heading = np.degrees(np.arctan2(*along[:2]))
                first_step = 0 if side == 0 else 1  # One road alone has a place at the junction.
                for step in range(first_step, steps):
                    facing = (heading + rng.choice([0, 180]) + rng.normal(0, 3)) % 360
                    position = start + lane + along * length * step / steps
                    spots.append(Place(position, round(facing, 1)))
    layers = [
        Plot(builder, *road, int(rng.integers(2**32)))
        for builder in (plots.pavement, plots.road, plots.markings)
        for road in roads
    ]
    central = sorted(spots, key=lambda spot: math.hypot(*spot.position))[:places]
    in_strips = sorted(central, key=lambda spot: (spot.position[0] // 240, spot.position[1]))
    return Town(in_strips, lots + layers)


def _junctions(count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the positions of `count` by `count` junctions, on a grid that is bent and rotated."""
    x, y = np.meshgrid(*rng.choice([62.0, 90.0], (2, count)).cumsum(axis=1), indexing="ij")
    bent = x + 14 * np.sin(y / 110) + 1j * (y + 14 * np.sin(x / 130))  # as complex numbers
    grid = bent * 1j ** rng.uniform(0, 1)  # rotated by up to a quarter turn
    grid -= grid.mean()
    return np.dstack([grid.real, grid.imag, np.zeros_like(x)])


def _lots(
    start: np.ndarray, along: np.ndarray, length: float, shop_share: float, rng: np.random.Generator
) -> list[Plot]:
    """Divide the left side of a road into lots, leaving the far corner to the next road."""
    room = length - 2 * FRONTAGE - LOT_DEPTH
    widths = rng.uniform(1, 1.5, round(room / 14))
    widths *= room / widths.sum()
    origin = start + FRONTAGE * (along + np.cross(UP, along))
    builders = plots.shop, plots.house, plots.park, plots.car_park
    probabilities = 0.85 * shop_share, 0.85 * (1 - shop_share), 0.08, 0.07
    lots = []
    for offset, width in zip(widths.cumsum() - widths, widths, strict=True):
        builder = builders[rng.choice(len(builders), p=probabilities)]
        lots.append(Plot(builder, origin + along * offset, along, width, int(rng.integers(2**32))))
    return lots
