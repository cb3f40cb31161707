"""The names of hazards, FEMA's community lifelines, damage levels, precisions and tags.

Each of the functions `hazard`, `lifeline`, `damage`, `precision` and `tag` returns the proper name
for any known spelling, and "" for anything else.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple


class Lifeline(NamedTuple):
    """What one of FEMA's community lifelines covers."""

    definition: str
    components: tuple[str, ...]


UNKNOWN_HAZARD = "Other or Unknown"
OTHER_LIFELINE = "Other"

HAZARDS = (
    "Tropical Cyclone", "Flood", "Tornado", "Extreme Weather", "Earthquake", "Wildfire",
    UNKNOWN_HAZARD,
)  # fmt: skip
LIFELINES = {
    "Safety and Security": Lifeline(
        "The services that keep order, fight fires, rescue people and keep government running.",
        ("law enforcement and security", "fire service", "search and rescue",
         "government service", "community safety"),
    ),
    "Food, Hydration, Shelter": Lifeline(
        "What people need to eat, drink and sleep under a roof, and the farms that supply it.",
        ("food", "hydration", "shelter", "agriculture"),
    ),
    "Health and Medical": Lifeline(
        "Care for the sick, the injured and the dead, with the supplies and transport it needs.",
        ("medical care", "public health", "patient movement", "medical supply chain",
         "fatality management"),
    ),
    "Energy": Lifeline(
        "Making, storing and delivering electricity and fuel.",
        ("power grid", "fuel"),
    ),
    "Communications": Lifeline(
        "The networks that carry calls, data, warnings and payments.",
        ("infrastructure", "responder communications", "alerts, warnings and messages",
         "finance", "911 and dispatch"),
    ),
    "Transportation": Lifeline(
        "The routes and vehicles that move people and goods by land, air and water.",
        ("roadway", "transit", "rail", "aviation", "maritime"),
    ),
    "Hazardous Materials": Lifeline(
        "Sites that hold dangerous substances, and any release from them.",
        ("facilities", "HAZMAT, pollutants and contaminants"),
    ),
    "Water Systems": Lifeline(
        "The works and pipes that bring drinking water and take sewage away.",
        ("potable water infrastructure", "wastewater management"),
    ),
}  # fmt: skip
DAMAGE = ("No Damage", "Affected", "Minor", "Major", "Destroyed", "Inaccessible", "Unknown")
PRECISIONS = ("Exact", "Street", "Neighborhood", "City", "County")
TAGS = (
    "Animals and Pets", "Boats and Waterway", "Commercial Property",
    "Cultural or Recreational Resource", "Debris", "Disaster Prep", "Electricity", "Evacuations",
    "First Responders and Rescue", "Food and Water", "Highway or Road", "Institutional Property",
    "Natural Resource", "Oil, Gas and Fuel", "Other", "Public Safety Risk or Hazard",
    "Railway or Mass Transit", "Residential Property", "Shelters", "Telecom Network",
    "Weather Conditions",
)  # fmt: skip


def spelling(text: str) -> str:
    """Return a name without its case, punctuation, conjunctions and plurals."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())
    return "".join(word.rstrip("s") for word in words if word not in ("and", "or"))


def _lookup(names: Iterable[str], aliases: Mapping[str, str]) -> Callable[[str], str]:
    """Make a function that looks names up. `aliases` gives further spellings, between bars."""
    known = {
        spelling(alias): name
        for name in names
        for alias in (name, *aliases.get(name, name).split("|"))
    }
    return lambda text: known.get(spelling(text), "")


hazard = _lookup(
    HAZARDS,
    {
        "Tropical Cyclone": "hurricane|typhoon|cyclone|tropical storm|tropical depression",
        "Flood": "flooding|flash flood|flash flooding|coastal flood|river flood",
        "Tornado": "tornadoes|twister",
        "Extreme Weather": "severe weather|severe storm|winter storm|winter weather|ice storm|"
        "snowstorm|blizzard|derecho|hail|hailstorm|thunderstorm|windstorm|heat wave|nor'easter",
        "Earthquake": "quake|EQ",
        "Wildfire": "fire|forest fire|brush fire|bushfire",
        UNKNOWN_HAZARD: "other|unknown",
    },
)
lifeline = _lookup(
    (*LIFELINES, OTHER_LIFELINE),
    {
        "Food, Hydration, Shelter": "food, water, shelter|food, water, sheltering",
        "Energy": "energy (power & fuel)",
        "Transportation": "transport",
        "Hazardous Materials": "hazmat|hazardous waste",
    },
)
damage = _lookup(
    DAMAGE,
    {
        "No Damage": "none|undamaged|no visible damage|unaffected",
        "Minor": "minor damage",
        "Major": "major damage",
    },
)
precision = _lookup(
    PRECISIONS,
    {
        "Exact": "exact location",
        "Street": "street level",
        "Neighborhood": "neighborhood level|neighbourhood|neighbourhood level",
        "City": "city level",
        "County": "county level",
    },
)
tag = _lookup(
    TAGS,
    {
        "Commercial Property": "non-residential property",
        "Cultural or Recreational Resource": "cultural site",
    },
)
