"""The builders of the synthetic town's plots. Each adds random ground, boxes and trees to a site.

Lengths are in metres. The numbers were chosen only to make the pictures look like a town.
"""

from functools import cache
from itertools import product

import cv2
import numpy as np

from crossfix.demo.site import TEXELS, Site, Tree

KERB = 5.5  # from the middle of a road to its pavement
FRONTAGE = 8.0  # from the middle of a road to its lots
LOT_DEPTH = 19.0


def _colours(codes: str) -> np.ndarray:
    """Turn hexadecimal colours, separated by spaces, into rows of red, green and blue."""
    return np.array([list(bytes.fromhex(code)) for code in codes.split()], float)


WALLS = _colours("f2e8d5 b5624a e9c46a 9cc0d6 e7a598 a9c5a0 f4f1ea 8a6b58 d99a5b 8d96a3 c3aed0")
ROOFS = _colours("b5533c 555c68 3f7566 7a4b38 41658f c9824a 8c3540 b9b6ac 3a3a40")
PAINTS = _colours("b8312f 1f5c99 1e7a52 e0a526 5b3a7a 22262b d9662b 17858c eeeeea")
LEAVES = _colours("4f8a3c 35683a 7fa640 5c8f4e 2f6650 c9a032 c4642d e3a1b8 8f3f45")
GRASS = _colours("6f9a4a 5c8a46 8aa352 a3a35f")
PAVING = _colours("c4beb2 b0b0b0 c9b497 b58a74 96948f")
WHITE, GLASS, BARK = _colours("eeeeea 354a5e 66503c")
SHOPS = ("BAKERY", "HOTEL", "CAFE", "BOOKS", "MARKET", "DINER", "BANK", "TOOLS", "PIZZA", "SURF")


def pavement(site: Site) -> None:
    """Pave the whole width of a street, add its kerbs, and sometimes line it with trees."""
    site.add_patch(0, -FRONTAGE, site.plot.length, 2 * FRONTAGE, site.pick_colour(PAVING))
    site.add_patch(0, -KERB - 0.3, site.plot.length, 2 * KERB + 0.6, 0.9 * WHITE)
    if site.rng.random() < 0.4:
        for x in np.arange(14, site.plot.length - 12, 17):
            _add_tree(site, x, site.rng.choice([-1, 1]) * (KERB + 1.2), site.rng.uniform(1.3, 2.2))


def road(site: Site) -> None:
    """Lay asphalt between the kerbs, and on across the junctions at both ends."""
    asphalt = site.rng.uniform(78, 112) + np.array([0, 1, 5])
    site.add_patch(-KERB, -KERB, site.plot.length + 2 * KERB, 2 * KERB, asphalt)


def markings(site: Site) -> None:
    """Paint a centre line, and sometimes a cycle lane and zebra crossings."""
    rng, length = site.rng, site.plot.length
    colour = WHITE if rng.random() < 0.6 else np.array([230, 190, 70])
    dash, period = rng.choice([(2, 5), (4, 6), (3, 3)])
    single_or_double = [(-0.1,), (-0.3, 0.2)][rng.choice(2)]
    for x, y in product(np.arange(12, length - 14, period), single_or_double):
        site.add_patch(x, y, dash, 0.1, colour)
    if rng.random() < 0.35:
        cycle_lane = 0.4 * site.pick_colour(PAINTS[:3]) + 60
        site.add_patch(12, rng.choice([-KERB, KERB - 1.5]), length - 24, 1.5, cycle_lane)
    for x in (7.5, length - 10.5):
        if rng.random() < 0.5:
            for y in np.arange(0.5 - KERB, KERB - 0.5, 1.2):
                site.add_patch(x, y, 3, 0.5, WHITE)


def house(site: Site) -> None:
    """Build a house with a garden, which may have a hedge, a pool and trees."""
    rng, lot = site.rng, site.plot.length
    width, depth, y = rng.uniform(0.65, 0.85) * lot, rng.uniform(7.5, 11), rng.uniform(2.5, 6)
    x, height = rng.uniform(0.3, lot - width - 0.3), 3 * rng.choice([1, 2, 2, 3]) + 0.6
    site.add_patch(0, 0, lot, LOT_DEPTH, site.pick_colour(GRASS))
    site.add_patch(x, 0, 3, y, site.pick_colour(PAVING))
    wall, roof = site.pick_colour(WALLS), site.pick_colour(ROOFS)
    front, side = _facades(site, width, depth, height, wall, roof)
    _paint(front, 0.7, 0, 1.6, 2.5, WHITE)  # the door and its frame
    _paint(front, 0.9, 0, 1.2, 2.3, site.pick_colour(PAINTS))
    site.add_box((x, y, 0), (width, depth, height), [front, side, side, side])

    _add_roof(site, (x, y, height), width, depth, wall, roof)
    if rng.random() < 0.5:
        hedge = site.texture(lot, 1, site.pick_colour(LEAVES[:4] if rng.random() < 0.6 else WALLS))
        site.add_box((x + 3.2, 0.2, 0), (lot - x - 3.4, 0.6, rng.uniform(0.6, 1.2)), [hedge], hedge)
    if rng.random() < 0.6:
        _add_tree(site, rng.uniform(0.5, 1) * lot, 1.2, rng.uniform(1.3, 2.6))
    if rng.random() < 0.3:
        site.add_patch(x + 1, y + depth + 1, 6, 3, np.array([90, 190, 215]))  # a pool
    _add_tree(site, rng.uniform(0, lot), LOT_DEPTH + 2, rng.uniform(2, 4.5))


