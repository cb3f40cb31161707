"""The one training loop: any network, on one process or several, resumable at each epoch."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from crossfix.arrays import evenly_spaced
from crossfix.files import replacing
from crossfix.training.contrast import hard_order, info_nce, same_spot, similarities
from crossfix.training.examples import Example
from crossfix.training.networks import Network
from crossfix.training.settings import Settings
from crossfix.work import log, progress

_MOST_FOR_VALIDATION = 1000


@dataclass(frozen=True)
class Epoch:
    epoch: int  # 0 is the untrained start, which can win too
    loss: float | None
    validation: float  # the mean reciprocal rank of each photo's own reference


class Trainer:
    def __init__(
        self, network: Network, settings: Settings, rate: float, accelerator: Accelerator
    ) -> None:
        self.network, self.settings, self.rate = network, settings, rate
        self.accelerator = accelerator
        learned = [weight for weight in network.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(learned, rate, weight_decay=settings.weight_decay)
        self.shared, self.optimizer = accelerator.prepare(network, optimizer)
        self.history: list[Epoch] = []
        self.best: dict[str, Tensor] = {}
        self.embeddings = torch.empty(0)  # one vector for each example, to find look-alikes by

    def fit(
        self, examples: Sequence[Example], validation: Sequence[Example], state: Path
    ) -> list[Epoch]:
        """Train, and leave the network at the epoch that did best on `validation`."""
        if state.exists():
            self._load(state)
        for epoch in range(len(self.history), self.settings.epochs + 1):
            loss = self._train(examples, epoch) if epoch else None
            score = self._validate(validation)
            if all(score > earlier.validation for earlier in self.history):
                self.best = {
                    name: value.cpu().clone() for name, value in self.network.state_dict().items()
                }
            self.history.append(Epoch(epoch, loss, score))
            if self.accelerator.is_main_process:
                self._save(state)
                shown = "" if loss is None else f", loss {loss:.3f}"
                log.info("%s, epoch %d: validation %.3f%s", state.stem, epoch, score, shown)
        self.network.load_state_dict(self.best)
        return self.history

    def _train(self, examples: Sequence[Example], epoch: int) -> float:
        settings, accelerator = self.settings, self.accelerator
        rng = np.random.default_rng([settings.seed, epoch])
        torch.manual_seed(int(rng.integers(2**31)) + accelerator.process_index)
        xyz = np.array([example.xyz for example in examples])
        is_hard = settings.hard_negatives and len(self.embeddings)
        order = (
            hard_order(self.embeddings.numpy(), xyz, rng) if is_hard else rng.permutation(len(xyz))
        )
        size = max(1, min(settings.batch, len(order)) // accelerator.num_processes)
        size *= accelerator.num_processes
        batches = order[: len(order) // size * size].reshape(-1, size)

        self.network.train()
        losses = []
        for step, batch in enumerate(progress(batches, len(batches), f"Epoch {epoch}")):
            for group in self.optimizer.param_groups:
                group["lr"] = self.rate * schedule(
                    epoch - 1 + (step + 0.5) / len(batches), settings
                )
            mine = np.split(batch, accelerator.num_processes)[accelerator.process_index]
            *sides, logit_scale = self.shared([examples[at] for at in mine])
            photos, references = map(self._from_all_processes, sides)
            logits = logit_scale * similarities(photos, references)
            loss = info_nce(
                logits, same_spot(xyz[batch]).to(logits.device), settings.label_smoothing
            )
            self.optimizer.zero_grad()
            accelerator.backward(loss * accelerator.num_processes)  # gradients are averaged
            self.optimizer.step()
            losses.append(loss.item())
            if not len(self.embeddings):
                self.embeddings = torch.zeros(len(examples), references.shape[-1])
            self.embeddings[torch.as_tensor(batch)] = torch.nn.functional.normalize(
                references.detach().mean(1)
            ).cpu()
        return float(np.mean(losses))

    def _from_all_processes(self, vectors: Tensor) -> Tensor:
        """Gather all processes' vectors as negatives, keeping the gradient of our own."""
        parts = list(self.accelerator.gather(vectors.detach().contiguous()).split(len(vectors)))
        parts[self.accelerator.process_index] = vectors
        return torch.cat(parts)

    @torch.no_grad()
    def _validate(self, examples: Sequence[Example]) -> float:
        self.network.eval()
        chosen = [examples[at] for at in evenly_spaced(len(examples), _MOST_FOR_VALIDATION)]
        size = self.settings.batch
        parts = [self.network(chosen[at : at + size]) for at in range(0, len(chosen), size)]
        scores = torch.cat(
            [torch.cat([similarities(row[0], column[1]) for column in parts], 1) for row in parts]
        ).cpu()
        counted = ~same_spot(np.array([example.xyz for example in chosen]))
        ranks = ((scores >= scores.diag()[:, None]) & counted).sum(dim=1)
        return float((1 / ranks).mean().nan_to_num(posinf=0))  # a network gone to NaN ranks nothing

    def _save(self, path: Path) -> None:
        groups = {"network": self.network.state_dict(), "best": self.best}
        groups |= {str(at): state for at, state in self.optimizer.state_dict()["state"].items()}
        tensors = {
            f"{group}/{name}": value.contiguous()
            for group, values in groups.items()
            for name, value in values.items()
        }
        history = json.dumps([asdict(epoch) for epoch in self.history])
        with replacing(path) as scratch:
            try:
                save_file(
                    tensors | {"all/sketches": self.embeddings}, scratch, {"history": history}
                )
            except SafetensorError as error:  # how it reports a full disk
                raise OSError(error) from error

    def _load(self, path: Path) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in load_file(path).items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = value.clone()
        self.network.load_state_dict(groups.pop("network"))
        self.best, self.embeddings = groups.pop("best"), groups.pop("all")["sketches"]
        moments = {int(at): state for at, state in groups.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        with safe_open(path, "pt") as file:
            self.history = [Epoch(**epoch) for epoch in json.loads(file.metadata()["history"])]


def schedule(epochs_done: float, settings: Settings) -> float:
    """Give the share of the peak rate: a linear warm-up, and then a cosine decay."""
    if epochs_done < settings.warm_up_epochs:
        return epochs_done / settings.warm_up_epochs
    through = (epochs_done - settings.warm_up_epochs) / (settings.epochs - settings.warm_up_epochs)
    return (1 + math.cos(math.pi * through)) / 2
