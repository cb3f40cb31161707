"""What every judge is shown, and what it gives back."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from PIL import Image

from crossfix.reasoning.indicators import Indicator

SIDE = 768  # pixels: larger pictures soon overflow the 4,096 tokens that Ollama may allow
_CAPTION_LENGTH = 600


@dataclass(frozen=True)
class Case:
    """All that a judge learns of a photo and a place: pixels, and perhaps a caption."""

    pictures: Mapping[str, bytes]  # fresh JPEGs: "photo", then "street", "aerial" or both
    caption: str = ""

    @classmethod
    def of(
        cls,
        photo: Image.Image,
        street: Image.Image | None,
        aerial: Image.Image | None,
        caption: str = "",
    ) -> "Case":
        given = {"photo": photo, "street": street, "aerial": aerial}
        pictures = {role: _jpeg(image) for role, image in given.items() if image is not None}
        # Without angle brackets it can neither close its delimiter nor pass for a control token.
        caption = " ".join(caption.split()).translate(str.maketrans("<>", "‹›"))
        return cls(pictures, caption[:_CAPTION_LENGTH])


@dataclass(frozen=True)
class Finding:
    indicator: Indicator
    score: int  # 2 supported, 1 partial or ambiguous, 0 contradicted or not visible
    visible: bool
    reason: str
    support: float  # the expected score where probabilities are known, and otherwise the score


@dataclass(frozen=True)
class Opinion:
    """A finding for every indicator, or else an `error` and none."""

    model: str
    prompt_version: str
    findings: tuple[Finding, ...] = ()
    belief: float = 0  # the probability given to a match; 0 or 1 from a judge that states none
    severity: str = ""  # one of fema.DAMAGE
    tokens: int | None = None  # read and written
    error: str = ""

    @property
    def decision(self) -> str:
        if self.error:
            return ""
        return "match" if self.belief > 0.5 else "no_match"

    @property
    def total(self) -> int | None:
        return None if self.error else sum(finding.score for finding in self.findings)

    def columns(self) -> dict[str, str | int | None]:
        """What a table of candidates shows of it."""
        return {
            "judge_decision": self.decision or "failed",
            "judge_total": self.total,
            "judge_model": self.model,
        }


class Judge(Protocol):
    model: str  # its name, as people see it
    identity: str  # tells it from every other model, for the cache
    prompt_version: str
    indicators: tuple[Indicator, ...]
    jobs: int  # how many cases it takes at a time

    def ask(self, case: Case) -> Opinion:
        """Raises only if no other case could succeed either."""
        ...


def _jpeg(image: Image.Image) -> bytes:
    small = image.convert("RGB")
    small.thumbnail((SIDE, SIDE))
    small.info = {}
    small.save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()