def shop(site: Site) -> None:
    """Build a flat-roofed block with a shop front, a sign and perhaps an awning."""
    rng, lot = site.rng, site.plot.length
    width, depth, y = lot - rng.uniform(0.2, 2), rng.uniform(11, 16), rng.uniform(0.5, 2.5)
    height = 3 * rng.choice([2, 2, 3, 3, 4, 5]) + 1.0
    site.add_patch(0, 0, lot, LOT_DEPTH, site.pick_colour(PAVING))
    wall, paint = site.pick_colour(WALLS), site.pick_colour(PAINTS[:-1])
    roof = 0.6 * site.pick_colour(ROOFS) + 0.4 * wall
    front, side = _facades(site, width, depth, height, wall, roof)
    _paint(front, 0, 0, width, 3.9, paint)
    bays = rng.integers(3, 7)
    for bay, x in enumerate(np.linspace(0.4, width, bays, endpoint=False)):
        sill = 0 if bay == bays // 2 else 0.6
        _paint(front, x, sill, (width - 0.4) / bays - 0.4, 2.4 - sill, GLASS * rng.uniform(0.9, 2))
    sign_position = round(rng.uniform(0.5, width - 6) * TEXELS), len(front) - 3 * TEXELS + 1
    cv2.putText(front, rng.choice(SHOPS), sign_position, cv2.FONT_HERSHEY_DUPLEX, 0.5, (255,) * 4)
    top = site.texture(width, depth, wall)
    _paint(top, 0.5, 0.5, width - 1, depth - 1, roof)
    for x, z in rng.uniform(1, (width - 3, depth - 3), (rng.integers(1, 5), 2)):  # vents
        _paint(top, x, z, rng.uniform(0.8, 2), rng.uniform(0.8, 2), site.pick_colour(PAVING))
    site.add_box((0, y, 0), (width, depth, height), [front, side, side, side], top)
    if rng.random() < 0.6:
        awning = site.texture(width, 1, paint)
        awning[:, np.arange(awning.shape[1]) // rng.integers(5, 12) % 2 == 1, :3] = WHITE
        site.add_box((0.3, y - 1.4, 2.3), (width - 0.6, 1.4, 0.4), [awning], awning)


def park(site: Site) -> None:
    """Lay out a lawn with a path and some trees."""
    rng, lot = site.rng, site.plot.length
    site.add_patch(0, 0, lot, LOT_DEPTH, site.pick_colour(GRASS))
    site.add_patch(rng.uniform(2, lot - 3), 0, 1.5, LOT_DEPTH, site.pick_colour(PAVING))
    for x, y in rng.uniform(2, (lot - 2, LOT_DEPTH), (rng.integers(3, 6), 2)):
        _add_tree(site, x, y, rng.uniform(1.8, 4))


def car_park(site: Site) -> None:
    """Mark two rows of bays, and park a car in about half of them."""
    site.add_patch(0, 0, site.plot.length, LOT_DEPTH, np.full(3, site.rng.uniform(90, 130)))
    for x, y in product(np.arange(0.5, site.plot.length - 2.5, 2.6), (1, 12)):
        site.add_patch(x, y, 0.1, 5, WHITE)
        if site.rng.random() < 0.55:
            paint = site.pick_colour(PAINTS)
            body, glass = site.texture(4, 1, paint), site.texture(1, 1, GLASS)
            flank = body.copy()
            for wheel in (0.8, 3.2):
                cv2.circle(flank, (round(wheel * TEXELS), TEXELS - 4), 5, (25, 25, 25, 255), -1)
            site.add_box((x + 0.4, y + 0.4, 0), (1.8, 4.2, 0.9), [body, flank], body)
            site.add_box((x + 0.4, y + 1.3, 0.9), (1.8, 2.8, 0.6), [glass], body, (0.2, 0.5))


def _add_roof(
    site: Site,
    corner: tuple[float, float, float],
    width: float,
    depth: float,
    wall: np.ndarray,
    roof: np.ndarray,
) -> None:
    """Put a gabled or hipped roof with a chimney on a house, whose walls end at `corner`."""
    rng, (x, y, height) = site.rng, corner
    rise = rng.uniform(2.6, 4.4)
    tiles = site.texture(width, 6, roof, rib=int(rng.integers(5, 10)))
    gable = site.texture(depth, rise, (wall + roof) / 2, rib=4)
    if rng.random() < 0.3:  # solar panels
        for panel in range(rng.integers(2, 4)):
            _paint(tiles, width / 2 - 1.8 + 1.3 * panel, 1, 1.1, 2, 0.8 * GLASS)
    across, back, hip = width / 2 + 0.4, depth / 2 + 0.4, min(width, depth) / 2
    shapes = [([tiles, gable], (0, back)), ([gable, tiles], (across, 0)), ([tiles], (hip, back))]
    slopes, inset = shapes[rng.choice(3)]
    site.add_box(
        (x - 0.4, y - 0.4, height - 0.2), (2 * across, 2 * back, rise), slopes, inset=inset
    )
    brick = site.texture(1, 4, 0.8 * wall, rib=3)
    chimney = x + rng.uniform(1, width - 2), y + depth / 3, height
    site.add_box(chimney, (0.8, 0.8, rise + 0.6), [brick], site.texture(1, 1, 0.3 * wall))


def _add_tree(site: Site, x: float, y: float, radius: float) -> None:
    """Plant a tree whose crown has this radius."""
    rng, colour = site.rng, site.pick_colour(LEAVES[:5] if site.rng.random() < 0.55 else LEAVES)
    crown = cv2.multiply(_foliage(int(rng.integers(12))), np.append(colour / 190, 1))
    stretch = rng.uniform(0.9, 1.4)
    height = rng.uniform(1.4, 2.2) + 0.9 * radius * stretch
    site.trees.append(Tree(site.to_world((x, y, height)), radius, stretch, crown))
    trunk = 0.13 * radius, 0.13 * radius, height - radius / 2
    site.add_box((x - trunk[0] / 2, y - trunk[1] / 2, 0), trunk, [site.texture(0.3, 2, BARK)])


@cache
def _foliage(variant: int) -> np.ndarray:
    """Draw a grey crown as a spiral of leafy boughs, lit from above. Points are complex numbers."""
    rng = np.random.default_rng(variant)
    crown = np.full((96, 96, 4), (130, 130, 130, 0), np.uint8)
    quarter_turns = 1.53 * np.arange(14) + rng.normal(variant, 0.25, 14)
    for bough in 30 * np.sqrt(np.linspace(1, 0, 14)) * 1j**quarter_turns:
        for leaf in 16 * np.sqrt(rng.random(70)) * 1j ** rng.uniform(0, 4, 70):
            shade = 185 - 2.4 * leaf.imag - 0.9 * bough.imag + rng.normal(0, 14)
            point = 48 + 48j + bough + leaf
            cv2.circle(crown, (int(point.real), int(point.imag)), 2, (shade, shade, shade, 255), -1)
    return crown


def _facades(
    site: Site, width: float, depth: float, height: float, wall: np.ndarray, cornice: np.ndarray
) -> list[np.ndarray]:
    """Return the textures of a building's front and side, which share one style of window."""
    rng = site.rng
    wide, tall, gap = rng.uniform((0.8, 1.2, 0.8), (2.2, 2, 1.8))
    frame = WHITE if rng.random() < 0.6 else cornice
    rib, panes, trim = rng.choice([0, 3, 5]), rng.integers(1, 4), rng.integers(5)
    accent = site.pick_colour(PAINTS)
    facades = [site.texture(length, height, wall, int(rib)) for length in (width, depth)]
    for facade, length in zip(facades, (width, depth), strict=True):
        bays = int(length / (wide + gap))
        _paint(facade, 0, 0, length, 0.5, 0.65 * wall)
        for x, z in product((np.arange(bays) + 0.5) * length / bays, np.arange(0.9, height - 2, 3)):
            left, glass = x - wide / 2, GLASS * rng.uniform(0.8, 1.7)
            if trim == 0:  # shutters
                _paint(facade, left - 0.45, z, wide + 0.9, tall, accent)
            elif trim == 1:  # a band under each storey
                _paint(facade, 0, z - 0.6, length, 0.35, cornice)
            elif trim == 2:  # lintels
                _paint(facade, left - 0.3, z + tall, wide + 0.6, 0.4, frame)
            _paint(facade, left - 0.12, z - 0.12, wide + 0.24, tall + 0.24, frame)
            for pane in range(panes):
                _paint(facade, left + pane * wide / panes, z, wide / panes - 0.07, tall, glass)
        _paint(facade, 0, height - 0.7, length, 0.7, cornice)
    return facades


def _paint(
    texture: np.ndarray, x: float, z: float, width: float, height: float, colour: np.ndarray
) -> None:
    """Fill a rectangle, in metres from the bottom left corner."""
    box = x * TEXELS, len(texture) - (z + height) * TEXELS, width * TEXELS, height * TEXELS
    cv2.rectangle(texture, [round(value) for value in box], (*colour, 255), cv2.FILLED)
