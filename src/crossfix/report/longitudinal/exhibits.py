"""The parts of a section of the report, and the way in which they write numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from crossfix.evaluation.intervals import Rate

SMALL_GROUP = 30  # A group of fewer than this is marked with † in figures, and `thin` in CSV files.
SMALL_GROUP_NOTE = f"† Fewer than {SMALL_GROUP}."
INTERVALS_NOTE = f"Ranges are 95% Wilson intervals. {SMALL_GROUP_NOTE}"
WEAK_RESULTS = "Weak results"  # Cautions on this topic are listed first.


@dataclass(frozen=True)
class Exhibit:
    """A figure with its numbers, or a table alone.

    Attributes:
        name: The stem of its files' names.
        title: Its heading.
        caption: The text under it on the page.
        numbers: The table for its CSV file.
        rows: The same numbers, formatted for the page.
        draw: Draws it on an empty figure. A table has none.
        height: The figure's height in inches.
        footnote: The text at the foot of the figure itself.
        counts_records: Whether it counts the archive's records, and not evaluated or scored photos.
        synthetic: Whether its data is synthetic even if the archive is not.
    """

    name: str
    title: str
    caption: str
    numbers: pd.DataFrame
    rows: pd.DataFrame
    draw: Callable[[Figure], None] | None = None
    height: float = 3.4
    footnote: str = INTERVALS_NOTE
    counts_records: bool = True
    synthetic: bool = False


@dataclass(frozen=True)
class Caution:
    """Something that a person should check. Cautions are listed at the end of the report."""

    topic: str
    text: str


@dataclass(frozen=True)
class Section:
    """A heading, a paragraph and its exhibits. A section without exhibits is not shown."""

    title: str
    introduction: str
    exhibits: Sequence[Exhibit]
    cautions: Sequence[Caution] = ()


def small_groups_caution(topic: str, sizes: pd.Series[int], what: str) -> list[Caution]:
    """Name the first twelve small groups in a caution, or return nothing if there is none."""
    small = sizes[sizes < SMALL_GROUP]
    if small.empty:
        return []
    listed = ", ".join(f"{name} ({size:,})" for name, size in small.head(12).items())
    if len(small) > 12:
        listed += f" and {len(small) - 12} more"
    return [Caution(topic, f"Fewer than {SMALL_GROUP} {what}: {listed}.")]


def rate_columns(rate: Rate) -> dict[str, object]:
    """Return the columns that a rate has in a CSV file."""
    low, high = rate.interval
    return {
        "count": rate.hits,
        "n": rate.n,
        "percent": round(rate.percent, 2),
        "low": round(low, 2),
        "high": round(high, 2),
        "thin": rate.n < SMALL_GROUP,
    }


def format_rate(rate: Rate) -> str:
    """Write a rate as in "90.0% (76.9–96.0, n = 40)"."""
    low, high = rate.interval
    return f"{rate.percent:.1f}% ({low:.1f}–{high:.1f}, n\xa0=\xa0{format_size(rate.n)})"


def format_size(size: int) -> str:
    """Write the size of a group, with † if it is small."""
    return f"{size:,}†" if size < SMALL_GROUP else f"{size:,}"


def format_count(count: int, noun: str) -> str:
    """Write a count as in "1 record" or "2,000 records"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
