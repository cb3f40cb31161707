"""What servers really send, and what is made of it."""

import json
import threading
import time

import pytest

from crossfix import explain, open_judge
from crossfix.errors import ServiceError


@pytest.fixture
def scored(server, plain_triplets):
    return lambda count=1, jobs=1: explain(plain_triplets(count), open_judge(server.url, jobs=jobs))


GOOD = {
    "fenced": lambda s: s.completion(f"Here {{it}} is:\n```json\n{s.answer()}\n```"),
    "in reasoning": lambda s: s.completion(None, reasoning=s.answer()),
    "in reasoning_content": lambda s: s.completion("", reasoning_content=f"So: {s.answer()}"),
    "after thoughts": lambda s: s.completion(f"<think>{s.answer(0)}</think>{s.answer()}"),
    "after unopened thoughts": lambda s: s.completion(f"{s.answer(0)}</think>\n{s.answer()}"),
    "beside a draft": lambda s: s.completion(s.answer(), reasoning=s.answer(0)),
    "then endless space": lambda s: s.completion(s.answer() + "\n" * 999, "length"),
    "in reasoning, then space": lambda s: s.completion("", "length", reasoning=s.answer() + " "),
    "quoted scores": lambda s: s.completion(s.answer("2", match="true")),
    "without usage": lambda s: s.completion(s.answer()) | {"usage": None},
}
BAD = {
    "cut off": (lambda s: s.completion(s.answer()[:-40], "length"), "cut off"),
    "only space": (lambda s: s.completion(" " * 999, "length"), "cut off"),
    "a draft": (lambda s: s.completion(f"<think>{s.answer()} But wait", "length"), "cut off"),
    "empty": (lambda s: s.completion(None), "no JSON"),
    "prose": (lambda s: s.completion("They look alike."), "no JSON"),
    "one short": (lambda s: s.completion(s.answer(numbers=range(1, 30))), "no valid '30'"),
    "a score of 3": (lambda s: s.completion(s.answer(3)), "no valid '1.s'"),
    "a score of true": (lambda s: s.completion(s.answer(True)), "no valid '1.s'"),
    "no decision": (lambda s: s.completion(s.answer(match=None)), "no valid 'match'"),
    "start dropped": (lambda s: s.completion(s.answer(check="yes")), "whole prompt"),
    "few tokens read": (lambda s: s.completion(s.answer(), read=90), "whole prompt"),
    "no choices": (lambda s: {"choices": []}, "no chat completion"),
    "filtered": (lambda s: (400, {"error": {"code": "DataInspectionFailed"}}), "content filter"),
    "overflow": (lambda s: (400, {"error": {"type": "exceed_context_size_error"}}), "too large"),
    "one picture only": (lambda s: (400, {"error": "At most 1 image"}), "At most 1 image"),
    "down": (lambda s: (503, {}), "503"),
}


@pytest.mark.parametrize("kind", GOOD)
def test_complete_valid_json_is_accepted(server, scored, kind):
    server.respond = lambda _: GOOD[kind](server)
    assert scored().score.tolist() == [2] * 30
    assert len(server.seen) == 1


@pytest.mark.parametrize("kind", BAD)
def test_anything_else_is_a_failure_and_never_zeros(server, scored, kind):
    reply, cause = BAD[kind]
    server.respond = lambda _: reply(server)
    scores = scored()
    assert scores.score.isna().tolist() == [True] * 30
    assert set(scores.status) == {"failed"} and set(scores.decision) == {""}
    assert cause in scores.error[0]


def test_busy_and_invalid_replies_are_tried_again_and_all_tokens_counted(server, scored):
    replies = [(429, {}), (503, {}), server.completion("Hm."), server.completion(server.answer())]
    server.respond = lambda _: replies.pop(0)
    assert scored().iloc[0][["status", "tokens"]].tolist() == ["ok", 5000]


@pytest.mark.parametrize(
    ("refused", "status", "complaint", "format_left"),
    [
        ("json_schema", 400, "response_format is not supported", "json_object"),
        ("json_schema", 500, "failed to parse grammar", "json_object"),
        ("response_format", 400, "Bad request", None),
        ("reasoning_effort", 422, "Unexpected field reasoning_effort", "json_schema"),
        ("max_tokens", 400, "Use max_completion_tokens, not max_tokens", "json_schema"),
        ("enable_thinking", 400, "Bad request", None),
    ],
)
def test_what_a_server_refuses_is_given_up_once(
    server, scored, refused, status, complaint, format_left
):
    good = server.respond
    server.respond = lambda body: (status, complaint) if refused in json.dumps(body) else good(body)
    assert set(scored(2).status) == {"ok"}
    first, second = server.seen[-2:]
    assert server.pictures(first) != server.pictures(second)
    assert second.get("response_format", {}).get("type") == format_left
    assert second["temperature"] == 0 and "JSON" in server.text(second)


def test_one_bad_request_does_not_cost_the_others_their_schema(server, scored):
    good = server.respond
    same = lambda body: server.pictures(body) == server.pictures(server.seen[0])  # noqa: E731
    server.respond = lambda body: (400, "Bad picture") if same(body) else good(body)
    assert scored(2).status[::30].tolist() == ["failed", "ok"]
    assert server.seen[-1]["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize(
    ("status", "body", "remedy"),
    [
        (401, "Bad key sk-123", "CROSSFIX_JUDGE_KEY"),
        (400, "Arrearage", "top it up"),
        (429, "insufficient_quota", "top it up"),
        (404, "No such model for sk-123", "--judge-model"),
    ],
)
def test_what_would_fail_every_triplet_stops_the_run_at_once(
    server, scored, monkeypatch, status, body, remedy
):
    monkeypatch.setenv("CROSSFIX_JUDGE_KEY", "sk-123")
    server.respond = lambda _: (status, body)
    with pytest.raises(ServiceError, match=remedy) as stopped:
        scored(8)
    assert server.keys == ["Bearer sk-123"]
    assert "sk-123" not in str(stopped.value)


def test_a_server_that_stays_down_stops_the_run(server, scored):
    server.respond = lambda _: (503, {})
    with pytest.raises(ServiceError, match="503"):
        scored(8)
    assert len(server.seen) == 3 * 4


def test_no_more_requests_run_at_once_than_asked_for(server, scored):
    good, running, counts, together = server.respond, [], [], threading.Barrier(3)

    def slow(body):
        running.append(body)
        together.wait(10)
        time.sleep(0.05)
        counts.append(len(running))
        running.pop()
        return good(body)

    server.respond = slow
    assert set(scored(6, jobs=3).status) == {"ok"}
    assert max(counts) == 3


@pytest.mark.parametrize("ending", ["", "/v1/", "/v1/chat/completions"])
def test_the_url_may_end_as_people_copy_it(server, plain_triplets, ending):
    judge = open_judge(server.url.removesuffix("/v1") + ending)
    assert set(explain(plain_triplets(), judge).status) == {"ok"}


def test_one_of_several_models_is_never_guessed(server):
    server.models = ["one", "two"]
    with pytest.raises(ServiceError, match="one, two: name one with --judge-model"):
        open_judge(server.url)
