"""Laptop mode against full fine-tuning, for 1,000 triplets and 40 epochs of each.

python benchmarks/training_speed.py TRIPLETS      # of the synthetic town

A full run would take days on a CPU, so both are timed on a few triplets, and scaled up.
"""

import sys
import tempfile
import time
from pathlib import Path

from crossfix.choices import Mode, Runtime
from crossfix.encoders.model import Model
from crossfix.sources.labelled import Labelled
from crossfix.sources.triplets import read_triplets
from crossfix.training.branches import train_branches
from crossfix.training.settings import Settings

triplets = read_triplets(Path(sys.argv[1]))
validation = Labelled.from_triplets(triplets.tail(1))


def seconds(mode, count, epochs):
    """For each triplet: everything from reading the pictures to the end of the last epoch."""
    settings = Settings.choose(mode, None, epochs=epochs)
    start, training = (
        Model.find(None, settings.recipe),
        Labelled.from_triplets(triplets.head(count)),
    )
    with tempfile.TemporaryDirectory() as work:
        started = time.perf_counter()
        train_branches(start, training, validation, settings, Path(work), Runtime.AUTO)
        return (time.perf_counter() - started) / count


laptop, full = 1000 * seconds(Mode.LAPTOP, 32, 40), 1000 * 40 * seconds(Mode.FULL, 6, 1)
print(f"laptop {laptop / 60:.0f} min, full {full / 3600:.0f} h: {full / laptop:.0f}×")
