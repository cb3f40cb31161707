"""From a table of triplets to a model's folder."""

import hashlib
import json
import shutil
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from crossfix.choices import Runtime, SplitBy
from crossfix.encoders.model import SETTINGS, UNFINISHED, Model
from crossfix.errors import OutputError, TableError
from crossfix.evaluation.splits import split
from crossfix.evaluation.systems import searching
from crossfix.sources.labelled import Labelled, digest
from crossfix.sources.triplets import read_triplets
from crossfix.tables import write_table
from crossfix.training.branches import accelerator_for, train_branches
from crossfix.training.curve import write_curves
from crossfix.training.settings import Settings
from crossfix.training.validate import calibrate
from crossfix.work import log


def train_model(
    path: Path, folder: Path, start: Model, settings: Settings, by: SplitBy, runtime: Runtime
) -> None:
    """Train a model into `folder`, without reading the test split. Running it again resumes."""
    triplets = split(read_triplets(path), by)
    counts = triplets["split"].value_counts().to_dict()
    log.info("Triplets: %s.", ", ".join(f"{count} {name}" for name, count in counts.items()))
    if not {"train", "validation"} <= counts.keys():
        raise TableError(f"{path} leaves no rows to train and validate on: give more.")
    training, validation = (
        Labelled.from_triplets(triplets[triplets["split"] == name])
        for name in ("train", "validation")
    )
    run = _identity(start, settings, training, validation)
    if (folder / SETTINGS).exists() and Model.find(folder).provenance.get("run") == run:
        log.info("%s is already trained on these triplets with these settings.", folder)
        shutil.rmtree(folder / UNFINISHED, ignore_errors=True)  # left if it was killed just then
        return
    is_ours = (folder / UNFINISHED).exists() and not (folder / SETTINGS).exists()
    if not is_ours and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise OutputError(f"{folder} holds other files or another model: name a new folder.")

    work = folder / UNFINISHED / run
    work.mkdir(parents=True, exist_ok=True)
    model, histories = train_branches(start, training, validation, settings, work, runtime)
    if not accelerator_for(runtime).is_main_process:
        return
    log.info("Choosing the fusion weight and the confidence curve on the validation photos.")
    with searching(model, validation, runtime) as searched:
        model = calibrate(model, searched, validation.radius)
    provenance = {
        "training": f"{settings.mode} mode on {counts['train']} triplets",
        "backbone": start.provenance.get("backbone", start.street.checkpoint.name),
        "crossfix": version("crossfix"),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": asdict(settings),
        "split_by": by,
        "triplets": counts,
        "run": run,
        "photos_seen": sorted(map(digest, [*training.photos, *validation.photos])),
    }
    write_table(pd.DataFrame(triplets[["id", "split"]]), folder / "splits.csv")
    write_curves(histories, folder)
    replace(model, provenance=provenance).write(folder)
    shutil.rmtree(folder / UNFINISHED)


def _identity(start: Model, settings: Settings, *sets: Labelled) -> str:
    """Hash every weight, setting, picture and position, so that no other run is ever resumed."""
    pictures = [
        [(digest(picture), str(picture.position), picture.heading) for picture in pictures]
        for labelled in sets
        for pictures in (labelled.photos, labelled.street, labelled.aerial)
    ]
    described = json.dumps([start.fingerprint, asdict(settings), pictures])
    return hashlib.sha256(described.encode()).hexdigest()[:16]
