"""The interface of a judge, and the functions that run one over many cases.

Opinions are cached under the repr of a `Case` and of its `Indicator`s. Renaming those classes or
their fields would lose the answers that users have paid for.
"""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Protocol

import pandas as pd
from PIL import Image
from pydantic import TypeAdapter

from crossfix.cache import remembered
from crossfix.errors import ImageError
from crossfix.reasoning.indicators import Indicator
from crossfix.work import in_threads, log, one_core_each, progress

# The longest side of a picture, in pixels. Three larger pictures soon overflow the 4,096 tokens
# that Ollama may allow.
SIDE = 768
_MAX_CAPTION_LENGTH = 600


@dataclass(frozen=True)
class Case:
    """Everything that a judge is shown about one photo and one place."""

    pictures: Mapping[str, bytes]  # JPEGs by role: "photo", then "street", "aerial" or both
    caption: str = ""

    @classmethod
    def of(
        cls,
        photo: Image.Image,
        street: Image.Image | None,
        aerial: Image.Image | None,
        caption: str = "",
    ) -> Case:
        """Encode the pictures again without metadata, and make the caption safe for a prompt."""
        images = {"photo": photo, "street": street, "aerial": aerial}
        pictures = {role: _to_jpeg(image) for role, image in images.items() if image is not None}
        # Without angle brackets, a caption can neither close its delimiter nor pass for one of
        # the model's control tokens.
        caption = " ".join(caption.split()).translate(str.maketrans("<>", "‹›"))
        return cls(pictures, caption[:_MAX_CAPTION_LENGTH])


@dataclass(frozen=True)
class Finding:
    """A judge's score for one indicator."""

    indicator: Indicator
    score: int  # 2 supported, 1 partial or ambiguous, 0 contradicted or not visible
    visible: bool
    reason: str
    support: float  # the expected score where probabilities are known, and otherwise the score


@dataclass(frozen=True)
class Opinion:
    """A judge's answer to one case. It has a finding for every indicator, or else an `error`."""

    model: str
    prompt_version: str
    findings: tuple[Finding, ...] = ()
    belief: float = 0  # the probability of a match; 0 or 1 from a judge that states no probability
    severity: str = ""  # one of fema.DAMAGE
    tokens: int | None = None  # prompt and completion tokens together
    error: str = ""

    @property
    def decision(self) -> str:
        """The decision is "match" or "no_match", and is empty if the judge failed."""
        if self.error:
            return ""
        return "match" if self.belief > 0.5 else "no_match"

    @property
    def total(self) -> int | None:
        """The sum of the scores, or None if the judge failed."""
        return None if self.error else sum(finding.score for finding in self.findings)

    def columns(self) -> dict[str, str | int | None]:
        """Return the columns that this opinion adds to a table of candidates."""
        return {
            "judge_decision": self.decision or "failed",
            "judge_total": self.total,
            "judge_model": self.model,
        }


class Judge(Protocol):
    """A vision-language model that scores cases. `crossfix.open_judge` makes one."""

    model: str  # the name that people see
    identity: str  # tells this model from every other one in the cache
    prompt_version: str
    indicators: tuple[Indicator, ...]
    jobs: int  # how many cases it takes at a time

    def ask(self, case: Case) -> Opinion:
        """Score one case.

        A failure of this case alone is returned in the opinion's `error`. An exception means that
        no other case could succeed either.
        """
        ...


# A name to use in warnings, and a function that reads the case's pictures when they are needed.
LazyCase = tuple[str, Callable[[], Case]]

_OPINION_JSON = TypeAdapter(Opinion)


def run_judge(judge: Judge, cases: Sequence[LazyCase]) -> list[Opinion]:
    """Return an opinion for each case, in order.

    Each answer is cached as it arrives and failures are not, so a second run retries only those.
    """

    def judge_case(lazy_case: LazyCase) -> Opinion:
        name, read_case = lazy_case
        try:
            opinion = _cached_opinion(judge, read_case())
        except ImageError as error:
            opinion = Opinion(judge.model, judge.prompt_version, error=str(error))
        if opinion.error:
            log.warning("%s failed: %s", name, opinion.error)
        return opinion

    opinions = in_threads(judge_case, cases, judge.jobs, ahead=len(cases))
    with one_core_each(), closing(opinions):
        return list(progress(opinions, len(cases), "Judging"))


def score_table(judge: Judge, opinions: Sequence[Opinion], cases: pd.DataFrame) -> pd.DataFrame:
    """Make a table with a row for each opinion and indicator.

    `cases` has a row for each opinion, with its `id` and any further columns to copy.
    """
    rows = []
    for opinion, case in zip(opinions, cases.to_dict("records"), strict=True):
        for row in _score_rows(judge, opinion):
            copied = {str(name): value for name, value in case.items() if name not in row}
            rows.append({"id": case["id"], **row, **copied})
    types = {"score": "Int64", "visible": "boolean", "tokens": "Int64", "support": "float64"}
    return pd.DataFrame(rows).astype(types)


def _cached_opinion(judge: Judge, case: Case) -> Opinion:
    key = judge.identity, judge.prompt_version, judge.indicators, case
    opinion = remembered(
        _OPINION_JSON, key, lambda: judge.ask(case), lambda opinion: not opinion.error
    )
    return replace(opinion, model=judge.model)


def _score_rows(judge: Judge, opinion: Opinion) -> Iterator[dict[str, Any]]:
    findings = {finding.indicator: finding for finding in opinion.findings}
    for indicator in judge.indicators:
        finding = findings.get(indicator)
        yield {
            "indicator": indicator.number,
            "score": finding.score if finding else None,
            "visible": finding.visible if finding else None,
            "reason": finding.reason if finding else "",
            "decision": opinion.decision,
            "severity": opinion.severity,
            "status": "failed" if opinion.error else "ok",
            "error": opinion.error,
            "model": opinion.model,
            "prompt_version": opinion.prompt_version,
            "tokens": opinion.tokens,
            "support": round(finding.support, 4) if finding else None,
        }


def _to_jpeg(image: Image.Image) -> bytes:
    small = image.convert("RGB")
    small.thumbnail((SIDE, SIDE))
    small.info = {}
    file = io.BytesIO()
    small.save(file, "JPEG", quality=90)
    return file.getvalue()
