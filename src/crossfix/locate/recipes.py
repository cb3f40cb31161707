"""A recipe chooses the stages with which a gallery is built and searched."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from crossfix.choices import RecipeName, Runtime
from crossfix.encoders.describer import Describer, PatchDescriber, PooledDescriber
from crossfix.encoders.model import Branch, Model
from crossfix.gallery.index import GalleryIndex
from crossfix.gallery.indexing import ExactVectorIndexer, Indexer, PatchIndexer, VectorIndexer
from crossfix.gallery.store import ImageryType, Store
from crossfix.locate.confidence import Calibration
from crossfix.locate.evidence import EvidenceSource
from crossfix.locate.fusion import Fusion, LogOddsFusion, ZScoreFusion
from crossfix.locate.places import BLEND_RADIUS
from crossfix.locate.search import PatchSearch, VectorSearch


@dataclass(frozen=True)
class Recipe:
    """The stages for each type of imagery, and the settings that an untrained model uses."""

    describer: type[Describer]
    indexers: Mapping[ImageryType, type[Indexer]]
    sources: Mapping[ImageryType, Callable[[GalleryIndex, ImageryType, Branch], EvidenceSource]]
    fusion: Fusion
    blend_radius: float  # metres within which views pool their probability
    calibrations: Mapping[str, Calibration]  # from benchmarks/calibrate.py


RECIPES = {
    RecipeName.DEFAULT: Recipe(
        describer=PatchDescriber,
        indexers={"street": PatchIndexer, "aerial": VectorIndexer},
        sources={"street": PatchSearch, "aerial": VectorSearch},
        fusion=LogOddsFusion(aerial_weight=0),
        blend_radius=BLEND_RADIUS,
        calibrations={
            "photo": Calibration(
                {"margin": 1.66, "shift": 1.11, "inlier_ratio": 1.63, "bias": -3.167}
            ),
            "panorama": Calibration(
                {"log_odds": 1.07, "inlier_ratio": 1.305, "match_count": 0.316, "bias": -1.995}
            ),
            "post": Calibration(
                {
                    "log_odds": 0.854,
                    "log_pictures": -2.809,
                    "inlier_ratio": 0.459,
                    "panorama": 1.519,
                    "bias": -1.073,
                }
            ),
            "thorough": Calibration(
                {
                    "log_odds": 0.9696,
                    "panorama_log_odds": -0.1407,
                    "inlier_ratio": 1.1869,
                    "panorama": 1.1554,
                    "bias": -1.8711,
                }
            ),
        },
    ),
    RecipeName.PAPER: Recipe(
        describer=PooledDescriber,
        indexers={"street": ExactVectorIndexer, "aerial": ExactVectorIndexer},
        sources={"street": VectorSearch, "aerial": VectorSearch},
        fusion=ZScoreFusion(aerial_weight=0.4),
        blend_radius=0,
        calibrations={
            "photo": Calibration({"margin": 0.4324, "second_view_margin": 0.9686, "bias": -0.441})
        },
    ),
}


def describer_for(model: Model, runtime: Runtime) -> Describer:
    return RECIPES[model.recipe].describer(model, runtime)


def indexers_for(store: Store, model: Model, runtime: Runtime) -> dict[ImageryType, Indexer]:
    describer, indexers = describer_for(model, runtime), RECIPES[model.recipe].indexers
    return {kind: indexer(store, describer, kind) for kind, indexer in indexers.items()}
