"""A baseline: AnyLoc (Keetha et al., 2023), a strong published method that needs no training.

python benchmarks/anyloc.py london|hurricane GALLERY

It aggregates the value features of a late block of DINOv2 with VLAD, whose 32 centres are fitted on
the gallery, and ranks by the cosine. The paper uses the giant backbone and its 32nd of 40 blocks.
This takes the large one at the same share of its depth, and is given crossfix's own views, its
choice of 256 patches at 322×238, and its int8 runtime, so that the methods alone are compared.
"""

import sys
import time

import datasets
import numpy as np

from crossfix import Gallery
from crossfix.arrays import evenly_spaced, kmeans, normalize
from crossfix.choices import THOROUGH_MODEL
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.describer import PATCHES
from crossfix.encoders.encoder import Encoder
from crossfix.encoders.vlad import aggregate
from crossfix.evaluation.intervals import Rate
from crossfix.gallery.imagery import YAWS
from crossfix.geo import metres, to_xyz
from crossfix.images.read import read_image
from crossfix.work import parallel_map

CENTRES = 32

encoder = Encoder(Checkpoint.find(THOROUGH_MODEL), patch_output="EarlierPatchValues")


def features(image):
    return normalize(encoder.patches(image, PATCHES).features)


def recall(name, gallery):
    images, photos = gallery.store.references(), datasets.read(name, "photos")
    yaws = YAWS if name == "hurricane" else [None]
    views = [gallery.picture(image, yaw) for image in images for yaw in yaws]
    encoded = list(parallel_map(features, views, "Views"))
    sample = np.concatenate([encoded[at][::4] for at in evenly_spaced(len(views), 300)])
    centres = kmeans(sample, CENTRES)
    vectors = np.stack([aggregate(patches, centres) for patches in encoded])

    def first_image(path):
        return (vectors @ aggregate(features(read_image(path)), centres)).argmax() // len(yaws)

    started = time.process_time()
    firsts = list(parallel_map(first_image, list(photos.path), "Photos"))
    seconds = (time.process_time() - started) / len(photos)
    xyz = np.array([to_xyz(image.lat, image.lon) for image in images])
    hits = metres(xyz[firsts], to_xyz(photos.lat, photos.lon)) <= 25
    print(f"AnyLoc: R@1 held out {Rate.of(hits[~photos.tuning])}, all {Rate.of(hits)}")

    started = time.process_time()
    gallery.locate_all(photos.path)
    ours = (time.process_time() - started) / len(photos)
    print(f"CPU seconds a photo: AnyLoc {seconds:.2f}, crossfix {ours:.2f}: {seconds / ours:.1f}×")


if __name__ == "__main__":
    recall(sys.argv[1], Gallery.open(sys.argv[2]))
