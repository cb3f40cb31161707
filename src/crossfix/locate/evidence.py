"""How well each row of a gallery fits one photo."""

from collections.abc import Mapping
from dataclasses import dataclass

from crossfix.arrays import Floats
from crossfix.gallery.matching import Matches


@dataclass(frozen=True)
class Scores:
    """From each branch alone. NaN where a row has no imagery of that kind."""

    street: Floats
    aerial: Floats
    matches: Mapping[int, Matches]


@dataclass(frozen=True)
class Evidence:
    logits: Floats  # log-odds up to a constant; minus infinity where the search did not go
    impostor: float  # what a wrong place would reach, even if the gallery holds none
    matches: Mapping[int, Matches]
