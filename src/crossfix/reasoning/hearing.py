"""Put many cases to a judge, and tabulate its opinions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from crossfix.cache import remembered
from crossfix.errors import ImageError
from crossfix.reasoning.judge import Case, Judge, Opinion
from crossfix.work import in_threads, log, one_core_each, progress

Pending = tuple[str, Callable[[], Case]]  # a name for warnings, and how to read the pictures

_OPINION = TypeAdapter(Opinion)


def hear(judge: Judge, cases: Sequence[Pending]) -> list[Opinion]:
    """An opinion for each case, in order. Answers are cached as they come; failures never are."""

    def opinion(pending: Pending) -> Opinion:
        name, read = pending
        try:
            found = _ask_once(judge, read())
        except ImageError as error:
            found = Opinion(judge.model, judge.prompt_version, error=str(error))
        if found.error:
            log.warning("%s failed: %s", name, found.error)
        return found

    opinions = in_threads(opinion, cases, judge.jobs, ahead=len(cases))
    with one_core_each(), closing(opinions):
        return list(progress(opinions, len(cases), "Judging"))


def score_table(judge: Judge, opinions: Sequence[Opinion], about: pd.DataFrame) -> pd.DataFrame:
    """A row for each opinion and indicator. `about` has each opinion's id and other columns."""
    rows = [
        {"id": known["id"], **row, **{k: v for k, v in known.items() if k not in row}}
        for opinion, known in zip(opinions, about.to_dict("records"), strict=True)
        for row in _rows(judge, opinion)
    ]
    types = {"score": "Int64", "visible": "boolean", "tokens": "Int64", "support": "float64"}
    return pd.DataFrame(rows).astype(types)


def _ask_once(judge: Judge, case: Case) -> Opinion:
    depends_on = judge.identity, judge.prompt_version, judge.indicators, case
    found = remembered(_OPINION, depends_on, lambda: judge.ask(case), lambda one: not one.error)
    return replace(found, model=judge.model)


def _rows(judge: Judge, opinion: Opinion) -> Iterator[dict[str, Any]]:
    findings = {finding.indicator: finding for finding in opinion.findings}
    for indicator in judge.indicators:
        finding = findings.get(indicator)
        yield {
            "indicator": indicator.number,
            "score": finding and finding.score,
            "visible": finding and finding.visible,
            "reason": finding.reason if finding else "",
            "decision": opinion.decision,
            "severity": opinion.severity,
            "status": "failed" if opinion.error else "ok",
            "error": opinion.error,
            "model": opinion.model,
            "prompt_version": opinion.prompt_version,
            "tokens": opinion.tokens,
            "support": finding and round(finding.support, 4),
        }
