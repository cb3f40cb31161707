"""Settle a review: list the disagreements, read their resolutions, and correct the model's scores.

A question is one indicator or the match decision. Answers are indexed by `KEYS`.
"""

from pathlib import Path

import pandas as pd

from crossfix.evaluation.review import Review
from crossfix.evaluation.scores import (
    DECISION,
    DECISIONS,
    Scores,
    parse_decisions,
    parse_scores,
    refuse_cells,
)
from crossfix.tables import numbers, read_table
from crossfix.tables.headers import snake_case

KEYS = ["id", "indicator"]
EXPERTS_DIFFER = "experts differ"
MODEL_OVERRULED = "model overruled"
UNRESOLVED = "unresolved"

_MODEL_GROUNDS = ["visible", "reason"]  # These columns no longer apply to a corrected score.


def list_disagreements(review: Review, earlier_list: Path) -> pd.DataFrame:
    """List the questions on which the experts differ, then those where they overrule the model.

    Whatever people typed into `earlier_list` is carried over, even on a row that has since stopped
    being a disagreement.
    """
    table = _compare_answers(review)
    evidence = {
        "model_reason": _model_reasons(review.model).reindex(table.index).fillna(""),
        "experts_notes": table["id"].map(_expert_notes(review)).astype("str").fillna(""),
    }
    typed = pd.DataFrame()
    if earlier_list.exists():
        generated = ["line", *table.columns, *evidence]
        typed = _read_list(earlier_list, review).drop(columns=generated, errors="ignore")
    for column in dict.fromkeys(["resolved", "comment", *typed.columns]):
        table[column] = typed[column].reindex(table.index).fillna("") if column in typed else ""
    is_listed = table[["kind", *typed.columns]].ne("").any(axis=1)
    listed = table.assign(**evidence)[is_listed]
    return listed.sort_values("kind", key=lambda kinds: kinds.ne(EXPERTS_DIFFER), kind="stable")


def read_resolutions(path: Path, review: Review) -> pd.Series[float]:
    """Read the filled cells of the column `resolved` in a list of disagreements."""
    table = _read_list(path, review)
    cells = table.set_index("line")["resolved"]
    is_decision = table.index.get_level_values("indicator") == DECISION
    values = [parse_decisions(cells[is_decision], path), parse_scores(cells[~is_decision], path)]
    return pd.concat(values).reindex(cells.index).set_axis(table.index).dropna()


def final_answers(review: Review, resolutions: pd.Series[float]) -> pd.DataFrame:
    """Return the `value` and `source` of each question with a resolution or an expert's answer.

    A resolution comes before the experts' answer. Where the experts differ and there is no
    resolution, the value is NaN and the source is `UNRESOLVED`.
    """
    answers = review.expert_answers()
    experts_differ = answers.min(axis=1) < answers.max(axis=1)
    resolutions = resolutions.reindex(answers.index)
    names = [" + ".join(answers.columns[answered]) for answered in answers.notna().to_numpy()]
    source = pd.Series(names, answers.index).mask(experts_differ, UNRESOLVED)
    source = source.mask(resolutions.notna(), "resolved")
    value = resolutions.fillna(answers.min(axis=1).mask(experts_differ))
    return pd.DataFrame({"value": value, "source": source})[source.ne("")]


def corrected_scores(model: Scores, corrections: pd.DataFrame) -> pd.DataFrame:
    """Return a table of all the model's scores, with `corrections` from `final_answers` applied."""
    answers = pd.DataFrame({"model": answers_as_text(model.answers())})
    corrected = answers_as_text(corrections["value"]).reindex(answers.index)
    answers["value"] = corrected.fillna(answers["model"])
    answers["source"] = corrections["source"].reindex(answers.index).fillna("model")

    decisions = answers.query("indicator == @DECISION").droplevel("indicator")
    decisions = decisions.set_axis(["model_decision", DECISION, "decision_source"], axis=1)
    scores = answers.drop(DECISION, level="indicator")
    scores = scores.set_axis(["model_score", "score", "source"], axis=1).reset_index()
    table = scores[[*KEYS, "score", "source", "model_score"]].join(decisions, on="id")

    # A resumed run may list a photo as failed and again with scores. The scored row is kept.
    rows = model.rows.sort_values("score", key=lambda cells: cells.eq(""), kind="stable")
    rows = rows.drop_duplicates(KEYS).set_index(KEYS)
    table = table.join(rows.drop(columns=table.columns, errors="ignore"), on=KEYS).fillna("")
    is_changed = table["score"].ne(table["model_score"])
    table.loc[is_changed, table.columns.intersection(_MODEL_GROUNDS)] = ""
    if "status" in table:
        table.loc[table["score"].ne(""), "status"] = "ok"
    return table


