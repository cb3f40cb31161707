"""Have experts check a judge's scores: draw a sample, compare their sheets, merge them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from crossfix.errors import OutputError, ReviewError
from crossfix.evaluation.agreement import Agreement, among
from crossfix.evaluation.review import disagreements, merge, sample
from crossfix.evaluation.review import folder as layout
from crossfix.evaluation.review.folder import Review
from crossfix.evaluation.scores import DECISION, Scores, read_raters
from crossfix.files import check_format, together
from crossfix.reasoning.indicators import load_indicators
from crossfix.report.review_sheet import Item, write_sheet
from crossfix.sources.triplets import read_triplets
from crossfix.tables import write_table
from crossfix.work import each, log

MAX_SAMPLE = 2_000  # photos, whose pictures all go into one page


@dataclass(frozen=True)
class Compared:
    agreement: Agreement  # with the model as the reference
    disagreements: pd.DataFrame
    unanswered: Mapping[str, int]  # scores and decisions, by expert
    path: Path  # of the disagreements, to fill in


def sample_for_review(
    triplets: str | Path,
    scores: str | Path,
    output: str | Path,
    *,
    experts: Sequence[str] = ("A", "B"),
    percent: float = 10,
    seed: int = 0,
    indicators: str | Path | None = None,
) -> pd.DataFrame:
    """Make a new folder with a blind sheet for each expert. Gives each severity's counts."""
    layout.check_names(experts)
    if not 0 < percent <= 100 or seed < 0:
        raise ReviewError("No sample can be drawn: give a percent up to 100, and a seed from 0.")
    folder = Path(output).resolve()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise OutputError(f"{output} is in use, and may hold filled sheets: name a new folder.")
    asked = load_indicators(Path(indicators) if indicators else None)
    (model,) = read_raters([Path(scores)], asked)
    places = read_triplets(Path(triplets))
    severity = sample.severities(_reviewable(model, places), model.photos(), places)
    if severity.eq(sample.NOT_GIVEN).all():
        log.warning("No photo has a severity, so the sample is not stratified.")
    chosen = sample.draw(severity, percent, seed)
    if len(chosen) > MAX_SAMPLE:
        raise ReviewError(
            f"{len(chosen):,} photos are over a sheet's limit of {MAX_SAMPLE:,}: lower --percent."
        )
    files = chosen[["item", "id"]].merge(places[["id", "photo", "street", "aerial"]], on="id")
    rows = [dict(zip(files.columns, row, strict=True)) for row in files.to_numpy()]
    items = list(each(lambda row: Item.of(row["item"], row), rows, "Pictures"))

    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        draft = Path(scratch, "review")
        write_table(chosen, draft / layout.SAMPLE)
        write_table(model.rows, draft / layout.MODEL)
        write_table(pd.DataFrame(map(asdict, asked)), draft / layout.INDICATORS)
        for name in experts:
            home = draft / layout.EXPERTS / name
            write_sheet(home / f"{name}.html", name, items, asked)
            write_table(layout.blank_sheet(name, list(chosen["item"]), asked), home / f"{name}.csv")
        folder.mkdir(exist_ok=True)
        for made in sorted(draft.iterdir()):  # the sample, which marks a whole review, comes last
            made.rename(folder / made.name)
    counts = {"photos": severity.value_counts(), "sampled": chosen["severity"].value_counts()}
    return pd.DataFrame(counts).fillna(0).astype(int).rename_axis("severity").reset_index()


def compare_review(folder: str | Path) -> Compared:
    """Read the sheets, and write the disagreements and each expert's scores under the true ids."""
    review, path = Review.open(Path(folder)), Path(folder, layout.DISAGREEMENTS)
    begun = [expert for expert in review.experts if len(expert.scored)]
    sampled = Scores("model", review.model.rows, review.model.grid.loc[list(review.ids)])
    agreement = among([sampled, *begun], review.indicators)
    listed = disagreements.list_disagreements(review, path).reset_index(drop=True)
    given = disagreements.answers(review)
    with together(path):
        write_table(listed, path)
        for expert in begun:
            table = _as_scores(given[expert.name])
            write_table(table, Path(folder, layout.SCORES, f"{expert.name}.csv"))
    unanswered = {str(name): int(count) for name, count in given.isna().sum().items()}
    return Compared(agreement, listed, unanswered, path)


def merge_review(
    folder: str | Path,
    output: str | Path,
    *,
    resolved: str | Path | None = None,
    allow_unresolved: bool = False,
) -> pd.DataFrame:
    """Write and give the reference: the model's scores, corrected where experts answered.

    `resolved` is the filled list of disagreements, if it was saved under another name.
    """
    folder, output = Path(folder), Path(output)
    check_format(output, (".csv", ".parquet"))
    review, listed = Review.open(folder), Path(resolved or folder / layout.DISAGREEMENTS)
    own = [folder / name for name in layout.OWN]
    if any(output.resolve().is_relative_to(path.resolve()) for path in [*own, listed]):
        raise OutputError(f"{output} belongs to the review itself: name another output.")
    if not resolved and not listed.exists():
        raise ReviewError(f"{listed} does not exist yet: run 'review compare' first.")
    settled = merge.settle(review, disagreements.read_resolved(listed, review))
    still_open = settled.index[settled["source"].eq(merge.UNRESOLVED)]
    if len(still_open) and not allow_unresolved:
        some = ", ".join(f"{id} ({question})" for id, question in still_open[:3])
        raise ReviewError(
            f"The experts still differ on {len(still_open):,} of their answers, such as {some}: "
            f"fill in the column resolved of {listed}, which 'review compare' brings up to date, "
            "or add --allow-unresolved to leave them empty."
        )
    if unseen := len(review.ids) * len(review.model.grid.columns) - len(settled):
        log.warning("No expert gave %d of the sample's answers: they stay the model's.", unseen)
    reference = merge.merged(review, settled)
    write_table(reference, output)
    return reference


def _as_scores(answers: "pd.Series[float]") -> pd.DataFrame:
    words = disagreements.in_words(answers).rename("score").reset_index()
    decided = words["indicator"].eq(DECISION)
    return words[~decided].join(words[decided].set_index("id")["score"].rename(DECISION), on="id")


def _reviewable(model: Scores, places: pd.DataFrame) -> pd.Index:
    ids = model.scored.intersection(pd.Index(places["id"]))
    if ids.empty:
        raise ReviewError(
            f"No scored photo is among the triplets (their ids begin {model.scored[0]!r} and "
            f"{places['id'].iloc[0]!r}): give the triplets that were scored."
        )
    left_out = {
        "failed or unscored": model.failed,
        "scored but not among the triplets": len(model.scored) - len(ids),
        "not in the scores": int((~places["id"].isin(model.grid.index)).sum()),
    }
    for reason, count in left_out.items():
        if count:
            log.warning("Left out of the draw: %d %s.", count, reason)
    return ids
