"""A judge that is a model behind an OpenAI-compatible server.

Servers differ in the optional request fields that they accept. The first request has them all,
and a field that the server refuses is dropped.
"""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any

import httpx
from pydantic import ValidationError

from crossfix import fema
from crossfix.errors import ServiceError
from crossfix.http import Busy, Client, address, shown
from crossfix.reasoning import prompts
from crossfix.reasoning.answers import CaseFailed, Completion, answer_schema
from crossfix.reasoning.indicators import Indicator
from crossfix.reasoning.judge import Case, Opinion
from crossfix.work import log

KEY_VARIABLE = "CROSSFIX_JUDGE_KEY"

Fields = Mapping[str, Any]

_TIMEOUT = 600  # seconds, because a model on a CPU takes minutes
_MAX_UNREACHABLE = 3  # The run stops when this many cases in a row cannot reach the server.
_REMINDER = "Keep it short, leave out no indicator, and write nothing but the JSON."
_NO_THINKING = {
    "reasoning_effort": "none",  # Ollama
    "chat_template_kwargs": {"enable_thinking": False},  # vLLM and llama.cpp
    "enable_thinking": False,  # DashScope
}

# These patterns recognise the causes in servers' error messages.
_NO_CREDIT = re.compile("Arrearage|insufficient_quota")
_CONTENT_FILTER = re.compile("DataInspectionFailed|data_inspection_failed")
_CONTEXT_OVERFLOW = re.compile("exceed_context_size|context (length|size|window)")
_FORMAT_REFUSED = re.compile("response_format|json_schema|json_object|grammar")


class _RequestRefused(ServiceError):
    """The server objects to something in the request."""


