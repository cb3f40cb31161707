"""Turn the names in a text into clues: shapes on the map, with the features that weigh them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from crossfix.clues import vocabulary as words
from crossfix.clues.mentions import Mention, Text, find_mentions, unknown_streets
from crossfix.clues.shapes import Discs, crossings, discs_of, stretch
from crossfix.clues.tokens import MAX_CHARACTERS, tokenize, without_extras
from crossfix.clues.weights import weigh
from crossfix.osm import mercator
from crossfix.osm.discs import plain_discs
from crossfix.osm.features import NameType
from crossfix.osm.gazetteer import Entry, Gazetteer

MAX_CLUES = 16  # of one text; the weakest are dropped

_VIEW_CENTRE_RADIUS = 150  # metres, for a link that shows a map without a pin
_NEAREST_NUMBERS = 60  # A house number that the map lacks is sought among those this close.
_ODD_SPACE = re.compile(r"[^\S\n ]|[\u200b-\u200f\u2060\ufeff]")
_CLAUSE = 9  # words that are searched for a relation, on either side of a name


@dataclass(frozen=True)
class Meaning:
    """One shape that a clue may stand for."""

    type: str  # a NameType, "address" or "position"
    discs: Discs
    features: Sequence[str]


@dataclass(frozen=True)
class Clue:
    """A phrase that points to a place. At most one of its meanings is the intended one."""

    quote: str
    meanings: Sequence[Meaning]
    relation: str = "plain"  # "at", "near", "beyond", "direction", "meets", "between" or "plain"
    bearing: complex = 0  # for "direction": from the shape to the spot, as east + north * 1j

    @cached_property
    def log_odds(self) -> float:
        return max(weigh(meaning.features) for meaning in self.meanings)


@dataclass(frozen=True)
class Link:
    """Streets that a text ties together: two that meet, or one between two others."""

    feature: str
    quote: str  # empty where the streets are named apart
    streets: Sequence[Discs]

    def discs(self, streets: Sequence[Discs]) -> Discs:
        """Find where the tie holds, on the streets or on the parts of them that are searched."""
        return crossings(*streets) if len(streets) == 2 else stretch(*streets)


@dataclass
class Clues:
    """All that the texts of one post say about its place."""

    clues: list[Clue] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    unknown_streets: int = 0  # Streets that the map lacks suggest that the post is from elsewhere.

    def add(self, source: str, gazetteer: Gazetteer, *, feature: str = "") -> None:
        """Read one text. `feature` is added to its clues, to say where the text came from."""
        source = _ODD_SPACE.sub(" ", unicodedata.normalize("NFC", source[:MAX_CHARACTERS]))
        plain, positions = without_extras(source)
        text = Text(tokenize(plain, gazetteer))
        mentions = find_mentions(text, gazetteer)
        for mention in mentions:
            _relate(text, mention)
        self.links += list(_links(source, text, mentions, gazetteer))[:MAX_CLUES]
        self.unknown_streets += unknown_streets(text, mentions) if mentions else 0
        _mark_first(mentions)
        for mention in mentions:
            mention.features += [feature] if feature else []
            self._add(_clue(source, text, mention, gazetteer))
        for pasted in positions:
            radius = _VIEW_CENTRE_RADIUS if pasted.is_view_centre else 0
            discs = Discs(plain_discs(np.array([mercator.point_of(pasted.position)]), radius))
            self._add(Clue(pasted.text, [Meaning("position", discs, ["position"])], "at"))
        if len(self.clues) > MAX_CLUES:
            weakest = sorted(clue.log_odds for clue in self.clues)[-MAX_CLUES]
            self.clues = [clue for clue in self.clues if clue.log_odds >= weakest][:MAX_CLUES]

    def _add(self, clue: Clue) -> None:
        """Add a clue. A name that is said twice counts once, in its more credible form."""
        for index, earlier in enumerate(self.clues):
            if any(a.discs.keys & b.discs.keys for a in clue.meanings for b in earlier.meanings):
                kept = clue if clue.log_odds > earlier.log_odds + 1 else earlier
                meanings = [
                    replace(meaning, features=list({*meaning.features, "repeated"}))
                    for meaning in kept.meanings
                ]
                self.clues[index] = replace(kept, meanings=meanings)
                return
        self.clues.append(clue)


def _quote(source: str, text: Text, first: int, last: int) -> str:
    return " ".join(source[text[first].start : text[last].end].split())


def _clue(source: str, text: Text, mention: Mention, gazetteer: Gazetteer) -> Clue:
    meanings = [
        Meaning(entry.type, discs_of(entry), [*features, *mention.features])
        for entry, features in mention.senses
    ]
    first = mention.first
    if (street := mention.line) and (number := _house_number(text, mention)):
        index, is_block = number
        discs = _address(gazetteer, street, int(text[index].word), is_block=is_block)
        if len(discs):
            of_street = next(meaning for meaning in meanings if meaning.type == street.type)
            meanings.append(Meaning("address", discs, [*of_street.features, "address"]))
            first = index
    quote = _quote(source, text, first, mention.last)
    return Clue(quote, meanings, mention.relation, mention.bearing)


def _mark_first(mentions: Sequence[Mention]) -> None:
    """Mark the first street and the first other thing, since posts start with their subject."""
    credible = [m for m in mentions if max(weigh(features) for _, features in m.senses) > -4]
    for is_line, feature in (True, "first street"), (False, "first landmark"):
        for mention in [m for m in credible if bool(m.line) == is_line][:1]:
            mention.features.append(feature)


def _relate(text: Text, mention: Mention) -> None:
    """Work out from the words round a name how the spot lies to the thing that is named."""
    leading = _clause(text, mention.first - 1, -1)
    leading = [word for word in leading if word not in words.ARTICLES]
    trailing = _clause(text, mention.last + 1, 1)
    lead = [*leading, "", "", ""]
    if lead[0] in ("of", "from") and lead[1] in words.BEARINGS:  # "north of the park"
        mention.relation, mention.bearing = "direction", words.BEARINGS[lead[1]]
    elif {"block", "street", "st"} & set(lead[:3]) and not mention.line:
        mention.relation = "near"  # "on the same block as", "across the street from"
    elif words.NEAR & set(lead[:2]):
        mention.relation = "near"
    elif words.PASSED & set(lead[:2]):
        mention.relation = "beyond"
    elif words.AT & set(lead[: 1 if mention.line else 2]) or lead[1] in ("side", "corner", "block"):
        mention.relation = "at"
    elif bearing := _bearing_from_spot(leading, trailing):
        mention.relation, mention.bearing = "direction", -bearing


def _clause(text: Text, start: int, step: int) -> list[str]:
    """List the words from `start` onwards or backwards, as far as the end of the sentence."""
    clause = []
    for index in range(start, start + step * _CLAUSE, step):
        if text[index + (step < 0)].starts_sentence:
            break
        clause.append(text[index].word)
    return clause


def _bearing_from_spot(leading: Sequence[str], trailing: Sequence[str]) -> complex:
    """Read "the park is to the north" or "north of us is the park"."""
    for clause in trailing, leading:
        for word in clause:
            if word in words.BEARINGS:
                return words.BEARINGS[word]
            if word == "and":
                break
    return 0


def _house_number(text: Text, mention: Mention) -> tuple[int, bool] | None:
    """Find the number in "1423 U St" or "1400 block of U St", and tell which form it is."""
    index = mention.first - 1
    if text[mention.first].gap not in ("", ","):
        return None
    index -= text[index].word == "of"
    is_block = text[index].word in ("block", "blk")
    index -= is_block
    is_number = re.fullmatch("[0-9]{1,6}", text[index].text) is not None
    return (index, is_block) if is_number and (is_block or index == mention.first - 1) else None


def _address(gazetteer: Gazetteer, street: Entry, number: int, *, is_block: bool) -> Discs:
    if is_block:
        rows = gazetteer.addresses(street, number, number + 99)
    else:
        rows = gazetteer.addresses(street, number - _NEAREST_NUMBERS, number + _NEAREST_NUMBERS)
        apart = np.abs(rows[:, 2] - number)
        # Each town's street of this name has its own nearest number, so some slack is left.
        rows = rows[apart <= 2 * apart.min(initial=_NEAREST_NUMBERS)]
    return Discs(plain_discs(rows[:, :2]), is_line=is_block)


def _links(
    source: str, text: Text, mentions: Sequence[Mention], gazetteer: Gazetteer
) -> Iterator[Link]:
    """Find the streets that are tied together, and add that to their features and relations."""
    streets = [(mention, discs_of(line)) for mention in mentions if (line := mention.line)]
    for index, ((left, one), (right, other)) in enumerate(pairwise(streets)):
        joint = [text[at].word for at in range(left.last + 1, right.first)]
        if one.keys & other.keys:
            continue
        if len(joint) > 4 or text[right.first].starts_sentence:
            yield Link("both named", "", [one, other])
            continue
        joint = [word for word in joint if word not in words.TRAVEL | words.ROAD_WORDS]
        joint = ["and"] if joint in (["j"], ["junction", "with"], ["junction"]) else joint  # "j/w"
        lead = text.before(left.first)
        is_range = (lead, joint) in ((word, ["and"]) for word in ("between", "btwn", "btw", "bet"))
        main = streets[index - 1 : index] or streets[index + 2 : index + 3]
        if main and (is_range or ((lead, joint) == ("from", ["to"]) and index > 0)):
            street, along = main[0]
            left.relation = right.relation = "between"
            for mention in street, left, right:
                mention.features.append("joined")
            span = min(street.first, left.first), max(street.last, right.last)
            yield Link("between", _quote(source, text, *span), [along, one, other])
            continue
        is_tight = text[right.first].gap in ("/", "-", "+") if not joint else _joins(joint)
        if is_tight:
            left.relation = right.relation = "meets"
            left.features.append("joined")
            right.features.append("joined")
        if is_tight or words.LOOSE_JOINERS & set(joint):
            quote = _quote(source, text, left.first, right.last)
            yield Link("junction" if is_tight else "loose junction", quote, [one, other])
        else:
            yield Link("both named", "", [one, other])
    for mention, along in streets:
        if number := _house_number(text, mention):
            mention.features.append("after a number")
            quote = _quote(source, text, number[0], mention.last)
            yield from _numbered_block(quote, int(text[number[0]].word), along, gazetteer)


def _joins(joint: Sequence[str]) -> bool:
    return len(joint) == 1 and joint[0] in words.JOINERS


def _numbered_block(quote: str, number: int, along: Discs, gazetteer: Gazetteer) -> Iterator[Link]:
    """In many American grids the 1400 block lies between 14th and 15th Street."""
    sides = [
        discs_of(entry)
        for hundred in (number // 100, number // 100 + 1)
        for entry in gazetteer.entries(str(hundred))
        if entry.type == NameType.STREET
    ]
    if len(sides) == 2:
        yield Link("numbered block", quote, [along, *sides])
