"""Have a vision-language model score triplets or candidates, and measure how good it is."""

from __future__ import annotations  # inspect.signature would fail on the TYPE_CHECKING imports

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from PIL import Image

from crossfix.errors import CrossfixError, TableError
from crossfix.gallery.imagery import open_copy
from crossfix.gallery.store import Store
from crossfix.locate.results import Candidate, Result, Verdict
from crossfix.reasoning.indicators import load_indicators
from crossfix.reasoning.judge import Case, Judge, LazyCase, run_judge, score_table
from crossfix.sources.triplets import COLUMNS, read_triplets

if TYPE_CHECKING:
    from crossfix.evaluation.audit import Audit

CANDIDATES_JUDGED = 3
MAX_JOBS = 256


def open_judge(
    url_or_model: str | Path,
    *,
    model: str | None = None,
    indicators: str | Path | None = None,
    jobs: int = 4,
) -> Judge:
    """An OpenAI-compatible server by URL, or a transformers model by hub name or folder."""
    name, asked = str(url_or_model), load_indicators(Path(indicators) if indicators else None)
    if not 1 <= jobs <= MAX_JOBS:
        raise CrossfixError(f"Cannot send {jobs} requests at a time: ask for 1 to {MAX_JOBS}.")
    if "://" in name:
        from crossfix.reasoning.endpoint import KEY_VARIABLE, EndpointJudge

        return EndpointJudge(name, model, asked, key=os.environ.get(KEY_VARIABLE, ""), jobs=jobs)
    if model:
        raise CrossfixError(
            f"--judge-model chooses among a server's models, but {name} is no URL: start it with "
            "http:// or https://, or leave --judge-model out."
        )
    from crossfix.reasoning.local import LocalJudge

    return LocalJudge(name, asked)


def explain(triplets: str | Path, judge: Judge, *, captions: bool = False) -> pd.DataFrame:
    """A row for each triplet and indicator. A failed triplet has its rows, without scores."""
    from crossfix.evaluation.pairs import CaseReader, views_of

    table, reader = read_triplets(Path(triplets)), CaseReader()
    if captions and "caption" not in table:
        raise TableError(f"{triplets} has no column caption: add one, or leave --captions out.")
    rows = table.to_dict("records")
    cases: list[LazyCase] = [
        (
            f"Triplet {row['id']}",
            partial(reader.read, row["photo"], views_of(row), row["caption"] if captions else ""),
        )
        for row in rows
    ]
    about = table.drop(columns=[*COLUMNS, "caption"], errors="ignore").assign(
        id=table["id"], split=table["split"], views=["+".join(views_of(row)) for row in rows]
    )
    return score_table(judge, run_judge(judge, cases), about)


def audit(triplets: str | Path, judge: Judge, *, photos: int | None = None, seed: int = 0) -> Audit:
    """Judge each photo, or a sample of `photos`, at its own place and at a far look-alike."""
    from crossfix.evaluation.audit import run_audit

    if photos is not None and photos < 1:
        raise CrossfixError(f"Cannot audit on {photos} photos: ask for 1 or more.")
    if seed < 0:
        raise CrossfixError(f"The seed {seed} is negative: give 0 or more.")
    return run_audit(read_triplets(Path(triplets)), judge, photos, seed)


def with_opinions(results: Sequence[Result], store: Store, judge: Judge) -> list[Result]:
    """The same results, with an opinion on the first candidates of each photo under review."""

    def case(result: Result, candidate: Candidate) -> Case:
        street, aerial = candidate.reference, candidate.aerial
        return Case.of(
            Image.open(io.BytesIO(result.preview)),
            open_copy(store, street.key, candidate.yaw) if street else None,
            open_copy(store, aerial.key) if aerial else None,
        )

    doubtful = {
        (at, found.rank): (f"{result.photo}, candidate {found.rank}", partial(case, result, found))
        for at, result in enumerate(results)
        if result.verdict == Verdict.REVIEW
        for found in result.candidates[:CANDIDATES_JUDGED]
        if result.preview and (found.reference or found.aerial)  # words give nothing to look at
    }
    opinions = dict(zip(doubtful, run_judge(judge, list(doubtful.values())), strict=True))
    return [
        replace(
            result,
            candidates=[replace(c, opinion=opinions.get((at, c.rank))) for c in result.candidates],
        )
        for at, result in enumerate(results)
    ]
