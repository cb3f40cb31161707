"""Import and report, against pandas.read_excel and a spatial join. Run it on an idle machine.

python benchmarks/archive.py [ROWS]

ROWS is 30,000 unless given, and a CSV file of ten times as many is imported too. Each figure is
a whole process, with its imports. The rows are made up, as wide and as dirty as a real export.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PLAIN = """
import sys, geopandas, pandas
rows = pandas.read_excel(sys.argv[1], engine=sys.argv[2] or None)
states = geopandas.read_file(sys.argv[1].replace("rows.xlsx", "states.shp"))
points = geopandas.GeoDataFrame(rows, geometry=geopandas.points_from_xy(rows.X, rows.Y))
geopandas.sjoin(points, states, how="left")
"""
TOWNS = [(29.76, -95.37), (26.64, -81.87), (18.4, -66.1), (35.6, -82.55), (30.2, -92), (21, -156.6)]


def export(size):
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)

    def pick(*values):
        return pd.Series(values).take(rng.integers(len(values), size=size)).reset_index(drop=True)

    number = pd.Series(range(size)).astype(str)
    lat, lon = (rng.choice(TOWNS, size) + rng.normal(0, 0.15, (size, 2))).T
    swapped = rng.random(size) < 0.25
    x, y = np.where(swapped, lat, lon), np.where(swapped, lon, lat)
    date = (np.datetime64("2017-08-01", "ms") + rng.integers(28 * 10**10, size=size)).astype(str)
    guid = number.str.zfill(8) + "-0fd2-520c-bfd5-e89392d78ecf"
    name = "photo_" + number + ".jpg"
    rows = pd.DataFrame({
        "URLName": "Disasters_Crowdsourced_Photos", "ParentObjectId": number,
        "AttachmentId": number, "GlobalId": guid, "AttachmentName": name,
        "ContentType": "image/jpeg", "Size(bytes)": "140646", "Keywords": "Photo", "ExifInfo": "",
        "DownloadURL": "https://example.org/FeatureServer/0/attachments/" + number,
        "SaveRelativePath": "images\\" + name, "Status": "success", "ErrorMessage": "",
        "ParentGlobalId": guid, "Y": y, "X": x, "CreationDate": date, "Creator": "volunteer",
        "EditDate": date, "Editor": "admin", "Name": "A Volunteer",
        "Description": pick("Flooded street near house ", "Trees down at house ") + number,
        "Precise_Location": pick("Exact_Location", "Street_Level", "City_Level"),
        "Photo_Who": "Internet", "Photo_Source": "https://example.org/post/" + number,
        "Title": "Photo " + number, "Date_Time": date,
        "Community_Lifelines": pick("Energy", "Transportation", "Safety_Security", "Other", ""),
        "Vetted": pick(1, 1, 1, 2, None),
        "Incident": pick("HurricaneIan_363", "HI_Fire_379", "Tornado_xxx", "VEN_EQ_428", ""),
        "damage_score": pick(0, 1, 2, 3, 4, 99), "Claimed": "Yes",
        "photo_categories": pick("Debris,Highway_Road", "Residential_Property", "Electricity"),
        "Disaster Type": "Flood", "Disaster_Type": "Other / Unknown", "longitude": x, "latitude": y,
        **{f"unused_{at}": "" for at in range(18)},
    })  # fmt: skip
    shifted, leading = rng.random(size) < 0.02, list(rows.columns[:13])
    rows.loc[shifted, leading] = rows.loc[shifted, leading].shift(axis=1, fill_value="Flood")
    return rows


def measure(label, *arguments):
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(
        f"{label:36} {wall:6.1f} s {cpu:6.1f} s CPU {usage.ru_maxrss / 1024:6,.0f} MB", flush=True
    )
    return cpu


def write(folder, size):
    """Runs in a process of its own, whose peak memory the measured ones cannot inherit."""
    import pyarrow as pa
    import pyarrow.csv

    from crossfix.geo.regions import us_states

    us_states().to_file(folder / "states.shp")
    export(size).replace("", None).to_excel(folder / "rows.xlsx", index=False)
    for rows in (size, 10 * size):
        pyarrow.csv.write_csv(pa.table(export(rows)), folder / f"{rows}.csv")


def main(folder, size):
    subprocess.run([sys.executable, __file__, str(size), folder], check=True)
    importing = ("-m", "crossfix", "archive", "import")
    book = folder / "rows.xlsx"
    ours = measure(f"import, {size:,} rows of Excel", *importing, book, "-o", folder / "a.parquet")
    for engine in ("", "calamine"):
        plain = measure(f"read_excel ({engine or 'default'}) and sjoin", "-c", PLAIN, book, engine)
        print(f"  the import is {plain / ours:.1f}× as fast")
    times = []
    for rows in (size, 10 * size):
        source, archive = folder / f"{rows}.csv", folder / f"{rows}.parquet"
        reporting = ("-m", "crossfix", "report", archive, "-o", folder / f"report{rows}")
        imported = measure(f"import, {rows:,} rows of CSV", *importing, source, "-o", archive)
        times.append((imported, imported + measure(f"report, {rows:,} rows", *reporting)))
    alone, both = (large / small for small, large in zip(*times, strict=True))
    print(f"  ten times the rows take {alone:.1f}× as long to import, {both:.1f}× with the report")


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 30_000
    if sys.argv[2:]:
        write(Path(sys.argv[2]), size)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch), size)
