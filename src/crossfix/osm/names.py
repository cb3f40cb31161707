"""Reduce names to keys, so that "14th Street Northwest" and "fourteenth st. N.W." are equal.

A map stores these keys, so a change to them needs a new `gazetteer.VERSION`.
"""

import re
import unicodedata
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache


class Form(IntEnum):
    """How fully a key spells a name. A lower value is a fuller form."""

    FULL = 0  # "14th Street Northwest", or the same without its direction
    SHORT = 1  # a street without its type, or a business without a word such as "Hotel"
    PART = 2  # the first words of a longer name, or a route's number alone
    INITIALS = 3
    CATEGORY = 4  # "pharmacy"


def _spellings(table: str) -> dict[str, str]:
    """Map every word of each comma-separated group to the group's first word."""
    groups = [group.split() for group in table.split(",")]
    return {word: group[0] for group in groups for word in group}


_STREET_TYPES = _spellings(
    """st street str streets sts, ave avenue av aves avenues avenida, rd road roads, dr drive drv,
    blvd boulevard boul bvd, ln lane, ct court, pl place, cir circle circ, ter terrace terr,
    pkwy parkway pky pkway, hwy highway hiway, fwy freeway frwy, expy expressway expwy, way wy,
    trl trail, sq square, plz plaza, aly alley, cres crescent, tpke turnpike, loop, row, pike,
    cswy causeway, byp bypass, xing crossing, tollway tlwy, spdwy speedway, close, mews, walk,
    cv cove, gdns gardens, calle, camino, rue"""
)
_DIRECTIONS = _spellings(
    "n north, s south, e east, w west, ne northeast, nw northwest, se southeast, sw southwest"
)
_OTHER_WORDS = _spellings(
    """st saint, mt mount, ft fort, center centre ctr cntr, theater theatre, bridge brg, jr junior,
    university univ, hospital hosp, elementary elem, heights hts, creek crk, park pk, station stn,
    i ih interstate, hwy route rte rt sh sr, apartments apts, building bldg, international intl,
    bicycle bike, harbor harbour, junction jct jcn, near nr, opposite opp, dr doctor,
    national natl, broadway bway bdwy"""
)
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth"""
_UNITS = _ORDINALS.split()[:9]
_TENS = "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"
_FROM_TWENTY = [word for ten in _TENS for word in (f"{ten[:-1]}ieth", *(ten + u for u in _UNITS))]
ORDINALS = {word: str(n) for n, word in enumerate(_ORDINALS.split() + _FROM_TWENTY, start=1)}
_STANDARD = _STREET_TYPES | _DIRECTIONS | _OTHER_WORDS | ORDINALS | {"&": "and", "@": "at"}

STREET_TYPES = frozenset(_STREET_TYPES.values())
DIRECTIONS = frozenset(_DIRECTIONS.values())

# People leave these words off the end of a business's or a landmark's name.
_GENERIC_WORDS = """restaurant cafe coffee bar grill pub hotel inn suite bank store shop market
    supermarket pharmacy inc llc ltd co company building center station school church museum
    theater hospital university college library lounge kitchen and the of"""
_GENERIC = frozenset(_GENERIC_WORDS.split())

WORD = re.compile(
    r"\b[NnSs]\.[EeWw]\b|(?i:\b(?:north|south)[ -](?:east|west)\b)"
    rf"|(?i:\b(?:{'|'.join(_TENS)})[ -]?(?:{'|'.join(_UNITS)})\b)"
    r"|\d+ (?:th|nd)\b|\d+(?i:st|nd|rd|th)\b|\d+|[^\W\d_]+(?:['’][^\W\d_]+)*|[&@]"
)
_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th)")
_SHOWN = {
    "Street": "St", "Avenue": "Ave", "Road": "Rd", "Boulevard": "Blvd", "Drive": "Dr",
    "Parkway": "Pkwy", "Highway": "Hwy", "Freeway": "Fwy", "Expressway": "Expy",
    "Northwest": "NW", "Northeast": "NE", "Southwest": "SW", "Southeast": "SE",
}  # fmt: skip


@lru_cache(maxsize=50_000)
def standard_word(word: str) -> str:
    """Give a word's standard spelling, without case, accents, an ordinal's ending or a final s."""
    if word in "&@":
        return _STANDARD[word]
    plain = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word.casefold())))
    if plain in _STANDARD:
        return _STANDARD[plain]
    if ordinal := _ORDINAL.fullmatch(plain):
        return ordinal[1]
    if len(plain) > 3 and plain.endswith("s") and not plain.endswith("ss"):
        return plain[:-1]
    return plain


def words_of(name: str) -> list[str]:
    """Split a name into standard words, without a leading "the"."""
    words = [standard_word(word) for word in WORD.findall(name)]
    return words[1:] if len(words) > 1 and words[0] == "the" else words


def key_of(name: str) -> str:
    """Give the key of a whole name."""
    return " ".join(words_of(name))


def street_keys(key: str) -> Iterator[tuple[str, Form]]:
    """Yield the ways in which people write the street that has this key."""
    base = key.split()
    after = [base.pop()] if len(base) > 1 and base[-1] in DIRECTIONS else []
    street_type = [base.pop()] if len(base) > 1 and base[-1] in STREET_TYPES else []
    before = [base.pop(0)] if len(base) > 1 and base[0] in DIRECTIONS else []
    stems = [(base + street_type, Form.FULL)]
    if street_type:
        stems.append((base, Form.SHORT))
    elif len(base) > 1 and base[0] in STREET_TYPES:  # "Avenue N", "Calle Luna"
        stems.append((base[1:], Form.SHORT))
    if len(base) > 1 and base[-1] == "jr":
        base = base[:-1]
        stems += [(base + street_type, Form.FULL), (base, Form.SHORT)]
    if len(base) > 1 and all(word.isalpha() for word in base):
        initials = ["".join(word[0] for word in base)]
        stems += [(initials + street_type, Form.SHORT), (initials, Form.INITIALS)]
    yield key, Form.FULL
    for stem, form in stems:
        for start, end in ([], []), (before, []), ([], after), (before, after), (after, before):
            yield " ".join(start + stem + end), form


def route_keys(key: str) -> Iterator[tuple[str, Form]]:
    """Yield the ways in which people write a route number such as "I 10" or "A201"."""
    yield key, Form.FULL
    if numbers := [word for word in key.split() if word.isdigit()]:
        yield f"hwy {numbers[0]}", Form.FULL
        yield f"{key.split()[0]} hwy {numbers[0]}", Form.FULL
        yield numbers[0], Form.PART


def place_keys(key: str) -> Iterator[tuple[str, Form]]:
    """Yield the ways in which people write a business, a landmark or an area."""
    yield key, Form.FULL
    words = key.split()
    if words[1:2] == ["of"] and words[0] in ("city", "town", "village") and words[2:]:
        yield " ".join(words[2:]), Form.FULL
    if len(words) > 2 and all(word.isalpha() for word in words):
        initials = "".join(word[0] for word in words if word not in ("of", "the", "and"))
        if len(initials) > 2:
            yield initials, Form.INITIALS
    while len(words) > 1 and words[-1] in _GENERIC:
        words.pop()
        if words[-1] not in _GENERIC:
            yield " ".join(words), Form.SHORT
    if len(words) > 2 and words[1] not in _GENERIC and words[1] not in STREET_TYPES:
        yield " ".join(words[:2]), Form.PART
    if len(words) > 1 and len(words[0]) > 4:
        yield words[0], Form.PART


def abbreviated(street: str) -> str:
    """Shorten a street's name as signs do: "14th Street Northwest" becomes "14th St NW"."""
    first, *others = street.split() or [""]
    return " ".join([first, *(_SHOWN.get(word, word) for word in others)])
