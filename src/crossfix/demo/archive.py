"""A synthetic export of ten years of activations, with a few of a real export's faults."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossfix.report.longitudinal.study import SYNTHETIC
from crossfix.tables import write_table


class _Event(NamedTuple):
    """One synthetic activation."""

    year: int
    hazard: str
    records: int
    towns: str  # separated by spaces; a town that is repeated gets more records


_TOWNS = {
    "Houston": (29.85, -95.45), "Orlando": (28.5, -81.4), "Caguas": (18.23, -66.04),
    "St-Croix": (17.73, -64.78), "Fayetteville": (35.05, -78.9), "Florence": (34.2, -79.8),
    "Chico": (39.75, -121.7), "Anchorage": (61.2, -149.75), "Saipan": (15.19, 145.75),
    "Omaha": (41.25, -96.1), "Des-Moines": (41.6, -93.6), "Dayton": (39.75, -84.2),
    "Lafayette": (30.2, -92.0), "Mobile": (30.75, -88.2), "Salem": (44.9, -122.9),
    "Nashville": (36.15, -86.8), "Mayfield": (36.75, -88.65), "Trenton": (40.3, -74.6),
    "Albany": (42.65, -73.8), "Billings": (45.8, -108.5), "Guam": (13.47, 144.79),
    "Maui": (20.8, -156.33), "Montpelier": (44.25, -72.6), "Jackson": (32.3, -90.2),
    "Asheville": (35.6, -82.55), "Augusta": (33.4, -82.1), "Tulsa": (36.15, -95.95),
    "Springfield": (37.2, -93.3), "Boulder": (40.0, -105.25), "Tutuila": (-14.32, -170.75),
    "Monterrey": (25.7, -100.3),
}  # fmt: skip
_EVENTS = (
    _Event(2017, "Hurricane", 190, "Houston Houston Houston Orlando Caguas St-Croix"),
    _Event(2018, "Hurricane", 90, "Fayetteville Fayetteville Florence Saipan"),
    _Event(2018, "Wildfire", 20, "Chico"),
    _Event(2018, "Earthquake", 12, "Anchorage"),
    _Event(2019, "Flood", 50, "Omaha Omaha Des-Moines"),
    _Event(2019, "Tornado", 25, "Dayton Tulsa"),
    _Event(2020, "Hurricane", 110, "Lafayette Lafayette Mobile Monterrey"),
    _Event(2020, "Earthquake", 35, "Caguas"),
    _Event(2020, "Wildfire", 15, "Salem Boulder"),
    _Event(2021, "Hurricane", 100, "Lafayette Lafayette Trenton Albany"),
    _Event(2021, "Tornado", 70, "Mayfield Mayfield Nashville"),
    _Event(2022, "Hurricane", 190, "Orlando Orlando Orlando Orlando Caguas Florence"),
    _Event(2022, "Flood", 35, "Billings Mayfield Tutuila"),
    _Event(2023, "Typhoon", 35, "Guam"),
    _Event(2023, "Wildfire", 20, "Maui"),
    _Event(2023, "Flood", 50, "Montpelier Chico Albany"),
    _Event(2023, "Severe Weather", 35, "Jackson Tulsa Houston"),
    _Event(2024, "Hurricane", 240, "Orlando Orlando Asheville Asheville Augusta Nashville"),
    _Event(2025, "Flood", 70, "Houston Mayfield Anchorage"),
    _Event(2025, "Tornado", 55, "Springfield Jackson Tulsa"),
    _Event(2025, "Exercise", 20, "Boulder"),
    _Event(2026, "Severe Weather", 28, "Nashville Dayton Albany"),
)
# These are each column's values with their weights. Years before 2020 lack these columns.
_ANSWERS = {
    "Precise_Location": {
        "Exact_Location": 55, "Street_Level": 22, "Neighborhood_Level": 10, "City_Level": 8,
        "County_Level": 2, "": 3,
    },
    "Community_Lifelines": {
        "Transportation": 32, "Food_Water_Shelter": 24, "Safety_Security": 12, "Energy": 9,
        "Health_Medical": 3, "Communications": 2, "Hazmat": 1, "Water_Systems": 1, "Other": 6,
        "": 10,
    },
    "damage_score": {"0": 10, "1": 30, "2": 22, "3": 18, "4": 10, "99": 10},
    "photo_categories": {
        "Highway_Road": 20, "Residential_Property,Debris": 18, "Residential_Property": 14,
        "Commercial_Property": 9, "Electricity,Highway_Road": 8, "Weather_Conditions": 8,
        "Boats_Waterway": 5, "First_Responders_Rescue": 4, "Natural_Resource,Debris": 4,
        "Shelters,Food_Water": 2, "Animals_Pets": 1, "": 7,
    },
}  # fmt: skip
_STATUS = {"1": 88, "2": 7, "": 5}
_SCATTER = 0.012  # degrees around a town
_SWAPPED_SHARE = 0.1  # This share of the rows has latitude and longitude swapped.
_REPEATED_SHARE = 0.02


def write_export(path: Path, seed: int = 0) -> None:
    """Write about 1,500 records, whose ids mark any report on them as synthetic."""
    rng = np.random.default_rng(seed)
    rows = pd.concat([_records(event, rng) for event in _EVENTS], ignore_index=True)
    rows.insert(0, "ParentGlobalId", [f"{SYNTHETIC}{index:04}" for index in range(len(rows))])
    swapped = rng.random(len(rows)) < _SWAPPED_SHARE
    rows.loc[swapped, ["X", "Y"]] = rows.loc[swapped, ["Y", "X"]].to_numpy()
    write_table(pd.concat([rows, rows[rng.random(len(rows)) < _REPEATED_SHARE]]), path)


def _records(event: _Event, rng: np.random.Generator) -> pd.DataFrame:
    """Make one event's rows, with the columns that an export of its year has."""
    count = event.records

    def answers(weights: dict[str, int]) -> list[str]:
        chances = np.array(list(weights.values()))
        return list(map(str, rng.choice(list(weights), count, p=chances / chances.sum())))

    centres = [_TOWNS[town] for town in rng.choice(event.towns.split(), count)]
    lat, lon = rng.normal(centres, _SCATTER).round(6).T
    start = pd.Timestamp(event.year, int(rng.integers(3, 11)), 15)
    uploads = start + pd.to_timedelta(rng.integers(0, 4 * 86_400, count), unit="s")
    rows = pd.DataFrame({"X": lon, "Y": lat, "CreationDate": uploads.strftime("%Y-%m-%dT%H:%M:%S")})
    if event.year < 2020:
        layer = f"{event.year}_Synthetic_{event.hazard}_Photos"
        return rows.assign(URLName=layer, Share_Vetted=answers(_STATUS))
    return rows.assign(
        Incident=f"CrowdsourcedPhoto_{start:%Y%m%d}_Synthetic_{event.hazard}",
        Vetted=answers(_STATUS),
        **{column: answers(weights) for column, weights in _ANSWERS.items()},
    )
