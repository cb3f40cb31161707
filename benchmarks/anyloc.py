"""A baseline: AnyLoc (Keetha et al., 2023), a strong published method that needs no training.

python benchmarks/anyloc.py london|hurricane

It aggregates the value features of a late block of DINOv2 with VLAD, whose 32 centres are fitted on
the gallery, and ranks by the cosine. The paper uses the giant backbone and its 32nd of 40 blocks.
This takes the large one, at the same share of its depth, and crossfix's views of panoramas.
"""

import sys
import time

import datasets
import numpy as np
import torch
from transformers import AutoModel

from crossfix.arrays import evenly_spaced, kmeans, normalize
from crossfix.choices import THOROUGH_MODEL
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.vlad import aggregate
from crossfix.evaluation.intervals import Rate
from crossfix.gallery.imagery import YAWS, view_of
from crossfix.geo import metres, to_xyz
from crossfix.images.read import read_image

SIZE, BLOCK, CENTRES = (448, 336), 19, 32


class Features:
    def __init__(self):
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.checkpoint = Checkpoint.find(THOROUGH_MODEL)
        self.model = AutoModel.from_pretrained(self.checkpoint.folder(), dtype=torch.float32)
        self.model.encoder.layer = self.model.encoder.layer[: BLOCK + 1]
        self.model.eval().to(self.device)
        *_, last = (m for n, m in self.model.named_modules() if n.endswith(("value", "v_proj")))
        last.register_forward_hook(lambda _, __, output: setattr(self, "values", output))

    @torch.inference_mode()
    def __call__(self, image):
        pixels = (np.asarray(image.resize(SIZE)) / 255 - self.checkpoint.mean) / self.checkpoint.std
        self.model(torch.tensor(pixels, device=self.device).float().permute(2, 0, 1)[None])
        return normalize(self.values[0, 1:].cpu().numpy())


def recall(name):
    features, images, photos = (
        Features(),
        datasets.read(name, "gallery"),
        datasets.read(name, "photos"),
    )
    yaws = YAWS if name == "hurricane" else [None]
    views = [view_of(read_image(path), yaw) for path in images.path for yaw in yaws]
    sample = [features(views[at])[::4] for at in evenly_spaced(len(views), 200)]
    centres = kmeans(np.concatenate(sample), CENTRES)
    vectors = np.stack([aggregate(features(view), centres) for view in views])
    started = time.perf_counter()
    queries = (aggregate(features(read_image(path)), centres) for path in photos.path)
    firsts = np.array([(vectors @ query).argmax() // len(yaws) for query in queries])
    rate = len(photos) / (time.perf_counter() - started)
    hits = metres(to_xyz(images.lat, images.lon)[firsts], to_xyz(photos.lat, photos.lon)) <= 25
    print(f"{name}: R@1 held out {Rate.of(hits[~photos.tuning])}, all {Rate.of(hits)}")
    print(f"{rate:.2f} photos/s on {features.device}")


if __name__ == "__main__":
    recall(sys.argv[1])
