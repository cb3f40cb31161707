"""Have experts check a judge's scores: draw a sample, compare their sheets, and merge them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from crossfix.errors import OutputError, ReviewError
from crossfix.evaluation import adjudication, review
from crossfix.evaluation.agreement import Agreement, compare_raters
from crossfix.evaluation.review import Review
from crossfix.evaluation.scores import Scores, read_raters
from crossfix.files import check_format, refuse_overwriting, together
from crossfix.reasoning.indicators import Indicator, load_indicators
from crossfix.report.review_sheet import SheetItem, write_sheet
from crossfix.sources.triplets import read_triplets
from crossfix.tables import write_table
from crossfix.work import log, parallel_map

MAX_SAMPLE = 2_000  # photos, because all their pictures go into one page


@dataclass(frozen=True)
class ReviewComparison:
    """How the experts' answers compare with the model's and with each other.

    Attributes:
        agreement: Kappa and exact agreement, with the model as the reference.
        disagreements: The questions on which the experts differ or overrule the model.
        unanswered: How many scores and decisions each expert has still to give.
        path: The file that holds the disagreements, where the resolutions are to be filled in.
    """

    agreement: Agreement
    disagreements: pd.DataFrame
    unanswered: Mapping[str, int]
    path: Path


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
    """Draw a sample stratified by damage severity, and make a blind sheet for each expert.

    Args:
        triplets: The triplets that were scored.
        scores: The judge's scores, as `explain` gives them.
        output: A new or empty folder for the review.
        experts: The experts' names.
        percent: The share of the scored photos to draw. The number is rounded up.
        seed: The seed of the draw.
        indicators: A table of the indicators, if they are not the built-in 30.

    Returns:
        A row for each `severity`, with its number of `photos` and how many were `sampled`.

    Raises:
        OutputError: The folder is not empty, or cannot be written.
        ReviewError: A name or number is unusable, no scored photo is among the triplets, or the
            sample would have over 2,000 photos.
        TableError: A table cannot be read.
    """
    review.check_expert_names(experts)
    if not 0 < percent <= 100 or seed < 0:
        raise ReviewError("No sample can be drawn: give a percent up to 100, and a seed from 0.")
    folder = Path(output).resolve()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise OutputError(f"{output} is in use, and may hold filled sheets: name a new folder.")
    indicator_list = load_indicators(indicators)
    (model,) = read_raters([Path(scores)], indicator_list)
    places = read_triplets(Path(triplets))

    severities = review.photo_severities(_reviewable_ids(model, places), model.photos(), places)
    if severities.eq(review.NO_SEVERITY).all():
        log.warning("No photo has a severity, so the sample is not stratified.")
    sample = review.draw_sample(severities, percent, seed)
    if len(sample) > MAX_SAMPLE:
        raise ReviewError(
            f"{len(sample):,} photos are over a sheet's limit of {MAX_SAMPLE:,}: lower --percent."
        )
    _write_review(folder, sample, places, model, indicator_list, experts)
    counts = {"photos": severities.value_counts(), "sampled": sample["severity"].value_counts()}
    return pd.DataFrame(counts).fillna(0).astype(int).rename_axis("severity").reset_index()


def compare_review(folder: str | Path) -> ReviewComparison:
    """Read the experts' sheets, measure agreement, and list the disagreements to resolve.

    It writes disagreements.csv, keeping what people have typed there, and puts each expert's
    scores under the true ids in scores/.

    Args:
        folder: The folder that `sample_for_review` made.

    Returns:
        The agreement, the disagreements, and how much each expert has left to answer.

    Raises:
        ReviewError: The folder is not a review, no sheet is filled in, or two sheets of one expert
            contradict each other.
        TableError: A sheet holds an impossible answer, or belongs to another expert or review.
    """
    folder = Path(folder)
    opened, path = Review.open(folder), folder / review.DISAGREEMENTS_FILE
    experts = [expert for expert in opened.experts if len(expert.scored)]
    model = Scores("model", opened.model.rows, opened.model.grid.loc[list(opened.ids)])
    agreement = compare_raters([model, *experts], opened.indicators)
    disagreements = adjudication.list_disagreements(opened, path).reset_index(drop=True)
    with together(path):
        write_table(disagreements, path)
        for expert in experts:
            scores_path = folder / review.SCORES_FOLDER / f"{expert.name}.csv"
            write_table(adjudication.scores_table(expert), scores_path)
    unanswered = {expert.name: int(expert.answers().isna().sum()) for expert in opened.experts}
    return ReviewComparison(agreement, disagreements, unanswered, path)


def merge_review(
    folder: str | Path,
    output: str | Path,
    *,
    resolved: str | Path | None = None,
    allow_unresolved: bool = False,
) -> pd.DataFrame:
    """Write the reference scores: the model's, corrected wherever experts answered.

    Args:
        folder: The folder that `sample_for_review` made.
        output: A .csv or .parquet file.
        resolved: The filled list of disagreements, if it was saved under another name.
        allow_unresolved: Leave an answer empty where the experts still differ, instead of raising.

    Returns:
        The table that was written. `source` and `decision_source` say whose each answer is.

    Raises:
        OutputError: The output is one of the review's own files, or cannot be written.
        ReviewError: `compare_review` has not been run, or a disagreement is unresolved.
        TableError: A sheet or the list holds an impossible answer.
    """
    folder, output = Path(folder), Path(output)
    check_format(output, (".csv", ".parquet"))
    opened = Review.open(folder)
    list_path = Path(resolved or folder / review.DISAGREEMENTS_FILE)
    _check_outside_review(output, [list_path, *(folder / name for name in review.CONTENTS)])
    if not resolved and not list_path.exists():
        raise ReviewError(f"{list_path} does not exist yet: run 'review compare' first.")

    answers = adjudication.final_answers(opened, adjudication.read_resolutions(list_path, opened))
    unresolved = answers.index[answers["source"].eq(adjudication.UNRESOLVED)]
    if len(unresolved) and not allow_unresolved:
        examples = ", ".join(f"{photo} ({question})" for photo, question in unresolved[:3])
        raise ReviewError(
            f"The experts still differ on {len(unresolved):,} of their answers, such as "
            f"{examples}: fill in the column resolved of {list_path}, which 'review compare' "
            "brings up to date, or add --allow-unresolved to leave them empty."
        )
    if unanswered := len(opened.ids) * len(opened.model.grid.columns) - len(answers):
        log.warning("No expert gave %d of the sample's answers: they stay the model's.", unanswered)
    reference = adjudication.corrected_scores(opened.model, answers)
    write_table(reference, output)
    return reference


def _reviewable_ids(model: Scores, places: pd.DataFrame) -> pd.Index:
    """Return the ids that have both scores and a triplet, and log how many lack either."""
    ids = model.scored.intersection(pd.Index(places["id"]))
    if ids.empty:
        raise ReviewError(
            f"No scored photo is among the triplets (their ids begin {model.scored[0]!r} and "
            f"{places['id'].iloc[0]!r}): give the triplets that were scored."
        )
    left_out = {
        "failed or unscored": len(model.unscored),
        "scored but not among the triplets": len(model.scored) - len(ids),
        "not in the scores": int((~places["id"].isin(model.grid.index)).sum()),
    }
    for reason, count in left_out.items():
        if count:
            log.warning("Left out of the draw: %d %s.", count, reason)
    return ids


def _write_review(
    folder: Path,
    sample: pd.DataFrame,
    places: pd.DataFrame,
    model: Scores,
    indicators: Sequence[Indicator],
    experts: Sequence[str],
) -> None:
    """Write the review beside `folder`, and move it in once it is whole."""
    files = sample[["item", "id"]].merge(places[["id", "photo", "street", "aerial"]], on="id")
    rows = [dict(zip(files.columns, row, strict=True)) for row in files.to_numpy()]
    items = list(parallel_map(lambda row: SheetItem.read(row["item"], row), rows, "Pictures"))

    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        draft = Path(scratch, "review")
        write_table(sample, draft / review.SAMPLE_FILE)
        write_table(model.rows, draft / review.MODEL_FILE)
        write_table(pd.DataFrame(map(asdict, indicators)), draft / review.INDICATORS_FILE)
        for expert in experts:
            expert_folder = draft / review.EXPERTS_FOLDER / expert
            write_sheet(expert_folder / f"{expert}.html", expert, items, indicators)
            sheet = review.blank_sheet(expert, list(sample["item"]), indicators)
            write_table(sheet, expert_folder / f"{expert}.csv")
        folder.mkdir(exist_ok=True)
        # The sample file marks a whole review, and sorting by name moves it last.
        for path in sorted(draft.iterdir()):
            path.rename(folder / path.name)


def _check_outside_review(output: Path, own_paths: Sequence[Path]) -> None:
    """Refuse an output in one of these files or folders, or one that a link there leads to."""
    if any(output.resolve().is_relative_to(path.resolve()) for path in own_paths):
        raise OutputError(f"{output} belongs to the review itself: name another output.")
    sheets = [sheet for path in own_paths for sheet in path.glob("*/*")]
    refuse_overwriting(output, [*own_paths, *sheets])
