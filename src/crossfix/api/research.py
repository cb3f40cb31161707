"""Train a model on triplets, and score one on their test split."""

from pathlib import Path

from crossfix.choices import Mode, Recipe, Runtime, SplitBy
from crossfix.encoders.model import Model
from crossfix.evaluation.evaluate import on_triplets
from crossfix.evaluation.scoring import Evaluation
from crossfix.training.settings import Settings


def train(
    triplets: str | Path,
    output: str | Path,
    *,
    model: str | Path | None = None,
    mode: Mode | str = Mode.LAPTOP,
    recipe: Recipe | str | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    hard_negatives: bool | None = None,
    seed: int = 0,
    split_by: SplitBy | str = SplitBy.DISTANCE,
    runtime: Runtime | str = Runtime.AUTO,
) -> Path:
    """Train both branches from the backbone `model`. Gives the folder that `model=` accepts."""
    from crossfix.training.train import train_model

    settings = Settings.choose(
        Mode(mode),
        Recipe(recipe) if recipe else None,
        epochs=epochs,
        batch=batch,
        hard_negatives=hard_negatives,
        seed=seed,
    )
    start = Model.find(model, settings.recipe)
    train_model(Path(triplets), Path(output), start, settings, SplitBy(split_by), Runtime(runtime))
    return Path(output)


def evaluate_triplets(
    triplets: str | Path,
    *,
    model: str | Path | None = None,
    recipe: Recipe | str | None = None,
    split_by: SplitBy | str | None = None,
    runtime: Runtime | str = Runtime.AUTO,
) -> Evaluation:
    """The paper's Table 4: each test photo against the places of the test split."""
    chosen = Model.find(model, Recipe(recipe) if recipe else None)
    by = SplitBy(split_by) if split_by else None
    return on_triplets(Path(triplets), chosen, by, Runtime(runtime))
