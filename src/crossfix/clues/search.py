"""Combine a post's clues into a probability for each site, and pick the most probable spots.

A site is a point on a street or at a landmark. Each clue multiplies the odds of a site by
`1 + odds of the clue * likelihood ratio`, so a false clue does no harm and true ones narrow each
other. The ratio is the share of the map that the clue rules out, which makes a chain's name weak.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossfix.clues import weights
from crossfix.clues.clues import Clue, Clues, Meaning
from crossfix.clues.shapes import CELL, SITE_AREA, Discs, cells_around
from crossfix.geo import Position
from crossfix.osm import mercator
from crossfix.osm.discs import SPACING, cells_of
from crossfix.osm.features import NameType
from crossfix.osm.gazetteer import Gazetteer
from crossfix.osm.mercator import Points
from crossfix.osm.names import WORD

if TYPE_CHECKING:
    from crossfix.geo.area import Area

PRIOR = "names nearby", "roads nearby"  # the names of the weights for `Search.activity`
MAX_CONFIDENCE = 0.85  # Captions can lie, so words alone never reach `likely`.

# The metres over which a clue's likelihood falls by a factor of e, for a spot that is at the thing
# named and for one that is only near it. The fitted weights mix the two.
_LINE_REACHES = {"tight": 20.0, "loose": 120.0}
_POINT_REACHES = {"tight": 25.0, "loose": 110.0}
_LINK_REACH = 30.0
_FEWEST_SITES = 20_000  # A small map is a part of a town, and a post may be from any of the town.
_MOST_SITES = 4000  # With more than this, the best cells are chosen first.
_CELLS_SEARCHED = 4
_WEAKEST_ANCHOR = -3.5  # log-odds below which a clue proposes no sites of its own
_LEAST_BELIEF = 0.15  # Where it is less probable than this that any clue holds, none is given.
_SPOT = 75.0  # metres round a spot whose probability it gathers
_PEAK = 100.0  # metres round a site that count when the best one is chosen
_BESIDE = 50.0  # metres from a clue's shape within which it is quoted for a place
_LEADING = 200  # the most probable sites, which are all that count for that
_APART = 150.0  # metres between spots
_SAME_ANSWER = 3000.0  # metres; probability beyond this is another answer, not this one's error


class Term(NamedTuple):
    """One way for a clue to hold: its features, and its likelihood ratio at each point."""

    features: Sequence[str]
    ratios: Points


@dataclass(frozen=True)
class Spot:
    """A place that a post's words point to."""

    position: Position
    confidence: float  # the chance that the post is from within 50 m
    radius: float  # metres that hold the truth about four times in five
    quotes: Sequence[str]  # the words behind it
    is_area: bool  # whether it only stands for the middle of a town or a neighbourhood
    features: Mapping[str, float]  # from which the confidence and the radius were computed

    @property
    def belief(self) -> float:
        """The chance that any of the post's clues holds."""
        return 1 / (1 + math.exp(-self.features["belief"]))


