"""Find the hazard that a record's text names, and the words that show it."""

import re
from collections.abc import Callable
from functools import partial

import pandas as pd

from crossfix import fema
from crossfix.archive.columns import Columns
from crossfix.archive.labels import Meanings

Finding = tuple[str, str]  # This is a hazard, and the words that name it.

# A cause comes before its effects: "flooding from a hurricane" is a tropical cyclone.
_WORDS = {
    "Tropical Cyclone": r"hurricane|hurac[aá]n|typhoon|(?<!bomb )cyclone|"
    r"tropical (?:storm|depression)",
    "Earthquake": r"earthquake|quake|aftershock|seismic|terremoto",
    "Tornado": r"tornadoe?|twister|funnel cloud",
    "Wildfire": r"(?:wild|bush|forest|brush|grass) ?fire|burned area|burn scar",
    "Flood": r"flood(?:ing|ed| ?water)?|inundation|inundated|high water",
    "Extreme Weather": r"(?:severe|extreme|winter) (?:weather|storm)|(?:ice|snow|wind|hail|thunder)"
    r" ?storm|(?:storm|wind) damage|(?:strong|high) wind|hail|blizzard|derecho|nor ?easter|"
    r"heat ?wave",
}
# These words are enough in the name of an incident, but not in prose: "fire station", "smoke shop".
_WEAK_WORDS = {
    "Tropical Cyclone": "ts|tc",
    "Earthquake": "eq",
    "Wildfire": "fire",
    "Extreme Weather": "storm|snow|wind|winter",
}
_STORMS = {
    2005: "katrina rita wilma", 2008: "gustav ike", 2011: "irene", 2012: "isaac sandy",
    2016: "hermine matthew", 2017: "harvey irma jose maria nate",
    2018: "alberto florence gordon lane michael olivia mangkhut yutu",
    2019: "barry dorian imelda nestor idai",
    2020: "cristobal fay hanna isaias laura marco sally beta delta zeta eta iota douglas",
    2021: "claudette elsa fred grace henri ida nicholas", 2022: "fiona ian nicole merbok",
    2023: "mawar hilary harold idalia lee ophelia otis freddy",
    2024: "alberto beryl debby ernesto francine helene milton hone",
    2025: "chantal erin imelda melissa halong", 2026: "sinlaku lala",
}  # fmt: skip
_NOT_AN_EVENT = (
    r"(?! (?:road|rd|street|st|ave|avenue|drive|dr|lane|creek|alley|county|city|insurance|zone|"
    r"plain|light|shutter|fence|siren|drill)s?\b)"
)
# These are the places where a hazard is sought, with the most explicit first.
_EVIDENCE = (
    "meanings", "hazard", "incident", "incident type", "disaster type", "layer", "text", "path",
    "disaster types",
)  # fmt: skip


def _patterns(words: dict[str, str]) -> dict[str, re.Pattern[str]]:
    return {
        name: re.compile(rf"\b(?:{pattern})s?\b{_NOT_AN_EVENT}") for name, pattern in words.items()
    }


_STRONG, _WEAK = _patterns(_WORDS), _patterns(_WEAK_WORDS)
# Prose can name a hazard only if its letters hold one of these, which one quick search tells.
_ANY_WORD = "|".join(
    [re.sub(r"\(\?<!.*?\)| \??", "", pattern) for pattern in _WORDS.values()]
    + " ".join(_STORMS.values()).split()
)


def in_name(text: str, year: int) -> Finding | None:
    """Find the hazard in the name of an incident or a layer. `year` is 0 if it is unknown."""
    words = _words(text)
    years = (year - 1, year) if year else _STORMS
    storms = {name for season in years for name in _STORMS.get(season, "").split()}
    storm = next((word for word in words.split() if word in storms), "")
    weak = _search(_WEAK, words)
    if storm and not (weak and weak[0] in ("Earthquake", "Wildfire")):
        weak = "Tropical Cyclone", storm
    return _search(_STRONG, words) or weak


def in_prose(text: str, year: int) -> Finding | None:
    """Find the hazard in a title or a description.

    A storm's name alone could be a person's, so it needs its year and a word such as "after".
    """
    words = _words(text)
    strong = _search(_STRONG, words)
    if year in _STORMS and (not strong or strong[0] in ("Flood", "Extreme Weather")):
        names = _STORMS[year].replace(" ", "|")
        storm = re.search(
            rf"\b(?:(?:after|during|storm|damage from|flooding from) (?:{names})|"
            rf"(?:{names})(?: s)? (?:damage|aftermath|landfall|surge|flooding))\b",
            words,
        )
        if storm:
            return "Tropical Cyclone", storm[0]
    return strong


