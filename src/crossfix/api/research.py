"""Train a model on triplets, and score one on their test split."""

from pathlib import Path

from crossfix.choices import Mode, RecipeName, Runtime, SplitBy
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
    recipe: RecipeName | str | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    hard_negatives: bool | None = None,
    seed: int = 0,
    split_by: SplitBy | str = SplitBy.DISTANCE,
    runtime: Runtime | str = Runtime.AUTO,
) -> Path:
    """Train the street and aerial branches on triplets. Calling it again resumes.

    Args:
        triplets: A table with photo, street, aerial, lat and lon, or the paper's three folders.
        output: A new folder for the model.
        model: The backbone to start from, by hub name or folder.
        mode: "laptop" trains small heads, and "full" fine-tunes the backbones.
        recipe: "default" or "paper". Full mode follows the paper's.
        epochs: The default is 15, or 40 in full mode.
        batch: The examples in one step, over all processes. The default is 32.
        hard_negatives: Whether look-alikes are batched together, as they are in laptop mode.
        seed: The same seed gives the same model.
        split_by: What keeps the sets apart, where the triplets name no split.
        runtime: Where the backbone runs.

    Returns:
        The model's folder, which every `model` parameter accepts.

    Raises:
        TableError: The triplets cannot be read, or are too few.
        OutputError: `output` holds other files.
    """
    from crossfix.training.train import train_model

    settings = Settings.choose(
        Mode(mode),
        RecipeName(recipe) if recipe else None,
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
    recipe: RecipeName | str | None = None,
    split_by: SplitBy | str | None = None,
    runtime: Runtime | str = Runtime.AUTO,
) -> Evaluation:
    """Search for each test photo among the places of the test split, as in the paper's Table 4.

    Args:
        triplets: A table with photo, street, aerial, lat and lon, or the paper's three folders.
        model: A backbone by hub name or folder, or the folder of a trained model.
        recipe: "default" or "paper", for a model that is not trained.
        split_by: What keeps the sets apart. The default is what the model was trained with.
        runtime: Where the model runs.

    Returns:
        The outcome for each photo, from which recalls and intervals are computed.

    Raises:
        TableError: The triplets cannot be read, or have no test rows.
    """
    chosen = Model.find(model, RecipeName(recipe) if recipe else None)
    by = SplitBy(split_by) if split_by else None
    return on_triplets(Path(triplets), chosen, by, Runtime(runtime))