class Search:
    """The probability that a post's words give to each part of a map, or of an area of it."""

    def __init__(
        self, found: Clues, gazetteer: Gazetteer, area: Area | None = None, *, narrow: bool = True
    ) -> None:
        self._found, self._gazetteer, self._area = found, gazetteer, area
        self.map_sites = max(gazetteer.street_points, _FEWEST_SITES)
        self._searched: dict[Discs, Discs] = {}  # the parts of large shapes that are searched
        self._share_searched = 1.0
        anchors = [
            (meaning, self._within_hint(meaning.discs))
            for clue in found.clues
            for meaning in clue.meanings
            if _is_anchor(meaning)
        ]
        self._anchors = [(meaning, discs) for meaning, discs in anchors if len(discs)]
        # A landmark is then the subject of the post, and not just a means to find the spot.
        self._names_no_street = not any(
            discs.is_line and weights.weigh(meaning.features) > 0 for meaning, discs in anchors
        )
        if narrow and sum(len(discs) for _, discs in self._anchors) > _MOST_SITES:
            self._choose_cells()

    def __bool__(self) -> bool:
        return bool(self._anchors)

    def _within_hint(self, discs: Discs) -> Discs:
        if self._area is None:
            return discs
        lon, lat = mercator.degrees_of(discs.xy).T
        return discs.subset(self._area.contains(lat, lon))

    def _strength(self, meaning: Meaning, reach: float) -> float:
        odds = math.exp(weights.weigh(meaning.features))
        return odds * self.map_sites / meaning.discs.sites(reach)

    def _choose_cells(self) -> None:
        """Narrow a search among many namesakes to the cells where most clues come together."""
        # Only the rarest credible names propose cells. All of them vote.
        by_strength = sorted(self._anchors, key=lambda anchor: -self._strength(anchor[0], CELL / 4))
        fewest = [discs.thinned for _, discs in by_strength[:2]]
        xy = np.concatenate([discs.xy[:: len(discs) // _MOST_SITES + 1] for discs in fewest])
        xy = xy[np.unique(cells_of(xy, CELL), return_index=True)[1]]
        votes = np.ones(len(xy))
        for meaning, discs in self._anchors:
            reach = 1.5 * CELL * discs.scale
            metres, _ = discs.thinned.nearest(xy, reach)
            votes *= 1 + self._strength(meaning, reach / 4) * np.exp(-metres / reach)
        best = np.argsort(-votes, kind="stable")[:_CELLS_SEARCHED]
        cells = cells_around(xy[best])
        self._share_searched = float(votes[np.isin(cells_of(xy, CELL), cells)].sum() / votes.sum())
        shapes = [meaning.discs for clue in self._found.clues for meaning in clue.meanings]
        shapes += [street for link in self._found.links for street in link.streets]
        self._searched = {
            discs: discs.in_cells(cells) for discs in shapes if discs.largest < CELL / 2
        }
        anchors = ((meaning, discs.in_cells(cells)) for meaning, discs in self._anchors)
        self._anchors = [(meaning, discs) for meaning, discs in anchors if len(discs)]

    @cached_property
    def _link_shapes(self) -> list[Discs]:
        return [
            link.discs([self._searched.get(street, street) for street in link.streets])
            for link in self._found.links
        ]

    @cached_property
    def sites(self) -> Points:
        """The discs of all clues, without those that nearly coincide."""
        rows = np.concatenate([discs.rows for _, discs in self._anchors])
        cells = cells_of(rows[:, :2], 0.7 * SPACING / self._anchors[0][1].scale)
        return np.asarray(rows[np.unique(2 * cells + (rows[:, 2] > _SPOT), return_index=True)[1]])

    @cached_property
    def site_sizes(self) -> Points:
        """How many points of street each site stands for."""
        radii, reach = self.sites[:, 2], _POINT_REACHES["tight"]
        return np.asarray(1 + (radii > 0) * np.pi * ((radii + reach) ** 2 + reach**2) / SITE_AREA)

    @cached_property
    def activity(self) -> Points:
        """How many names and how much road each site has round it, against the other sites.

        Posts come from where people are, so this is the prior.
        """
        busy = np.log(self.sites[:, 3:] + 4)
        return np.asarray(busy - busy.sum(axis=0) / len(busy))

    def terms(self, xy: Points, radii: Points | float = 0) -> Iterator[tuple[str, list[Term]]]:
        """Yield the quote and the terms of each clue and link, at discs of these radii."""
        for clue in self._found.clues:
            meanings = clue.meanings
            yield clue.quote, [term for m in meanings for term in self._terms(clue, m, xy, radii)]
        for link, discs in zip(self._found.links, self._link_shapes, strict=True):
            if len(discs):
                metres, _ = discs.nearest(xy, 5 * _LINK_REACH)
                ratios = np.exp(-(metres + radii) / _LINK_REACH)
                yield link.quote, [Term([f"link:{link.feature}"], ratios)]

    def _terms(
        self, clue: Clue, meaning: Meaning, xy: Points, radii: Points | float
    ) -> Iterator[Term]:
        discs = self._searched.get(meaning.discs, meaning.discs)
        if not len(discs):
            return
        reaches = _LINE_REACHES if discs.is_line else _POINT_REACHES
        widening = 1 + discs.largest / 400  # The edge of a town is vaguer than that of a shop.
        metres, rows = discs.nearest(xy, 5 * reaches["loose"] * widening)
        # A small shape says little about a whole neighbourhood that happens to be centred on it.
        metres = metres + 2 * np.maximum(radii - max(discs.largest, SPACING), 0)
        group = "line" if discs.is_line else "category" if meaning.type == "category" else "point"
        for name, reach in reaches.items():
            reach *= widening
            ratios = np.exp(metres / -reach) * (self.map_sites / meaning.discs.sites(reach))
            if clue.bearing and name == "loose":
                east, north = (xy - discs.xy[rows]).T
                along = east * clue.bearing.real + north * clue.bearing.imag
                ratios *= np.exp(2 * along / (np.hypot(east, north) + SPACING) - 0.8)
            features = [*meaning.features, f"{group}:{name}", f"{group}:{name}:{clue.relation}"]
            if meaning.type == NameType.LANDMARK and self._names_no_street:
                features.append(f"point:{name}:without a street")
            yield Term(features, ratios)

    def factors(self, xy: Points, radii: Points | float = 0) -> tuple[list[str], Points]:
        """Give each clue's quote, and a row of the factors by which it raises each point's odds."""
        quotes, rows = [], []
        for quote, terms in self.terms(xy, radii):
            factor = np.ones(len(xy))
            for features, ratios in terms:
                factor += math.exp(weights.weigh(features)) * ratios
            quotes.append(quote)
            rows.append(factor)
        return quotes, np.reshape(rows, (len(rows), len(xy)))

    def odds_at(self, lat: ArrayLike, lon: ArrayLike) -> Points:
        """Give the factor by which all clues together raise the odds of each position."""
        return np.asarray(self._whole.factors(mercator.project(lat, lon))[1].prod(axis=0))

    @cached_property
    def _whole(self) -> Search:
        """The same search on all namesakes, where this one has chosen among them."""
        return Search(self._found, self._gazetteer, narrow=False) if self._searched else self

    def quotes_at(self, position: Position) -> list[str]:
        """Quote the credible names that a position is at or beside."""
        xy = mercator.project(position.lat, position.lon)

        def is_beside(discs: Discs) -> bool:
            return bool(discs.nearest(xy, _BESIDE)[0][0] <= _BESIDE)

        quotes = [
            clue.quote
            for clue in self._found.clues
            if any(_is_anchor(meaning) and is_beside(meaning.discs) for meaning in clue.meanings)
        ]
        links = zip(self._found.links, self._whole._link_shapes, strict=True)
        return _without_parts([link.quote for link, discs in links if is_beside(discs)] + quotes)

    def spots(self, top: int) -> list[Spot]:
        """Find up to `top` spots, the most probable first. There are none without a good clue."""
        if not self:
            return []
        xy, radii = self.sites[:, :2], self.sites[:, 2]
        quotes, factors = self.factors(xy, radii)
        prior = self.site_sizes * np.exp(self.activity @ [weights.CLUES[name] for name in PRIOR])
        mass = prior * (factors.prod(axis=0) - 1)
        mass /= mass.sum() / self._share_searched + self.map_sites
        belief = float(mass.sum() / self._share_searched)
        if belief < _LEAST_BELIEF:
            return []
        points = xy[:, 0] + 1j * xy[:, 1]
        left, spots = mass.copy(), list[Spot]()
        while len(spots) < top and left.max() > 1e-3 * mass.max():
            row = _densest(points, left)
            scale = float(mercator.metres_per_unit(xy[row, 1]))
            metres = np.abs(points - points[row]) * scale
            close = left * (metres <= 1.6 * SPACING)
            centre = close @ points / close.sum()
            features = self._features(left, mass, metres, factors[:, row], belief)
            supporting = _supporting(quotes, factors[:, row])
            spots.append(_spot(centre, features, float(radii[row]), supporting, spots))
            left[metres <= max(_APART, radii[row])] = 0
        return spots

    def _features(
        self, left: Points, mass: Points, metres: Points, factors: Points, belief: float
    ) -> dict[str, float]:
        radii = self.sites[:, 2]
        here = left @ ((metres <= _SPOT) * np.minimum(1, (_SPOT / (radii + 1)) ** 2))
        near = np.flatnonzero(metres <= _SAME_ANSWER)
        errors = (metres + radii)[near]
        order = np.argsort(errors)
        gathered = np.cumsum(mass[near[order]])
        spread = errors[order[np.searchsorted(gathered, 0.8 * gathered[-1])]]
        holding = [
            clue for clue, factor in zip(self._found.clues, factors, strict=False) if factor > 3
        ]
        exact = {meaning.type for clue in holding for meaning in clue.meanings}
        return {
            "bias": 1,
            "share": _logit(float(here)),
            "belief": _logit(belief),
            "spread": math.log(spread + 2 * SPACING) - 5,
            "best clue": min(max((clue.log_odds for clue in holding), default=-5.0), 3.0),
            "clues elsewhere": sum(
                clue.log_odds > 0 and bool(factor <= 3)
                for clue, factor in zip(self._found.clues, factors, strict=False)
            ),
            "unknown streets": min(self._found.unknown_streets, 2),
            "exact": bool(exact & {"position", "address"}),
        }


def search_for(
    gazetteer: Gazetteer,
    captions: Iterable[str],
    passages: Iterable[tuple[str, str]] = (),
    area: Area | None = None,
) -> Search:
    """Read a post's captions, and the passages of its pictures as `read_text` gives them."""
    found = Clues()
    for caption in captions:
        found.add(caption, gazetteer)
    for text, source in passages:
        found.add(text, gazetteer, feature=source)
    return Search(found, gazetteer, area)


def _is_anchor(meaning: Meaning) -> bool:
    return meaning.type != NameType.CATEGORY and weights.weigh(meaning.features) > _WEAKEST_ANCHOR


def _densest(points: NDArray[np.complexfloating], mass: Points) -> int:
    """Of the most probable sites, choose the one with the most probability round it."""
    leading = np.argpartition(-mass, min(_LEADING, len(mass) - 1))[:_LEADING]
    leading = leading[np.argsort(-mass[leading], kind="stable")]
    peaks = leading[: min(24, np.count_nonzero(mass))]
    scale = mercator.metres_per_unit(points[peaks[0]].imag)
    apart = ((points[leading] - points[peaks[0]]) * (scale / _PEAK)).astype(np.complex64)
    apart = apart[: len(peaks), None] - apart
    squares = np.minimum(apart.real**2 + apart.imag**2, 4)
    return int(peaks[np.argmax(np.exp(-(squares**2)) @ mass[leading])])


def _spot(
    centre: complex,
    features: Mapping[str, float],
    site_radius: float,
    quotes: Sequence[str],
    earlier: Sequence[Spot],
) -> Spot:
    logit = sum(weight * features[name] for name, weight in weights.CONFIDENCE.items())
    radius = math.exp(sum(weight * features[name] for name, weight in weights.RADIUS.items()))
    chance = min(1 / (1 + math.exp(-logit)), MAX_CONFIDENCE)
    if earlier:  # The radius was fitted on first spots, and must not grow to take in their rivals.
        chance = min(chance, earlier[-1].confidence, 1 - sum(spot.confidence for spot in earlier))
        radius = min(radius, max(earlier[0].radius, _APART))
    position = mercator.position_of(centre.real, centre.imag)
    radius = float(f"{max(radius, site_radius, SPACING):.2g}")
    return Spot(position, max(chance, 0), radius, quotes, site_radius > _SPOT, features)


def _supporting(quotes: Sequence[str], factors: Points) -> list[str]:
    """Keep the quotes that raise a point's odds."""
    enough = min(2.0, factors.max())
    kept = [quote for quote, factor in zip(quotes, factors, strict=True) if factor >= enough]
    return _without_parts(kept)


def _without_parts(quotes: Sequence[str]) -> list[str]:
    """Drop each quote that is a part of a longer one."""
    padded = {quote: f" {' '.join(WORD.findall(quote))} " for quote in quotes if quote}
    return [q for q, part in padded.items() if not any(part in o != part for o in padded.values())]


def _logit(probability: float) -> float:
    bounded = min(max(probability, 1e-4), 1 - 1e-3)
    return math.log(bounded / (1 - bounded))
