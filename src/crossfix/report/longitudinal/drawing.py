"""The style that all the report's figures share, and their rendering to PNG and SVG."""

import io
import re
import warnings
from collections.abc import Callable

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from crossfix.evaluation.intervals import Rate
from crossfix.report.longitudinal.exhibits import SMALL_GROUP

WIDTH = 9.0  # inches
INK, MUTED, FAINT, GREY = "#18212c", "#576373", "#e3e7ec", "#c4cad2"
BLUE, VERMILION, GREEN = "#0072b2", "#d55e00", "#009e73"  # from Okabe and Ito's palette
# Paul Tol's "muted" scheme, ordered so that neighbours also differ in lightness.
CATEGORY_COLOURS = (
    "#332288", "#88ccee", "#117733", "#ddcc77", "#882255", "#44aa99", "#aa4499", "#999933",
)  # fmt: skip

_TITLE_HEIGHT, _FOOTNOTE_HEIGHT = 0.4, 0.25  # inches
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
    """Draw a figure and return its files by extension. The same numbers give the same bytes.

    `stamp` is a warning to write in the top right corner.
    """
    margins = _TITLE_HEIGHT + _FOOTNOTE_HEIGHT
    height += margins
    svg, png = io.BytesIO(), io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The SVG uses the reader's fonts.
        figure = Figure(figsize=(WIDTH, height), dpi=200)
        FigureCanvasAgg(figure)
        body = 0.005, _FOOTNOTE_HEIGHT / height, 0.99, 1 - margins / height
        layout = ConstrainedLayoutEngine(rect=body)
        figure.set_layout_engine(layout)
        top = 1 - 0.25 / height
        figure.text(0.01, top, title, size=12, weight="bold")
        figure.text(0.99, top, stamp, color=VERMILION, weight="bold", ha="right")
        figure.text(0.01, 0.08 / height, footnote, size=7.5, color=MUTED)
        draw(figure)
        layout.execute(figure)
        figure.set_layout_engine(None)  # With an engine, savefig would draw each format twice.
        figure.savefig(svg, format="svg", metadata={"Date": None})
        figure.savefig(png, format="png")
    return {"svg": svg.getvalue(), "png": png.getvalue()}


def shorten(text: object, width: int = 34) -> str:
    """Fit text from the data on one short line, without the characters that XML forbids."""
    line = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", str(text))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def text_colour(background: str) -> str:
    """Choose dark or white text, whichever can be read on this colour."""
    red, green, blue = bytes.fromhex(background[1:])
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    return INK if luma > 135 else "white"


def set_column_labels(axes: Axes, labels: list[str]) -> None:
    """Label the positions 0, 1, … along x, with margins that keep a lone bar from filling it."""
    rotation = 0
    if len(labels) > 14:
        labels, rotation = [label.replace("\n", ", ") for label in labels], 90
    axes.set_xticks(range(len(labels)), labels, rotation=rotation, size=8.5)
    margin = 0.6 + max(0, 5 - len(labels)) / 2
    axes.set_xlim(-margin, len(labels) - 1 + margin)


def plot_rate(
    axes: Axes,
    position: float,
    rate: Rate,
    colour: str,
    marker: str = "o",
    *,
    vertical: bool = False,
) -> None:
    """Draw a rate as a dot on its interval. A small group is drawn hollow and dotted."""
    is_small = rate.n < SMALL_GROUP
    line, dot = [rate.interval, (position, position)], [rate.percent, position]
    if vertical:
        line, dot = line[::-1], dot[::-1]
    axes.plot(*line, ":" if is_small else "-", color=colour, linewidth=1.3)
    face = "white" if is_small else colour
    axes.plot(*dot, marker, color=colour, markerfacecolor=face, markersize=5.5)


def small_group_handle() -> Line2D:
    """Return the legend entry that explains hollow dots on dotted lines."""
    return Line2D([], [], color="grey", marker="o", mfc="white", ls=":", label="thin†")