def hazards(
    columns: Columns, incident: pd.Series[str], year: pd.Series[int], meanings: Meanings
) -> pd.DataFrame:
    """Return `hazard` and `hazard_evidence`, from the most explicit text that names one."""
    title = columns.first("title")
    if "share_vetted" in columns:  # Before 2020, Name is the title. Since then it is a person.
        title = title.mask(title.eq("") & year.between(1, 2019), columns["name"])
    types = columns.copies("disaster_type") or [columns.empty]
    stated = partial(_stated, meanings)
    paths = columns.first("image").str.replace(r"^.*[\\/]([^\\/]*[\\/])", r"\1", regex=True)
    texts: dict[str, tuple[pd.Series[str], Callable[[str, int], Finding | None]]] = {
        "meanings": (incident, partial(_overridden, meanings)),
        "hazard": (columns.first("hazard"), stated),
        "incident": (incident, in_name),
        "incident type": (columns["incident_type"], stated),
        "disaster type": (types[0] if len(types) == 1 else columns.empty, stated),
        "layer": (columns["url_name"], in_name),
        "text": (title + " | " + columns.first("description"), in_prose),
        "path": (paths, in_prose),
        "disaster types": (types[0] + "|" + types[-1], partial(_agreed, meanings)),
    }
    found: dict[int, Finding] = {}
    open_rows = year.index
    for where in _EVIDENCE:
        cells, read = texts[where]
        cells = cells[open_rows].loc[lambda cells: cells.str.strip(" |").ne("")]
        if read is in_prose:
            letters = cells.str.lower().str.replace("[^a-zá]+", "", regex=True)
            cells = cells[letters.str.contains(_ANY_WORD)]
        keys = list(zip(cells.tolist(), year[cells.index].tolist(), strict=True))
        findings = {key: read(*key) for key in set(keys)}
        for row, key in zip(cells.index.tolist(), keys, strict=True):
            if finding := findings[key]:
                found[row] = finding[0], f"{where}: {finding[1]}"
        open_rows = open_rows.difference(list(found))
    rows = [found.get(row, (fema.UNKNOWN_HAZARD, "")) for row in year.index.tolist()]
    return pd.DataFrame(rows, index=year.index, columns=["hazard", "hazard_evidence"], dtype=str)


def explicitness(hazard: pd.Series[str], evidence: pd.Series[str]) -> pd.Series[int]:
    """Rank hazards by their kind of evidence, from 0 for an unknown hazard upwards."""
    ranks = {kind: rank for rank, kind in enumerate(reversed(_EVIDENCE), start=1)}
    kinds = evidence.str.replace(r"(?s):.*", "", regex=True)
    stated = kinds.map(ranks).fillna(ranks["hazard"]).astype(int)
    return stated.mask(hazard.eq(fema.UNKNOWN_HAZARD), 0)


def _overridden(meanings: Meanings, text: str, _: int) -> Finding | None:
    return (hazard, text) if (hazard := meanings.given("incident", text)) else None


def _stated(meanings: Meanings, text: str, year: int) -> Finding | None:
    hazard = meanings.of("hazard", text)
    if hazard and hazard != fema.UNKNOWN_HAZARD:
        return hazard, text
    return in_name(text, year)


def _agreed(meanings: Meanings, text: str, year: int) -> Finding | None:
    """Return the hazard if both texts, which a bar separates, name the same one."""
    first, _, second = (_stated(meanings, part, year) for part in text.partition("|"))
    return first if first and second and first[0] == second[0] else None


def _search(patterns: dict[str, re.Pattern[str]], words: str) -> Finding | None:
    found = ((hazard, pattern.search(words)) for hazard, pattern in patterns.items())
    return next(((hazard, match[0]) for hazard, match in found if match), None)


def _words(text: str) -> str:
    """Return the lower-case words without links. HurricaneLala2026 gives "hurricane lala"."""
    text = re.sub(r"https?://\S+|\S*@\S+", " ", text)
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)
    return " ".join(re.findall(r"[^\W\d_]+|\|", text.lower()))
