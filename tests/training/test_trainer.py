import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from crossfix.choices import Mode, Runtime
from crossfix.geo import offset, to_xyz
from crossfix.training import networks
from crossfix.training.branches import accelerator_for
from crossfix.training.examples import Example
from crossfix.training.settings import Settings
from crossfix.training.trainer import Trainer


def fit(state):
    """Learn a hidden rotation between the two sides."""
    rng = np.random.default_rng(0)
    photos, rotation = rng.standard_normal((260, 1, 16), "f"), rng.standard_normal((16, 16), "f")
    examples = [
        Example(to_xyz(*offset(0, 0, 100 * at, 0)), photo.copy, (photo @ rotation).copy)
        for at, photo in enumerate(photos)
    ]
    torch.manual_seed(0)
    network = networks.VectorHead(None, examples[:200])
    settings = Settings.choose(Mode.LAPTOP, None, epochs=5)
    trainer = Trainer(network, settings, 5e-3, accelerator_for(Runtime.INT8))
    return trainer.fit(examples[:200], examples[200:], state), network


def test_it_learns_and_keeps_the_best_epoch(tmp_path):
    history, _ = fit(tmp_path / "state.safetensors")
    assert history[0].validation < 0.3
    assert max(epoch.validation for epoch in history) > 0.9
    assert history[-1].loss < history[1].loss


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    whole, expected = fit(tmp_path / "whole.safetensors")
    train, trained = Trainer._train, []

    def interrupted_once(self, examples, epoch):
        trained.append(epoch)
        if trained == [1, 2, 3]:
            raise KeyboardInterrupt
        return train(self, examples, epoch)

    monkeypatch.setattr(Trainer, "_train", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "broken.safetensors")
    resumed, network = fit(tmp_path / "broken.safetensors")
    assert trained == [1, 2, 3, 3, 4, 5]
    assert resumed == whole
    torch.testing.assert_close(network.state_dict(), expected.state_dict(), rtol=0, atol=0)


def test_two_processes_learn_what_one_does(tmp_path, monkeypatch, two_processes):
    monkeypatch.setattr(networks, "_DROPOUT", 0)
    fit(tmp_path / "one.safetensors")
    subprocess.run(
        [*two_processes, __file__, tmp_path / "two.safetensors"], check=True, timeout=200
    )
    one, two = (load_file(tmp_path / f"{name}.safetensors") for name in ("one", "two"))
    for name in one:
        if name.startswith("network/"):
            torch.testing.assert_close(one[name], two[name], rtol=0, atol=2e-3)


if __name__ == "__main__":
    networks._DROPOUT = 0
    assert accelerator_for(Runtime.INT8).num_processes == 2
    fit(Path(sys.argv[1]))
