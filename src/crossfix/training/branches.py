"""Train both branches of a model, by the method that its mode and recipe choose."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from crossfix.arrays import Arrays
from crossfix.choices import Mode, RecipeName, Runtime
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.describer import PatchDescriber, PooledDescriber
from crossfix.encoders.model import Model
from crossfix.encoders.runtime import has_bfloat16, has_gpu
from crossfix.errors import TableError
from crossfix.gallery.store import ImageryType
from crossfix.sources.labelled import Labelled
from crossfix.training.examples import (
    Example,
    FeatureCache,
    patch_clusters,
    patch_drifts,
    patch_views,
    pixel_examples,
    whole_image,
)
from crossfix.training.networks import FineTuning, Network, PatchHead, VectorHead
from crossfix.training.settings import Settings
from crossfix.training.trainer import Epoch, Trainer
from crossfix.work import log

_FEWEST_EXAMPLES = 4


class Method(ABC):
    """Says which examples each branch learns from, and which network learns them."""

    def __init__(self, start: Model, training: Labelled, work: Path, runtime: Runtime) -> None:
        self.training, self.describer = training, PooledDescriber(start, runtime)
        self.features = FeatureCache(self.describer, work / "features", whole_image)
        self.fixed_aerial_head: Arrays = {}  # what the aerial head holds besides trained weights

    def examples(self, labelled: Labelled, kind: ImageryType) -> list[Example]:
        pair = self.features.street if kind == "street" else self.features.aerial
        return pair(labelled)

    @abstractmethod
    def network(
        self, checkpoint: Checkpoint, kind: ImageryType, examples: list[Example]
    ) -> Network:
        """Make the untrained network of one branch."""


class PooledHeads(Method):
    """Trains small heads on the paper's mean-pooled vectors."""

    def network(
        self, checkpoint: Checkpoint, kind: ImageryType, examples: list[Example]
    ) -> Network:
        return VectorHead(checkpoint, examples)


class WholeBackbones(Method):
    """Fine-tunes both backbones on pixels, as the paper does."""

    def examples(self, labelled: Labelled, kind: ImageryType) -> list[Example]:
        return pixel_examples(labelled, kind, self.describer)

    def network(
        self, checkpoint: Checkpoint, kind: ImageryType, examples: list[Example]
    ) -> Network:
        return FineTuning(checkpoint, kind)


class PatchHeads(Method):
    """Trains the patch compressor for streets, and a head on cross-view descriptors for tiles."""

    def __init__(self, start: Model, training: Labelled, work: Path, runtime: Runtime) -> None:
        super().__init__(start, training, work, runtime)
        if training.aerial:
            self.fixed_aerial_head = patch_clusters(training, PatchDescriber(start, runtime))
            start = replace(start, aerial=replace(start.aerial, head=self.fixed_aerial_head))
        self.features = FeatureCache(PatchDescriber(start, runtime), work / "features", patch_views)

    def examples(self, labelled: Labelled, kind: ImageryType) -> list[Example]:
        found = super().examples(labelled, kind)
        if kind == "aerial" and labelled is self.training:
            found += self.features.narrow_views(labelled)
        return found

    def network(
        self, checkpoint: Checkpoint, kind: ImageryType, examples: list[Example]
    ) -> Network:
        if kind == "aerial":
            return VectorHead(checkpoint, examples)
        return PatchHead(checkpoint, examples, patch_drifts(self.training, self.features.describer))


_METHODS: dict[tuple[Mode, RecipeName], type[Method]] = {
    (Mode.LAPTOP, RecipeName.DEFAULT): PatchHeads,
    (Mode.LAPTOP, RecipeName.PAPER): PooledHeads,
    (Mode.FULL, RecipeName.PAPER): WholeBackbones,
}


def accelerator_for(runtime: Runtime) -> Accelerator:
    """Set up mixed precision on a GPU, and join the other processes of `accelerate launch`."""
    on_gpu = runtime in (Runtime.AUTO, Runtime.CUDA) and has_gpu()
    return Accelerator(
        cpu=not on_gpu,
        mixed_precision="bf16" if on_gpu and has_bfloat16() else "no",
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )


def train_branches(
    start: Model,
    training: Labelled,
    validation: Labelled,
    settings: Settings,
    work: Path,
    runtime: Runtime,
) -> tuple[Model, dict[str, list[Epoch]]]:
    """Train each branch that has examples. The folder `work` keeps what is needed to resume."""
    accelerator = accelerator_for(runtime)
    method = _METHODS[settings.mode, settings.recipe](start, training, work, runtime)
    branches = {"street": start.street, "aerial": start.aerial}
    histories: dict[str, list[Epoch]] = {}
    rates: dict[ImageryType, float] = {
        "street": settings.street_rate,
        "aerial": settings.aerial_rate,
    }
    for kind, rate in rates.items():
        with accelerator.main_process_first():
            to_learn, to_check = method.examples(training, kind), method.examples(validation, kind)
        if len(to_learn) < _FEWEST_EXAMPLES or not to_check:
            log.info("The %s branch has too few examples, and stays as it is.", kind)
            continue
        torch.manual_seed(settings.seed)
        network = method.network(branches[kind].checkpoint, kind, to_learn)
        trainer = Trainer(network, settings, rate, accelerator)
        histories[kind] = history = trainer.fit(to_learn, to_check, work / f"{kind}.safetensors")
        has_learned = max(history, key=lambda epoch: epoch.validation).epoch > 0
        if has_learned and accelerator.is_main_process:
            branch = network.branch(work / kind)
            if kind == "aerial":
                branch = replace(branch, head={**branch.head, **method.fixed_aerial_head})
            branches[kind] = branch
        accelerator.free_memory()
    if not histories:
        raise TableError("There are too few pairs of photo and imagery to train on: give more.")
    trained = Model(start.recipe, branches["street"], branches["aerial"])
    return replace(trained, provenance=start.provenance), histories
