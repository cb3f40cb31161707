"""What a training run is asked to do."""

from dataclasses import dataclass, replace
from typing import Any

from crossfix.choices import Mode, RecipeName
from crossfix.errors import ModelError


@dataclass(frozen=True)
class Settings:
    mode: Mode
    recipe: RecipeName
    epochs: int
    batch: int  # over all processes together
    street_rate: float  # peak learning rates
    aerial_rate: float
    weight_decay: float
    hard_negatives: bool
    warm_up_epochs: int = 1
    label_smoothing: float = 0.1
    seed: int = 0

    @classmethod
    def choose(cls, mode: Mode, recipe: RecipeName | None, **changes: int | None) -> Settings:
        """Give the preset for this mode and recipe, with the changes that are not None."""
        preset = PRESETS.get(
            (mode, recipe or (RecipeName.PAPER if mode == Mode.FULL else RecipeName.DEFAULT))
        )
        if preset is None:
            raise ModelError("Full fine-tuning follows the paper's recipe: name no other with it.")
        given: dict[str, Any] = {name: new for name, new in changes.items() if new is not None}
        chosen = replace(preset, **given)
        if chosen.epochs < 1 or chosen.batch < 2 or chosen.seed < 0:
            raise ModelError("Training needs 1 epoch, batches of 2 and a seed of 0, or more.")
        return chosen


PRESETS = {
    (settings.mode, settings.recipe): settings
    for settings in [
        Settings(Mode.LAPTOP, RecipeName.DEFAULT, 15, 32, 2e-4, 1e-3, 0.1, hard_negatives=True),
        Settings(Mode.LAPTOP, RecipeName.PAPER, 15, 32, 1e-3, 1e-3, 0.1, hard_negatives=True),
        Settings(Mode.FULL, RecipeName.PAPER, 40, 32, 1e-5, 1e-4, 0.01, hard_negatives=False),
    ]
}
