"""The JSON that a judge writes: its schema, and how to find and check it in a reply."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from crossfix import fema
from crossfix.reasoning.indicators import Indicator
from crossfix.reasoning.judge import Finding
from crossfix.reasoning.prompts import CHECK_WORD

NOT_VISIBLE = -1
_REASON_LENGTH = 300
_LONGEST_ANSWER = 200_000  # characters at the end of a reply that are searched


class Unusable(Exception):
    """Why one case has no answer. Other cases may still get theirs."""


class _Entry(BaseModel):
    why: str
    s: Annotated[Literal["-1", "0", "1", "2"], BeforeValidator(str)]


class Answer(BaseModel):
    check: str
    match: bool
    damage: str | None
    entries: dict[int, _Entry]

    def findings(self, indicators: Sequence[Indicator]) -> Iterator[Finding]:
        for indicator in indicators:
            entry = self.entries[indicator.number]
            score, reason = max(int(entry.s), 0), " ".join(entry.why.split())[:_REASON_LENGTH]
            reason = reason.encode(errors="replace").decode()
            yield Finding(indicator, score, int(entry.s) != NOT_VISIBLE, reason, score)


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Usage | None = None

    def answer(self, indicators: Sequence[Indicator]) -> Answer:
        """The last complete, valid answer. Thoughts count only where nothing else was said."""
        message, is_cut = self.choices[0].message, self.choices[0].finish_reason == "length"
        thought, _, said = (message.content or "").rpartition("</think>")
        said, _, unfinished = said.partition("<think>")
        if not said.strip():
            said = message.reasoning or message.reasoning_content or unfinished or thought
            if is_cut and not _is_json(said):  # a draft, which it had not done thinking about
                said = ""
        flaw = "holds no JSON"
        for found in reversed(list(_objects(said[-_LONGEST_ANSWER:]))):
            entries = {one.number: found.get(str(one.number)) for one in indicators}
            try:
                return Answer.model_validate(found | {"entries": entries})
            except ValidationError as error:
                field = [str(step) for step in error.errors()[0]["loc"] if step != "entries"]
                flaw = f"has no valid {'.'.join(field)!r}"
        if is_cut:
            raise Unusable("The answer was cut off: turn thinking off, or enlarge the context.")
        raise Unusable(f"The answer {flaw}: use a model or server that follows a JSON schema.")

    def check_whole(self, answer: Answer, words: int) -> None:
        """Ollama drops the start of a prompt that overflows, pictures too, and answers anyway."""
        read = self.usage.prompt_tokens if self.usage else None
        if CHECK_WORD not in answer.check.lower() or (read and read < words):
            raise Unusable(
                "The model seems not to have read the whole prompt: enlarge the server's context "
                "(OLLAMA_CONTEXT_LENGTH=8192 for Ollama)."
            )


def schema(indicators: Sequence[Indicator]) -> dict[str, Any]:
    """Keyed by number, so that a skipped indicator cannot shift the scores after it."""
    score = {"type": "integer", "enum": [NOT_VISIBLE, 0, 1, 2]}
    entry = _object({"why": {"type": "string"}, "s": score})
    return _object(
        {
            "check": {"type": "string"},
            **{str(one.number): entry for one in indicators},
            "match": {"type": "boolean"},
            "damage": {"type": "string", "enum": list(fema.DAMAGE)},
        }
    )


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """Each outermost JSON object in the text, whatever prose or fences lie around it."""
    decoder, end = json.JSONDecoder(strict=False), 0
    for brace in re.finditer(r'\{\s*"', text):
        if brace.start() >= end:
            with suppress(ValueError, RecursionError):
                found, end = decoder.raw_decode(text, brace.start())
                yield found


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict)
    return False
