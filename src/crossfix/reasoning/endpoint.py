"""A model behind an OpenAI-compatible server as judge."""

import base64
import re
from collections.abc import Sequence
from typing import Any

import httpx
from pydantic import ValidationError

from crossfix import fema
from crossfix.errors import ServiceError
from crossfix.http import Busy, Client, address, shown
from crossfix.reasoning import dialect, prompts
from crossfix.reasoning.answers import Completion, Unusable, Usage
from crossfix.reasoning.indicators import Indicator
from crossfix.reasoning.judge import Case, Opinion
from crossfix.work import log

KEY_VARIABLE = "CROSSFIX_JUDGE_KEY"

_TIMEOUT = 600  # seconds: a model on a CPU takes minutes
_MOST_UNREACHED = 3  # cases in a row
_AGAIN = "Keep it short, leave out no indicator, and write nothing but the JSON."
_UNPAID = re.compile("Arrearage|insufficient_quota")
_OVERFLOW = re.compile("exceed_context_size|context (length|size|window)")


class _Refused(ServiceError):
    """The server objects to something in the request."""


class EndpointJudge:
    prompt_version = prompts.WRITTEN_VERSION

    def __init__(
        self, url: str, model: str | None, indicators: tuple[Indicator, ...], key: str, jobs: int
    ) -> None:
        self._url, self._key = address(url), key.strip()
        self._client = Client(url, key, timeout=_TIMEOUT, attempts=4)
        self._fields = dialect.everything(indicators)
        self._unreached = 0
        self._stopped: ServiceError | None = None
        self.indicators, self.jobs = indicators, jobs
        self.model = model or self._only_model()
        self.identity = f"{shown(self._at(''))} {self.model}"

    def ask(self, case: Case) -> Opinion:
        """An answer that cannot be used is asked for once more, with a reminder."""
        parts, tokens, error = prompts.written(case, self.indicators), 0, ""
        words = sum(len(part.split()) for part in parts if isinstance(part, str))
        for prompt in parts, [*parts, _AGAIN]:
            try:
                completion = self._complete(prompt)
            except Unusable as refusal:
                error = str(refusal)
                break
            usage = completion.usage or Usage()
            tokens += (usage.prompt_tokens or 0) + (usage.completion_tokens or 0)
            try:
                completion.check_whole(answer := completion.answer(self.indicators), words)
            except Unusable as flaw:
                error = str(flaw)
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
        if self._stopped:
            raise self._stopped
        try:
            reply = self._negotiate([{"role": "user", "content": list(map(_content, parts))}])
        except Busy as error:
            self._unreached += 1
            if self._unreached < _MOST_UNREACHED:
                raise Unusable(str(error)) from None
            self._stopped = error
            raise
        except ServiceError as error:
            self._stopped = error
            raise
        self._unreached = 0
        try:
            return Completion.model_validate_json(reply.content)
        except ValidationError:
            raise Unusable("The reply is no chat completion: check the judge's URL.") from None

    def _negotiate(self, messages: object) -> httpx.Response:
        """What is given up stays given up only if the request then succeeds."""
        fields = start = self._fields
        while True:
            body = {"model": self.model, "messages": messages, **fields}
            try:
                reply = self._client.request(
                    self._at("/chat/completions"), json=body, check=self._check
                )
            except _Refused as refusal:
                if (fewer := dialect.fewer(fields, str(refusal))) is None:
                    raise Unusable(
                        f"The server refused the request ({str(refusal)[:300]}): check that the "
                        "model takes three pictures."
                    ) from None
                fields = fewer
                continue
            if fields is not start and self._fields is start:
                self._fields = fields
                lost = ", ".join(name for name in start if start[name] != fields.get(name))
                log.info("The server refuses or limits %s: asking for less.", lost)
            return reply

    def _check(self, reply: httpx.Response) -> None:
        if reply.is_success:
            return
        status, server = reply.status_code, shown(str(self._url))
        text = " ".join(reply.text.split())
        text = text.replace(self._key, "…") if self._key else text
        if status in (401, 403):
            raise ServiceError(
                f"{server} refuses access ({status}): put a valid API key in {KEY_VARIABLE}."
            )
        if status == 402 or _UNPAID.search(text):
            raise ServiceError(f"The account at {server} has no credit: top it up and run again.")
        if status in (404, 405):
            raise ServiceError(
                f"{server} has no such model or path ({text[:200] or status}): check "
                "--judge-model, and the URL, which usually ends in /v1."
            )
        if "DataInspectionFailed" in text or "data_inspection_failed" in text:
            raise Unusable("The server's content filter refused the pictures: use another judge.")
        if status == 413 or _OVERFLOW.search(text):
            raise Unusable("The request is too large for the server: enlarge its context.")
        if status in (400, 422) or (reply.is_server_error and dialect.names_format(text)):
            raise _Refused(text)

    def _only_model(self) -> str:
        try:
            reply = self._client.request(self._at("/models"), check=self._check)
            names = [str(model["id"]) for model in reply.json()["data"]]
        except (_Refused, Unusable, ValueError, KeyError, TypeError):
            names = []
        if len(names) != 1:
            raise ServiceError(
                f"{shown(str(self._url))} lists {', '.join(names[:10]) or 'no model'}: name one "
                "with --judge-model."
            )
        return names[0]

    def _at(self, ending: str) -> str:
        base = self._url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return str(self._url.copy_with(path=base + ending))


def _content(part: prompts.Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    url = f"data:image/jpeg;base64,{base64.b64encode(part).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
