"""Set the experts' answers beside the model's, and list those that differ."""

from pathlib import Path

import pandas as pd

from crossfix.evaluation.review.folder import Review
from crossfix.evaluation.scores import (
    DECISION,
    DECISIONS,
    Scores,
    decision_values,
    refuse,
    score_values,
)
from crossfix.tables import numbers, read_table
from crossfix.tables.headers import snake_case

KEYS = ["id", "indicator"]
SPLIT, OVERRULED = "experts differ", "model overruled"

_GENERATED = "item", "name", "kind", "model", "model_reason", "experts_notes"


def answers(review: Review) -> pd.DataFrame:
    """A column for each expert, and a row for each sampled photo and question."""
    return pd.DataFrame({one.name: one.answers() for one in review.experts})


def list_disagreements(review: Review, earlier: Path) -> pd.DataFrame:
    """Those that need a resolution come first. What people typed into `earlier` is kept."""
    given = answers(review)
    model = review.model.answers().reindex(given.index)
    low, high = given.min(axis=1), given.max(axis=1)
    kind = pd.Series("", index=given.index).mask(low.notna() & low.ne(model), OVERRULED)
    table = given.index.to_frame()
    names = {str(one.number): one.name for one in review.indicators} | {DECISION: "Match decision"}
    table.insert(0, "item", table["id"].map(dict(zip(review.ids, review.ids.index, strict=True))))
    table["name"], table["kind"] = table["indicator"].map(names), kind.mask(low < high, SPLIT)
    for name in given:
        table[snake_case(f"expert {name}")] = in_words(given[name])
    table["model"] = in_words(model)

    typed = _typed(earlier, review).drop(columns="line") if earlier.exists() else pd.DataFrame()
    typed = typed.drop(columns=[*table.columns, *_GENERATED], errors="ignore")
    for name in dict.fromkeys(["resolved", "comment", *typed.columns]):
        table[name] = typed[name].reindex(table.index).fillna("") if name in typed else ""
    kept = table[["kind", *typed.columns]].ne("").any(axis=1)
    table["model_reason"] = _reasons(review.model).reindex(table.index).fillna("")
    table["experts_notes"] = table["id"].map(_notes(review)).astype("str").fillna("")
    return table[kept].sort_values("kind", key=lambda kinds: kinds.ne(SPLIT), kind="stable")


def read_resolved(path: Path, review: Review) -> "pd.Series[float]":
    """The filled cells of the column `resolved`, by photo and question."""
    typed = _typed(path, review)
    cells = typed.set_index("line")["resolved"]
    decided = typed.index.get_level_values("indicator") == DECISION
    values = [decision_values(cells[decided], path), score_values(cells[~decided], path)]
    return pd.concat(values).reindex(cells.index).set_axis(typed.index).dropna()


def in_words(values: "pd.Series[float]") -> "pd.Series[str]":
    """Answers by photo and question, as they are written in a table."""
    decided = values.index.get_level_values("indicator") == DECISION
    scores = values.map({0.0: "0", 1.0: "1", 2.0: "2"}).astype("str")
    return scores.mask(decided, values.map(dict(enumerate(DECISIONS))).astype("str")).fillna("")


def _typed(path: Path, review: Review) -> pd.DataFrame:
    """Rows go by their item, because a spreadsheet may rewrite an id such as 007."""
    table = read_table(path, required=["item", "indicator", "resolved"])
    questions = review.model.grid.columns
    asked = numbers(table["indicator"]).map({float(n): n for n in questions.drop(DECISION)})
    asked = asked.astype("str").fillna(table["indicator"].str.lower())
    remedy = "put back what 'review compare' wrote"
    refuse(table["item"], ~table["item"].isin(review.ids.index), path, remedy)
    refuse(table["indicator"], ~asked.isin(questions), path, remedy)
    table = table.assign(id=table["item"].map(review.ids), indicator=asked).drop_duplicates()
    refuse(table["indicator"], table.duplicated(KEYS), path, "keep one row for each question")
    return table.reset_index().set_index(KEYS)


def _reasons(model: Scores) -> "pd.Series[str]":
    rows = model.rows.reindex(columns=[*KEYS, "reason"], fill_value="")
    return rows[rows["reason"].ne("")].drop_duplicates(KEYS).set_index(KEYS)["reason"]


def _notes(review: Review) -> dict[str, str]:
    notes: dict[str, list[str]] = {}
    for expert in review.experts:
        for id, note in expert.rows[expert.rows["note"].ne("")].to_numpy():
            notes.setdefault(id, []).append(f"{expert.name}: {note}")
    return {id: " | ".join(said) for id, said in notes.items()}
