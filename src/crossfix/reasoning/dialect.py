"""Servers differ in the request fields they take. Ask for all, and give up what is refused."""

from collections.abc import Mapping, Sequence
from typing import Any

from crossfix.reasoning.answers import schema
from crossfix.reasoning.indicators import Indicator

Fields = Mapping[str, Any]

_NO_THINKING = {
    "reasoning_effort": "none",  # Ollama
    "chat_template_kwargs": {"enable_thinking": False},  # vLLM and llama.cpp
    "enable_thinking": False,  # DashScope
}
_FORMAT_WORDS = "response_format", "json_schema", "json_object", "grammar"


def everything(indicators: Sequence[Indicator]) -> Fields:
    described = {"name": "judgement", "strict": True, "schema": schema(indicators)}
    return {
        **_NO_THINKING,
        "response_format": {"type": "json_schema", "json_schema": described},
        "max_tokens": 200 + 50 * len(indicators),
        "temperature": 0,
    }


def names_format(complaint: str) -> bool:
    return any(word in complaint for word in _FORMAT_WORDS)


def fewer(fields: Fields, complaint: str) -> Fields | None:
    """What to ask for after a refusal, or None if there is nothing left to give up."""
    named = next((name for name in fields if name in complaint), None)
    if named and named != "response_format":
        return _without(fields, named)
    if fields.get("response_format", {}).get("type") == "json_schema":
        return {**fields, "response_format": {"type": "json_object"}}
    if "response_format" in fields:
        return _without(fields, "response_format")
    return _without(fields, *_NO_THINKING) if fields.keys() & _NO_THINKING.keys() else None


def _without(fields: Fields, *names: str) -> Fields:
    return {name: value for name, value in fields.items() if name not in names}
