"""Correct the model's scores with the experts', saying whose each one is."""

import pandas as pd

from crossfix.evaluation.review.disagreements import KEYS, answers, in_words
from crossfix.evaluation.review.folder import Review
from crossfix.evaluation.scores import DECISION

UNRESOLVED = "unresolved"

_OF_ONE_SCORE = ["visible", "reason"]  # the model's grounds, which a corrected score does not share


def settle(review: Review, resolved: "pd.Series[float]") -> pd.DataFrame:
    """`value` and `source` for each reviewed question: its resolution, or the experts' answer."""
    given = answers(review)
    split = given.min(axis=1) < given.max(axis=1)
    resolved = resolved.reindex(given.index)
    who = [" + ".join(given.columns[answered]) for answered in given.notna().to_numpy()]
    source = pd.Series(who, given.index).mask(split, UNRESOLVED).mask(resolved.notna(), "resolved")
    value = resolved.fillna(given.min(axis=1).mask(split))
    return pd.DataFrame({"value": value, "source": source})[source.ne("")]


def merged(review: Review, settled: pd.DataFrame) -> pd.DataFrame:
    """A scores table with every photo of the model's. An unresolved answer is empty."""
    table = pd.DataFrame({"model": in_words(review.model.answers())})
    table["value"] = in_words(settled["value"]).reindex(table.index).fillna(table["model"])
    table["source"] = settled["source"].reindex(table.index).fillna("model")

    decisions = table.query("indicator == @DECISION").droplevel("indicator")
    decisions = decisions.set_axis(["model_decision", DECISION, "decision_source"], axis=1)
    scores = table.drop(DECISION, level="indicator")
    scores = scores.set_axis(["model_score", "score", "source"], axis=1).reset_index()
    result = scores[[*KEYS, "score", "source", "model_score"]].join(decisions, on="id")

    # A run that was resumed lists a photo as failed, then again with its scores.
    rows = review.model.rows.sort_values("score", key=lambda cells: cells.eq(""), kind="stable")
    rest = rows.drop_duplicates(KEYS).set_index(KEYS).drop(columns=result.columns, errors="ignore")
    result = result.join(rest, on=KEYS).fillna("")
    corrected = result["score"].ne(result["model_score"])
    result.loc[corrected, result.columns.intersection(_OF_ONE_SCORE)] = ""
    if "status" in result:
        result.loc[result["score"].ne(""), "status"] = "ok"
    return result
