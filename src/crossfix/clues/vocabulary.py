"""The English words that give a caption its structure, in their standard spellings."""

from functools import lru_cache

from crossfix.osm.names import key_of, standard_word


def _words(text: str) -> frozenset[str]:
    return frozenset(map(standard_word, text.split()))


def _table(text: str) -> dict[str, list[str]]:
    """Read "key: first / second, key: ..." with every part in its standard spelling."""
    pairs = (entry.split(":") for entry in text.split(","))
    return {key_of(key): list(map(key_of, values.split("/"))) for key, values in pairs}


ARTICLES = _words("the a an this that my our")
AT = _words("at on in inside outside along down up onto")
NEAR = _words("near by beside behind opposite off nearby around next close adjacent across front")
PASSED = _words("past pass until toward towards reach see beyond")
NAME_LEADS = AT | NEAR | PASSED | _words("from to of between cross crossing into via with")
JOINERS = _words("and at x onto")  # These join two streets that meet.
LOOSE_JOINERS = _words("to on near by with crossing cross meets from into off over of")
TRAVEL = _words("northbound southbound eastbound westbound nb sb eb wb the both n s e w")
NEVER_ALONE = ARTICLES | NAME_LEADS | _words("and or is it i you we me he they there here for")
UNITS = _words(
    """block blocks feet ft foot inches inch mile miles mph km m meters metres yards am pm minutes
    min mins seconds hours hrs days weeks months years times time people cars lanes turn turns way
    floor story percent"""
)
ROAD_WORDS = _words("st ave rd dr blvd ln ct pkwy hwy fwy expy tollway")
ROUTE_PREFIXES = _words("fm hwy us i loop beltway cr")
QUADRANTS = frozenset(["NW", "NE", "SW", "SE", "N.W", "N.E", "S.W", "S.E", "nw", "ne", "sw", "se"])
ORDINAL_ENDINGS = frozenset(["st", "nd", "rd", "th", "ST", "ND", "RD", "TH"])
BEARINGS = {
    "n": 1j, "s": -1j, "e": 1, "w": -1,
    "ne": 0.71 + 0.71j, "nw": -0.71 + 0.71j, "se": 0.71 - 0.71j, "sw": -0.71 - 0.71j,
}  # fmt: skip

# Streets that are named after states are often written with the postal code.
STATES = {
    code: names[0]
    for code, names in _table(
        """al: alabama, ak: alaska, az: arizona, ar: arkansas, ca: california, co: colorado,
        ct: connecticut, de: delaware, fl: florida, ga: georgia, il: illinois, ia: iowa,
        ks: kansas, ky: kentucky, md: maryland, ma: massachusetts, mi: michigan, mn: minnesota,
        ms: mississippi, mo: missouri, nv: nevada, pa: pennsylvania, tn: tennessee, tx: texas,
        ut: utah, vt: vermont, va: virginia, wa: washington, wi: wisconsin, wy: wyoming"""
    ).items()
}

# What people call the things that OpenStreetMap's tags call otherwise. A tag's own value, such
# as "pharmacy" or "fast food", needs no entry.
CATEGORIES = _table(
    """church: place of worship, mosque: place of worship, synagogue: place of worship,
    temple: place of worship, cathedral: place of worship, chapel: place of worship,
    gas station: fuel, petrol station: fuel, grocery: supermarket, drugstore: pharmacy,
    drug store: pharmacy, chemist: pharmacy, liquor store: alcohol, wine shop: alcohol / wine,
    off licence: alcohol, coffee: cafe, gym: fitness centre, fitness: fitness centre,
    movie theater: cinema, mailbox: post box, mail box: post box, postbox: post box,
    bike rack: bicycle parking, bike share: bicycle rental, car park: parking,
    parking lot: parking, garage: parking / parking entrance, clothing: clothes,
    dry cleaner: dry cleaning, laundromat: laundry, barber: hairdresser, salon: hairdresser /
    beauty, bookstore: books, book store: books, firehouse: fire station, city hall: townhall,
    town hall: townhall, metro: station, subway station: station, train station: station,
    overpass: bridge, motel: hotel, restroom: toilets, water fountain: drinking water,
    drinking fountain: drinking water, fast food restaurant: fast food, statue: memorial / artwork,
    traffic light: traffic signals, stop light: traffic signals, stoplight: traffic signals,
    red light: traffic signals, light: traffic signals, signal: traffic signals,
    circle: roundabout, rotary: roundabout, underpass: tunnel, railroad crossing: level crossing,
    monument: memorial, dentist office: dentist, phone shop: mobile phone, pub: bar"""
)
CATEGORY_STARTS = frozenset(
    " ".join(key.split()[:length]) for key in CATEGORIES for length in range(1, key.count(" ") + 1)
)

_LONG_TYPES = "street", "avenue", "boulevard", "parkway", "highway", "freeway", "terrace", "drive"


@lru_cache(maxsize=4096)
def misspelt_types(word: str) -> list[str]:
    """Give the street types that are one slip from this word, as "st" is for "stret"."""
    from rapidfuzz.distance import OSA

    return [standard_word(other) for other in _LONG_TYPES if OSA.distance(word, other) == 1]