def scores_table(rater: Scores) -> pd.DataFrame:
    """Return a rater's answers as a table of `id`, `indicator`, `score` and `decision`."""
    table = answers_as_text(rater.answers()).rename("score").reset_index()
    is_decision = table["indicator"].eq(DECISION)
    decisions = table[is_decision].set_index("id")["score"].rename(DECISION)
    return table[~is_decision].join(decisions, on="id")


def answers_as_text(answers: pd.Series[float]) -> pd.Series[str]:
    """Write answers as a table has them: "0", "1", "2", "match", "no_match" or nothing."""
    is_decision = answers.index.get_level_values("indicator") == DECISION
    scores = answers.map({0.0: "0", 1.0: "1", 2.0: "2"}).astype("str")
    decisions = answers.map(dict(enumerate(DECISIONS))).astype("str")
    return scores.mask(is_decision, decisions).fillna("")


def _compare_answers(review: Review) -> pd.DataFrame:
    """Set everyone's answers side by side. `kind` is empty on the rows where they all agree."""
    answers = review.expert_answers()
    model = review.model.answers().reindex(answers.index)
    lowest, highest = answers.min(axis=1), answers.max(axis=1)
    kind = pd.Series("", index=answers.index)
    kind = kind.mask(lowest.notna() & lowest.ne(model), MODEL_OVERRULED)
    kind = kind.mask(lowest < highest, EXPERTS_DIFFER)

    items = dict(zip(review.ids, review.ids.index, strict=True))
    names = {str(indicator.number): indicator.name for indicator in review.indicators}
    table = answers.index.to_frame()
    table.insert(0, "item", table["id"].map(items))
    table["name"] = table["indicator"].map(names | {DECISION: "Match decision"})
    table["kind"] = kind
    for expert in answers:
        table[snake_case(f"expert {expert}")] = answers_as_text(answers[expert])
    table["model"] = answers_as_text(model)
    return table


def _read_list(path: Path, review: Review) -> pd.DataFrame:
    """Read a list of disagreements that people may have edited, indexed by `KEYS`.

    Each row's id is looked up from its item, because a spreadsheet may rewrite an id such as 007.
    """
    table = read_table(path, required=["item", "indicator", "resolved"])
    known = review.model.grid.columns
    questions = numbers(table["indicator"]).map({float(key): key for key in known.drop(DECISION)})
    questions = questions.astype("str").fillna(table["indicator"].str.lower())
    remedy = "put back what 'review compare' wrote"
    refuse_cells(table["item"], ~table["item"].isin(review.ids.index), path, remedy)
    refuse_cells(table["indicator"], ~questions.isin(known), path, remedy)
    table = table.assign(id=table["item"].map(review.ids), indicator=questions).drop_duplicates()
    refuse_cells(table["indicator"], table.duplicated(KEYS), path, "keep one row for each question")
    return table.reset_index().set_index(KEYS)


def _model_reasons(model: Scores) -> pd.Series[str]:
    rows = model.rows.reindex(columns=[*KEYS, "reason"], fill_value="")
    return rows[rows["reason"].ne("")].drop_duplicates(KEYS).set_index(KEYS)["reason"]


def _expert_notes(review: Review) -> dict[str, str]:
    """Join all the experts' notes on each photo into one text, by photo id."""
    notes: dict[str, list[str]] = {}
    for expert in review.experts:
        for photo, note in expert.rows[expert.rows["note"].ne("")].to_numpy():
            notes.setdefault(photo, []).append(f"{expert.name}: {note}")
    return {photo: " | ".join(texts) for photo, texts in notes.items()}
