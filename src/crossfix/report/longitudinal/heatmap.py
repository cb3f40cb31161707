"""Indicators down the side, gathered by cue, against years or lifelines."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from crossfix.reasoning.indicators import Indicator
from crossfix.report.longitudinal.drawing import MUTED, ink_on, label
from crossfix.report.longitudinal.parts import THIN, marked

_ROOMY = 12  # columns that leave room for an interval under each figure
_HYPHENATED = {"Communications": "Communi-\ncations", "Transportation": "Transpor-\ntation"}


@dataclass(frozen=True)
class Measure:
    column: str  # beside it are the columns with _low and _high added
    title: str
    top: float  # of the colour scale, which starts at zero
    digits: int
    colours: str

    def figure(self, value: float) -> str:
        return f"{value:z.{self.digits}f}".replace("-", "−")

    def words(self, row: "pd.Series[float]") -> tuple[str, str]:
        """The figure and its interval."""
        value, low, high = (row[self.column + end] for end in ("", "_low", "_high"))
        if np.isnan(value):
            return "undefined", ""
        return self.figure(value), f"{self.figure(low)} to {self.figure(high)}"


KAPPA = Measure("kappa", "Quadratic weighted kappa", 1, 2, "YlGnBu")
AGREEMENT = Measure("agreement", "Exact agreement, %", 100, 0, "PuBuGn")
MEAN_SCORE = Measure("score", "Mean score, 0 to 2", 2, 2, "Purples")


def height(indicators: Sequence[Indicator]) -> float:
    return 1.3 + 0.26 * (len(indicators) + len({one.cue for one in indicators}))


def draw_heatmap(
    table: pd.DataFrame,
    measure: Measure,
    indicators: Sequence[Indicator],
    photos: Mapping[str, int],
    figure: Figure,
) -> None:
    """`table` is indexed by a key of `photos` and an indicator's number as text."""
    names: list[str] = []
    lines = {}
    for cue in dict.fromkeys(one.cue for one in indicators):
        names.append(label(cue))
        for one in (one for one in indicators if one.cue == cue):
            lines[str(one.number)] = len(names)
            names.append(f"{one.number}. {label(one.name, 38)} · {label(one.dimension.split()[0])}")
    across = {group: at for at, group in enumerate(photos)}
    cells = [(across[group], lines[number]) for group, number in table.index]
    values = np.full((len(names), len(photos)), np.nan)
    for (x, y), value in zip(cells, table[measure.column], strict=True):
        values[y, x] = value

    axes = figure.subplots()
    edges = np.arange(len(photos) + 1) - 0.5, np.arange(len(names) + 1) - 0.5
    mesh = axes.pcolormesh(
        *edges, values, cmap=measure.colours, vmin=0, vmax=measure.top, ec="white", lw=0.6
    )
    for (x, y), (_, row) in zip(cells, table.iterrows(), strict=True):
        value, interval = measure.words(row)
        ink = ink_on(to_hex(mesh.cmap(float(values[y, x] / measure.top)))) if interval else MUTED
        texts = [(0.0, value + "†" * bool(interval and row["n"] < THIN), 7.5 if interval else 6)]
        if interval and len(photos) <= _ROOMY:
            texts = [(-0.14, texts[0][1], 7.5), (0.27, interval, 5)]
        for shift, text, size in texts:
            axes.text(
                x, y + shift, text, size=size, color=ink, ha="center", va="center", in_layout=False
            )

    heads = [
        f"{_HYPHENATED.get(g, textwrap.fill(g, 10))}\nn = {marked(n)}" for g, n in photos.items()
    ]
    axes.set_xticks(range(len(heads)), heads, size=7, rotation=90 * (len(heads) > _ROOMY))
    axes.set_yticks(range(len(names)), names, size=7.5)
    for line, name in enumerate(axes.get_yticklabels()):
        name.set_fontweight("normal" if line in lines.values() else "bold")
    axes.xaxis.tick_top()
    axes.set(ylim=(len(names) - 0.5, -0.5), xlim=(-0.5, max(len(photos), 4) - 0.5), frame_on=False)
    bar = figure.colorbar(mesh, location="bottom", shrink=0.5, aspect=30, pad=0.01, fraction=0.1)
    bar.set_label(measure.title)
