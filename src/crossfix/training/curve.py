"""The loss curve of a training run, as numbers and as a picture."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crossfix.files import replacing
from crossfix.tables import write_table
from crossfix.training.trainer import Epoch


def write_curves(histories: Mapping[str, list[Epoch]], folder: Path) -> None:
    table = pd.DataFrame(
        {"branch": branch} | asdict(epoch)
        for branch, epochs in histories.items()
        for epoch in epochs
    )
    write_table(table, folder / "loss.csv")
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    loss, validation = figure.subplots(1, 2)
    for branch, rows in table.groupby("branch", sort=False):
        loss.plot(rows["epoch"], rows["loss"], marker=".", label=branch)
        kept = [int(rows["validation"].argmax())]
        validation.plot(rows["epoch"], rows["validation"], marker="o", markevery=kept)
    loss.set(title="Training loss")
    validation.set(title="Validation mean reciprocal rank (dot: kept)", ylim=(0, 1.05))
    for axes in loss, validation:
        axes.set_xlabel("Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    loss.legend(frameon=False)
    with replacing(folder / "loss.png") as scratch:
        figure.savefig(scratch, dpi=120)
