"""The JSON answer of a judge behind a server: its schema, and how to find it in a reply."""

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
_MAX_REASON_LENGTH = 300
_SEARCHED_LENGTH = 200_000  # Only this many characters at the end of a reply are searched.


class CaseFailed(Exception):
    """One case got no usable answer. Other cases may still get theirs."""


class _Entry(BaseModel):
    """The reason and the score for one indicator. The keys are short, to save tokens."""

    why: str
    s: Annotated[Literal["-1", "0", "1", "2"], BeforeValidator(str)]


class Answer(BaseModel):
    """A validated answer, with its entries by indicator number."""

    check: str
    match: bool
    damage: str | None
    entries: dict[int, _Entry]

    def findings(self, indicators: Sequence[Indicator]) -> Iterator[Finding]:
        for indicator in indicators:
            entry = self.entries[indicator.number]
            visible = int(entry.s) != NOT_VISIBLE
            score = int(entry.s) if visible else 0
            reason = " ".join(entry.why.split())[:_MAX_REASON_LENGTH]
            reason = reason.encode(errors="replace").decode()  # JSON can hold lone surrogates
            yield Finding(indicator, score, visible, reason, support=score)


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(BaseModel):
    """The parts of a chat completion that crossfix reads."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    @property
    def tokens(self) -> int:
        """The prompt and completion tokens together, or 0 if the server does not count them."""
        usage = self.usage or _Usage()
        return (usage.prompt_tokens or 0) + (usage.completion_tokens or 0)

    def answer(self, indicators: Sequence[Indicator]) -> Answer:
        """Return the last complete and valid answer in the reply, or raise `CaseFailed`."""
        problem = "holds no JSON"
        for candidate in reversed(list(_json_objects(self._text()[-_SEARCHED_LENGTH:]))):
            entries = {
                indicator.number: candidate.get(str(indicator.number)) for indicator in indicators
            }
            try:
                return Answer.model_validate(candidate | {"entries": entries})
            except ValidationError as error:
                field = [str(step) for step in error.errors()[0]["loc"] if step != "entries"]
                problem = f"has no valid {'.'.join(field)!r}"
        if self._is_cut_off():
            raise CaseFailed("The answer was cut off: turn thinking off, or enlarge the context.")
        raise CaseFailed(f"The answer {problem}: use a model or server that follows a JSON schema.")

    def check_prompt_was_read(self, answer: Answer, prompt_words: int) -> None:
        """Raise `CaseFailed` if the model saw only a part of the prompt.

        When a prompt overflows its context, Ollama drops the start, pictures included, and
        answers anyway.
        """
        tokens_read = self.usage.prompt_tokens if self.usage else None
        if CHECK_WORD not in answer.check.lower() or (tokens_read and tokens_read < prompt_words):
            raise CaseFailed(
                "The model seems not to have read the whole prompt: enlarge the server's context "
                "(OLLAMA_CONTEXT_LENGTH=8192 for Ollama)."
            )

    def _is_cut_off(self) -> bool:
        return self.choices[0].finish_reason == "length"

    def _text(self) -> str:
        """Return the reply without the model's thinking, or the thinking if there is no more."""
        message = self.choices[0].message
        thinking, _, text = (message.content or "").rpartition("</think>")
        text, _, unfinished_thinking = text.partition("<think>")
        if text.strip():
            return text
        thinking = message.reasoning or message.reasoning_content or unfinished_thinking or thinking
        if self._is_cut_off() and not _is_json_object(thinking):
            return ""  # Any JSON in it is a draft that the model was still thinking about.
        return thinking


def answer_schema(indicators: Sequence[Indicator]) -> dict[str, Any]:
    """Return the JSON schema of an answer.

    The entries are keyed by number, so that a skipped indicator cannot shift the later scores.
    """
    score = {"type": "integer", "enum": [NOT_VISIBLE, 0, 1, 2]}
    entry = _object_schema({"why": {"type": "string"}, "s": score})
    return _object_schema(
        {
            "check": {"type": "string"},
            **{str(indicator.number): entry for indicator in indicators},
            "match": {"type": "boolean"},
            "damage": {"type": "string", "enum": list(fema.DAMAGE)},
        }
    )


def _object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Yield each outermost JSON object in the text, ignoring prose and code fences around it."""
    decoder, end = json.JSONDecoder(strict=False), 0
    for brace in re.finditer(r'\{\s*"', text):
        if brace.start() >= end:
            with suppress(ValueError, RecursionError):
                decoded, end = decoder.raw_decode(text, brace.start())
                yield decoded


def _is_json_object(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict)
    return False
