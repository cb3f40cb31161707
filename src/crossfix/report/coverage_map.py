"""A gallery's coverage as a map: in the terminal, as a picture, or for a GIS."""

import json
import math
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from crossfix.arrays import Floats
from crossfix.files import check_format, replacing, write_text
from crossfix.gallery.coverage import Coverage, Layer

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from crossfix.osm.gazetteer import Gazetteer

FORMATS = (".png", ".pdf", ".geojson")
LEGEND = "0 to 9: the age of the newest image in years; +: older; #: undated"

_COLUMNS, _LINES = 72, 20
_UNDATED = "#7d8792"
_MAP_PIXELS = 700


def text_map(coverage: Coverage, layer: Layer, today: date) -> list[str]:
    """Draw a layer in characters, north up. Each is twice as high as wide, and at least a cell."""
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


def save_map(coverage: Coverage, path: Path, gazetteer: Gazetteer | None = None) -> None:
    """Write the cells as GeoJSON, or draw them over the gallery's map if it has one."""
    check_format(path, FORMATS)
    if path.suffix.lower() == ".geojson":
        write_text(path, json.dumps(coverage.geojson()))
        return
    from matplotlib.figure import Figure

    figure = Figure((1.5 + 6.5 * max(len(coverage.layers), 1), 6.5), layout="constrained")
    if coverage.layers:
        _draw_layers(figure, coverage, gazetteer)
    elif gazetteer:
        from crossfix.osm.mercator import degrees_of

        axes = figure.subplots()
        axes.update_datalim(degrees_of(np.reshape(gazetteer.box, (2, 2))))
        axes.set(title="A map without imagery", ylabel="Latitude")
        _finish_axes(axes, gazetteer)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=130)


def _draw_layers(figure: Figure, coverage: Coverage, gazetteer: Gazetteer | None) -> None:
    from matplotlib import colormaps
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import Normalize
    from matplotlib.ticker import MaxNLocator

    cells, layers = coverage.unbroken_cells, coverage.layers
    years = {kind: _years(layer) for kind, layer in layers.items()}
    dated = [year for of_layer in years.values() for year in of_layer if not np.isnan(year)]
    scale = Normalize(min(dated, default=0) - 0.5, max(dated, default=0) + 0.5)
    colours = colormaps["viridis_r"].resampled(round(np.ptp(dated or [0])) + 1)
    panels = figure.subplots(1, len(layers), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (kind, layer) in zip(panels, layers.items(), strict=True):
        has_images = layer.images > 0
        squares = PolyCollection(
            list(cells[has_images][:, [[0, 1], [2, 1], [2, 3], [0, 3]]]),
            array=years[kind][has_images],
            cmap=colours.with_extremes(bad=_UNDATED),
            norm=scale,
            edgecolors="face",
        )
        axes.add_collection(squares)
        axes.update_datalim(cells.reshape(-1, 2))
        axes.set(title=f"{kind.capitalize()}: {layer.images.sum():,} images")
        _finish_axes(axes, gazetteer)
    panels[0].set_ylabel("Latitude")
    if dated:
        ticks = MaxNLocator(integer=True, min_n_ticks=1)
        figure.colorbar(squares, ax=panels, label="Newest image", ticks=ticks, format="%d")
    figure.supxlabel(
        f"Cells of {coverage.cell_m:,} m, grey if undated. Where there is none, a photo cannot be "
        "found by its look.",
        size="medium",
    )


def _finish_axes(axes: Axes, gazetteer: Gazetteer | None) -> None:
    """Label the axes in degrees, give both the same scale, and put the map behind the data."""
    from matplotlib.ticker import MaxNLocator

    axes.autoscale_view()
    (west, east), (south, north) = axes.get_xlim(), axes.get_ylim()
    if gazetteer and east <= 180:
        from crossfix.osm import mercator
        from crossfix.osm.draw import draw_map

        left, bottom, right, top = mercator.project([south, north], [west, east]).ravel().tolist()
        units = max(right - left, top - bottom) / _MAP_PIXELS
        size = max(1, round((right - left) / units)), max(1, round((top - bottom) / units))
        pixels = np.asarray(draw_map(gazetteer, (left, bottom, right, top), size, density=2))
        # The axes are linear in latitude and the picture is not, so its rows are picked again.
        ys = mercator.project(np.linspace(north, south, len(pixels)), np.zeros(len(pixels)))[:, 1]
        rows = np.round((top - ys) / (top - bottom) * (len(pixels) - 1)).astype(int)
        axes.imshow(pixels[rows], extent=(west, east, south, north), zorder=0)
    axes.set_aspect(1 / math.cos(math.radians((south + north) / 2)))
    axes.set_xlabel("Longitude")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(lambda lon, _: f"{(lon + 180) % 360 - 180:.7g}")
    axes.ticklabel_format(axis="y", useOffset=False)


def _years(layer: Layer) -> Floats:
    years = layer.newest.astype("M8[Y]").astype(float) + 1970
    return np.asarray(np.where(np.isnat(layer.newest), np.nan, years))


def _squeeze(cells: Floats) -> float:
    return math.cos(math.radians(cells[:, 1::2].mean()))
