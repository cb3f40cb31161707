"""What a section is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from crossfix.evaluation.rates import Rate

THIN = 30  # a group smaller than this is marked wherever it is shown
DAGGER = f"† Fewer than {THIN}."
INTERVALS = f"Ranges are 95% Wilson intervals. {DAGGER}"


@dataclass(frozen=True)
class Exhibit:
    """A figure or a table. `numbers` is its CSV, and `rows` says the same to a reader."""

    name: str  # of its files
    title: str
    caption: str
    numbers: pd.DataFrame
    rows: pd.DataFrame
    draw: Callable[[Figure], None] | None = None
    height: float = 3.4  # inches
    footnote: str = INTERVALS
    of_records: bool = True  # as against evaluated photos
    synthetic: bool = False  # even if the archive is not


@dataclass(frozen=True)
class Caution:
    """Something that a person should check. These are gathered at the end of the report."""

    topic: str
    text: str


@dataclass(frozen=True)
class Section:
    title: str
    lead: str
    exhibits: Sequence[Exhibit]
    cautions: Sequence[Caution] = ()


def rate_columns(rate: Rate) -> dict[str, object]:
    low, high = rate.interval
    ends = {"percent": round(rate.percent, 2), "low": round(low, 2), "high": round(high, 2)}
    return {"count": rate.hits, "n": rate.n} | ends | {"thin": rate.n < THIN}


def in_words(rate: Rate) -> str:
    low, high = rate.interval
    return f"{rate.percent:.1f}% ({low:.1f}–{high:.1f}, n\xa0=\xa0{marked(rate.n)})"


def marked(n: int) -> str:
    return f"{n:,}{'†' if n < THIN else ''}"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def with_sizes(sizes: "pd.Series[int]", most: int = 12) -> str:
    """Such as "2017 (4), 2019 (12)"."""
    more = f" and {len(sizes) - most} more" if len(sizes) > most else ""
    return ", ".join(f"{name} ({n:,})" for name, n in sizes.head(most).items()) + more
