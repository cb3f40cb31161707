"""A gallery's coverage as a map: in the terminal, as a picture, or for a GIS."""

import json
import math
from datetime import date
from pathlib import Path

import numpy as np

from crossfix.arrays import Floats
from crossfix.files import check_format, replacing, write_text
from crossfix.gallery.coverage import Coverage, Layer

FORMATS = (".png", ".pdf", ".geojson")
LEGEND = "0 to 9: the age of the newest image in years; +: older; #: undated"

_COLUMNS, _LINES = 72, 20
_UNDATED = "#9aa3ad"


def text_map(coverage: Coverage, layer: Layer, today: date) -> list[str]:
    """North is up. A character is twice as high as wide, and never smaller than a cell."""
    cells = coverage.unbroken_cells
    west, north = cells[:, 0].min(), cells[:, 3].max()
    squeeze = _squeeze(cells)
    width, height = (cells[:, 2].max() - west) * squeeze, north - cells[:, 1].min()
    line = max(2 * width / _COLUMNS, height / _LINES, cells[0, 3] - cells[0, 1]) * (1 + 1e-6)
    grid = np.full((math.ceil(height / line), math.ceil(2 * width / line)), " ")
    ages = (np.datetime64(today) - layer.newest) / np.timedelta64(1, "D") // 365.25
    for at in np.argsort(-np.nan_to_num(ages, nan=np.inf)):
        if layer.images[at]:
            left, right = (cells[at, ::2] - west) * squeeze * 2 / line
            mark = "#" if np.isnan(ages[at]) else "0123456789+"[int(np.clip(ages[at], 0, 10))]
            row = int((north - cells[at, 1::2].mean()) / line)
            first = min(round(left), grid.shape[1] - 1)
            grid[row, first : max(first + 1, round(right))] = mark
    rule = "─" * grid.shape[1]
    across = f"{width * 111.2:,.1f} km wide"
    return [f"┌{rule}┐", *(f"│{''.join(row)}│" for row in grid), f"└{rule}┘ {across}"]


def save_map(coverage: Coverage, path: Path) -> None:
    check_format(path, FORMATS)
    if path.suffix.lower() == ".geojson":
        return write_text(path, json.dumps(coverage.geojson()))
    from matplotlib import colormaps
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    cells, layers = coverage.unbroken_cells, coverage.layers
    years = {kind: _years(layer) for kind, layer in layers.items()}
    dated = [year for some in years.values() for year in some if not np.isnan(year)]
    scale = Normalize(min(dated, default=0) - 0.5, max(dated, default=0) + 0.5)
    colours = colormaps["viridis_r"].resampled(round(np.ptp(dated or [0])) + 1)
    figure = Figure((1.5 + 6.5 * len(layers), 6.5), layout="constrained")
    panels = figure.subplots(1, len(layers), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (kind, layer) in zip(panels, layers.items(), strict=True):
        held = layer.images > 0
        squares = PolyCollection(
            list(cells[held][:, [[0, 1], [2, 1], [2, 3], [0, 3]]]),
            array=years[kind][held],
            cmap=colours.with_extremes(bad=_UNDATED),
            norm=scale,
            edgecolors="face",
        )
        axes.add_collection(squares)
        axes.set(title=f"{kind.capitalize()}: {layer.images.sum():,} images", xlabel="Longitude")
        axes.set_aspect(1 / _squeeze(cells))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.xaxis.set_major_formatter(lambda lon, _: f"{(lon + 180) % 360 - 180:.7g}")
        axes.ticklabel_format(axis="y", useOffset=False)
    panels[0].set_ylabel("Latitude")
    if dated:
        ticks = MaxNLocator(integer=True, min_n_ticks=1)
        figure.colorbar(squares, ax=panels, label="Newest image", ticks=ticks, format="%d")
    figure.supxlabel(
        f"Cells of {coverage.cell_m:,} m. Grey: undated. White: no imagery, so a photo taken "
        "there cannot be found.",
        size="medium",
    )
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=130)
    return None


def _years(layer: Layer) -> Floats:
    years = layer.newest.astype("M8[Y]").astype(float) + 1970
    return np.where(np.isnat(layer.newest), np.nan, years)


def _squeeze(cells: Floats) -> float:
    return math.cos(math.radians(cells[:, 1::2].mean()))
