"""Options with a fixed set of values. The command line needs them before any heavy import."""

from enum import StrEnum

DEFAULT_MODEL = "facebook/dinov2-small"
THOROUGH_MODEL = "facebook/dinov2-large"
TRIAGE_MODEL = "google/siglip2-base-patch16-224"


class RecipeName(StrEnum):
    """How pictures are described and compared."""

    DEFAULT = "default"  # views of panoramas, matched patch by patch
    PAPER = "paper"  # one mean-pooled vector for each whole image


class Runtime(StrEnum):
    """Where and how precisely a model runs."""

    AUTO = "auto"  # cuda where there is a GPU, int8 elsewhere
    INT8 = "int8"
    FLOAT32 = "float32"
    CUDA = "cuda"


class SplitBy(StrEnum):
    """What keeps the training, validation and test sets apart."""

    DISTANCE = "distance"  # regions that lie apart
    EVENT = "event"  # whole disasters
    YEAR = "year"  # the latest years are the test


class Mode(StrEnum):
    """How much of a model is trained."""

    LAPTOP = "laptop"  # small heads on frozen, cached features
    FULL = "full"  # the paper's fine-tuning of both backbones
