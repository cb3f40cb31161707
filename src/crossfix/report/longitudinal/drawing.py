"""One look for every figure, and its way to PNG and SVG."""

import io
import re
import warnings
from collections.abc import Callable

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from crossfix.evaluation.rates import Rate
from crossfix.report.longitudinal.parts import THIN

WIDTH = 9.0  # inches
INK, MUTED, FAINT, GREY = "#18212c", "#576373", "#e3e7ec", "#c4cad2"
BLUE, VERMILION, GREEN = "#0072b2", "#d55e00", "#009e73"  # Okabe and Ito's
# Paul Tol's "muted" scheme, ordered so that neighbours also differ in lightness.
CATEGORIES = (
    *("#332288", "#88ccee", "#117733", "#ddcc77", "#882255"),
    *("#44aa99", "#aa4499", "#999933"),
)

_HEAD, _FOOT = 0.4, 0.25  # inches for the title and the footnote
_STYLE = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "grid.color": FAINT,
    "hatch.linewidth": 0.6,
    "legend.frameon": False,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "svg.fonttype": "none",
    "svg.hashsalt": "crossfix",
}


def render(
    draw: Callable[[Figure], None], *, title: str, height: float, footnote: str, stamp: str
) -> dict[str, bytes]:
    """The figure's files by extension. The same numbers give the same bytes."""
    height += _HEAD + _FOOT
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG uses the reader's fonts
        figure = Figure(figsize=(WIDTH, height), dpi=200)
        FigureCanvasAgg(figure)
        body = 0.005, _FOOT / height, 0.99, 1 - (_HEAD + _FOOT) / height
        layout = ConstrainedLayoutEngine(rect=body)
        figure.set_layout_engine(layout)
        top = 1 - 0.25 / height
        figure.text(0.01, top, title, size=12, weight="bold")
        figure.text(0.99, top, stamp, color=VERMILION, weight="bold", ha="right")
        figure.text(0.01, 0.08 / height, footnote, size=7.5, color=MUTED)
        draw(figure)
        layout.execute(figure)
        figure.set_layout_engine(None)  # or each format would be drawn twice
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
        figure.savefig(png := io.BytesIO(), format="png")
    return {"svg": svg.getvalue(), "png": png.getvalue()}


def label(text: object, width: int = 34) -> str:
    """Text from the data on one short line, without the characters that XML forbids."""
    line = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", str(text))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def ink_on(colour: str) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return INK if 0.299 * red + 0.587 * green + 0.114 * blue > 135 else "white"


def name_columns(axes: Axes, names: list[str]) -> None:
    """Name the positions 0, 1, … along x, leaving room so that a lone bar stays a bar."""
    crowded = len(names) > 14
    texts = [name.replace("\n", ", ") for name in names] if crowded else names
    axes.set_xticks(range(len(names)), texts, rotation=90 * crowded, size=8.5)
    margin = 0.6 + max(0, 5 - len(names)) / 2
    axes.set_xlim(-margin, len(names) - 1 + margin)


def plot_rate(
    axes: Axes, at: float, rate: Rate, colour: str, marker: str = "o", *, upright: bool = False
) -> None:
    """A dot on its interval: hollow and dotted where the group is thin."""
    thin, order = rate.n < THIN, -1 if upright else 1
    line, dot = [rate.interval, (at, at)][::order], [rate.percent, at][::order]
    axes.plot(*line, ":" if thin else "-", color=colour, linewidth=1.3)
    face = "white" if thin else colour
    axes.plot(*dot, marker, color=colour, markerfacecolor=face, markersize=5.5)
