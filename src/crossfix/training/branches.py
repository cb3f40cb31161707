"""Train both branches of a model, and settle how they are used together."""

from dataclasses import replace
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from crossfix.arrays import Arrays
from crossfix.choices import Mode, Recipe, Runtime
from crossfix.encoders.describer import Describer
from crossfix.encoders.model import Model
from crossfix.encoders.runtime import has_gpu
from crossfix.errors import TableError
from crossfix.sources.labelled import Labelled
from crossfix.training.examples import (
    Example,
    Features,
    Kind,
    patch_drifts,
    patch_kinds,
    pixel_examples,
)
from crossfix.training.networks import FineTuning, Network, PatchHead, VectorHead
from crossfix.training.settings import Settings
from crossfix.training.trainer import Epoch, Trainer
from crossfix.work import log

_FEWEST_EXAMPLES = 4


def accelerator_for(runtime: Runtime) -> Accelerator:
    """Mixed precision on GPUs. Under `accelerate launch` it joins the other processes."""
    on_gpu = runtime in (Runtime.AUTO, Runtime.CUDA) and has_gpu()
    return Accelerator(
        cpu=not on_gpu,
        mixed_precision="fp16" if on_gpu else "no",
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
    """A branch without examples stays as it was. `work` keeps what is needed to resume."""
    accelerator, describer = accelerator_for(runtime), Describer(start, runtime)
    clusters: Arrays = {}
    if settings.recipe == Recipe.DEFAULT and training.aerial:
        clusters = patch_kinds(training, describer)
        describer = Describer(replace(start, aerial=replace(start.aerial, head=clusters)), runtime)
    features = Features(describer, work / "features")

    def examples(labelled: Labelled, kind: Kind) -> list[Example]:
        if settings.mode == Mode.FULL:
            return pixel_examples(labelled, kind, describer)
        found = features.street(labelled) if kind == "street" else features.aerial(labelled)
        if kind == "aerial" and labelled is training and settings.recipe == Recipe.DEFAULT:
            found += features.narrow_views(labelled)
        return found

    def untrained(kind: Kind, to_learn: list[Example]) -> Network:
        checkpoint = getattr(start, kind).checkpoint
        if settings.mode == Mode.FULL:
            return FineTuning(checkpoint, kind)
        if kind == "street" and settings.recipe == Recipe.DEFAULT:
            return PatchHead(checkpoint, to_learn, patch_drifts(training, describer))
        return VectorHead(checkpoint, to_learn)

    branches = {"street": start.street, "aerial": start.aerial}
    histories: dict[str, list[Epoch]] = {}
    kinds: dict[Kind, float] = {"street": settings.street_rate, "aerial": settings.aerial_rate}
    for kind, rate in kinds.items():
        with accelerator.main_process_first():
            to_learn, to_check = examples(training, kind), examples(validation, kind)
        if len(to_learn) < _FEWEST_EXAMPLES or not to_check:
            log.info("The %s branch has too few examples, and stays as it is.", kind)
            continue
        torch.manual_seed(settings.seed)
        network = untrained(kind, to_learn)
        trainer = Trainer(network, settings, rate, accelerator)
        histories[kind] = history = trainer.fit(to_learn, to_check, work / f"{kind}.safetensors")
        has_learned = max(history, key=lambda epoch: epoch.validation).epoch > 0
        if has_learned and accelerator.is_main_process:
            branch = network.branch(work / kind)
            branches[kind] = (
                replace(branch, head={**branch.head, **clusters}) if kind == "aerial" else branch
            )
        accelerator.free_memory()
    if not histories:
        raise TableError("There are too few pairs of photo and imagery to train on: give more.")
    trained = Model(start.recipe, branches["street"], branches["aerial"])
    return replace(trained, provenance=start.provenance), histories