class EndpointJudge:
    """Asks a server for each opinion as one JSON object. Several threads may ask at once."""

    prompt_version = prompts.JSON_PROMPT_VERSION

    def __init__(
        self, url: str, model: str | None, indicators: tuple[Indicator, ...], key: str, jobs: int
    ) -> None:
        self._url = address(url)
        self._key = key.strip()
        self._client = Client(url, key, timeout=_TIMEOUT, attempts=4)
        self._fields = _optional_fields(indicators)
        self._unreachable_in_a_row = 0
        self._fatal_error: ServiceError | None = None
        self.indicators = indicators
        self.jobs = jobs
        self.model = model or self._only_model()
        self.identity = f"{shown(self._endpoint(''))} {self.model}"

    def ask(self, case: Case) -> Opinion:
        """Score one case. After an unusable answer, ask once more with a reminder."""
        parts = prompts.json_prompt(case, self.indicators)
        prompt_words = sum(len(part.split()) for part in parts if isinstance(part, str))
        tokens, error = 0, ""
        for prompt in parts, [*parts, _REMINDER]:
            try:
                completion = self._complete(prompt)
            except CaseFailed as failure:
                error = str(failure)
                break
            tokens += completion.tokens
            try:
                answer = completion.answer(self.indicators)
                completion.check_prompt_was_read(answer, prompt_words)
            except CaseFailed as failure:
                error = str(failure)
                continue
            return Opinion(
                self.model,
                self.prompt_version,
                tuple(answer.findings(self.indicators)),
                belief=float(answer.match),
                severity=fema.damage(answer.damage or ""),
                tokens=tokens or None,
            )
        return Opinion(self.model, self.prompt_version, tokens=tokens or None, error=error)

    def _complete(self, parts: Sequence[prompts.Part]) -> Completion:
        """Send a prompt. Once an error has doomed the run, raise it without a further request."""
        if self._fatal_error:
            raise self._fatal_error
        try:
            reply = self._post([{"role": "user", "content": list(map(_content_part, parts))}])
        except Busy as error:
            self._unreachable_in_a_row += 1
            if self._unreachable_in_a_row < _MAX_UNREACHABLE:
                raise CaseFailed(str(error)) from None
            self._fatal_error = error
            raise
        except ServiceError as error:
            self._fatal_error = error
            raise
        self._unreachable_in_a_row = 0
        try:
            return Completion.model_validate_json(reply.content)
        except ValidationError:
            raise CaseFailed("The reply is no chat completion: check the judge's URL.") from None

    def _post(self, messages: object) -> httpx.Response:
        """Post the messages, with fewer optional fields after each refusal.

        Later cases go without those fields only if this request then succeeds. Otherwise the
        server was objecting to something else, such as a picture.
        """
        fields = initial = self._fields
        while True:
            body = {"model": self.model, "messages": messages, **fields}
            try:
                reply = self._client.request(
                    self._endpoint("/chat/completions"), json=body, check=self._raise_for_status
                )
            except _RequestRefused as refusal:
                reduced = _reduce_fields(fields, str(refusal))
                if reduced is None:
                    raise CaseFailed(
                        f"The server refused the request ({str(refusal)[:300]}): check that the "
                        "model takes three pictures."
                    ) from None
                fields = reduced
                continue
            if fields is not initial and self._fields is initial:
                self._fields = fields
                dropped = ", ".join(name for name in initial if initial[name] != fields.get(name))
                log.info("The server refuses or limits %s: asking for less.", dropped)
            return reply

    def _raise_for_status(self, reply: httpx.Response) -> None:
        """Raise `ServiceError` if every case would fail, and `CaseFailed` if only this one does."""
        if reply.is_success:
            return
        status, server = reply.status_code, shown(str(self._url))
        text = " ".join(reply.text.split())
        if self._key:
            text = text.replace(self._key, "…")
        if status in (401, 403):
            raise ServiceError(
                f"{server} refuses access ({status}): put a valid API key in {KEY_VARIABLE}."
            )
        if status == 402 or _NO_CREDIT.search(text):
            raise ServiceError(f"The account at {server} has no credit: top it up and run again.")
        if status in (404, 405):
            raise ServiceError(
                f"{server} has no such model or path ({text[:200] or status}): check "
                "--judge-model, and the URL, which usually ends in /v1."
            )
        if _CONTENT_FILTER.search(text):
            raise CaseFailed("The server's content filter refused the pictures: use another judge.")
        if status == 413 or _CONTEXT_OVERFLOW.search(text):
            raise CaseFailed("The request is too large for the server: enlarge its context.")
        if status in (400, 422) or (reply.is_server_error and _FORMAT_REFUSED.search(text)):
            raise _RequestRefused(text)

    def _only_model(self) -> str:
        """Return the name of the server's model, and refuse to guess if it lists several."""
        try:
            reply = self._client.request(self._endpoint("/models"), check=self._raise_for_status)
            names = [str(model["id"]) for model in reply.json()["data"]]
        except _RequestRefused, CaseFailed, ValueError, KeyError, TypeError:
            names = []
        if len(names) != 1:
            raise ServiceError(
                f"{shown(str(self._url))} lists {', '.join(names[:10]) or 'no model'}: name one "
                "with --judge-model."
            )
        return names[0]

    def _endpoint(self, path: str) -> str:
        """Return the URL of `path`, whether the user gave the host, /v1 or the whole chat URL."""
        base = self._url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return str(self._url.copy_with(path=base + path))


def _content_part(part: prompts.Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    url = f"data:image/jpeg;base64,{base64.b64encode(part).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def _optional_fields(indicators: Sequence[Indicator]) -> Fields:
    """Return the request fields that ask for a short, repeatable answer in the right form."""
    json_schema = {"name": "judgement", "strict": True, "schema": answer_schema(indicators)}
    return {
        **_NO_THINKING,
        "response_format": {"type": "json_schema", "json_schema": json_schema},
        "max_tokens": 200 + 50 * len(indicators),  # about twice the answer in docs/judges.md
        "temperature": 0,
    }


def _reduce_fields(fields: Fields, refusal: str) -> Fields | None:
    """Return the fields to try after a refusal, or None if there is nothing left to drop.

    A field that the refusal names goes first. After that the schema gives way to any JSON object,
    then to plain text, and last the fields that turn thinking off are dropped.
    """
    named = next((name for name in fields if name in refusal), None)
    if named and named != "response_format":
        return _without(fields, named)
    if fields.get("response_format", {}).get("type") == "json_schema":
        return {**fields, "response_format": {"type": "json_object"}}
    if "response_format" in fields:
        return _without(fields, "response_format")
    if fields.keys() & _NO_THINKING.keys():
        return _without(fields, *_NO_THINKING)
    return None


def _without(fields: Fields, *names: str) -> Fields:
    return {name: value for name, value in fields.items() if name not in names}
