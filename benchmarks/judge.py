"""Measure a local judge: python benchmarks/judge.py london|panoramas|turning|speed [PHOTOS]"""

import sys
import tempfile
import time
from pathlib import Path

import datasets
import numpy as np
import pandas as pd

from crossfix.api.judging import audit, open_judge
from crossfix.evaluation.intervals import Rate
from crossfix.evaluation.pairs import CaseReader
from crossfix.geo import metres, to_xyz
from crossfix.images.panorama import perspective
from crossfix.images.read import read_image
from crossfix.images.storm import storm

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
PANORAMAS = datasets.DATA / "panoramas"


def london_triplets(_):
    """200 photos, each with the nearest street image that faces its way. There is no aerial."""
    gallery = datasets.read("london", "gallery")
    photos = datasets.read("london", "photos").sample(frac=1, random_state=0)
    away = metres(to_xyz(photos.lat, photos.lon)[:, None], to_xyz(gallery.lat, gallery.lon))
    turn = (photos.heading.to_numpy()[:, None] - gallery.heading.to_numpy() + 180) % 360 - 180
    away[abs(turn) > 45] = np.inf
    photos = photos.assign(photo=photos.path, street=gallery.path.to_numpy()[away.argmin(1)])
    return photos.loc[away.min(1) <= 25, ["photo", "street", "lat", "lon"]].head(200)


def panorama_triplets(folder):
    """The photo is a storm-worn view of the panorama itself. Places are set 1 km apart."""
    pairs = pd.read_csv(PANORAMAS / "pairs.csv").query("kind == 'panorama'")
    rng, rows = np.random.default_rng(0), []
    for at, pair in enumerate(pairs.itertuples()):
        street, yaw = PANORAMAS / pair.street, rng.uniform(0, 360)
        view = perspective(read_image(street), yaw=yaw, fov=70, size=(448, 336))
        storm(view, rng).save(photo := folder / f"{at}.png")
        rows.append((photo, street, PANORAMAS / pair.aerial, 10 + at / 111, -30, yaw))
    return pd.DataFrame(rows, columns=["photo", "street", "aerial", "lat", "lon", "yaw"])


def accuracy(triplets, folder, photos):
    triplets.to_csv(table := folder / "triplets.csv", index=False)
    found = audit(table, open_judge(MODEL), photos=photos)
    print("Called a match, true and false pairs:", *found.accepted())
    print(found.table().drop(columns="model").to_string(index=False))


def turning(triplets):
    """How often a panorama is turned to within one step of the photo's true direction."""
    reader, rows = CaseReader(), triplets.itertuples()
    off = np.array([reader.yaw(read_image(r.photo), read_image(r.street)) - r.yaw for r in rows])
    print(Rate.of(abs((off + 180) % 360 - 180) <= 45), "of", len(off))


def speed(triplets, separate=3):
    """One triplet's 32 answers, against a few whole prompts scaled to 30."""
    import torch

    from crossfix.reasoning.local import next_token_logits

    judge, row = open_judge(MODEL), triplets.iloc[0]
    case = CaseReader().read(row.photo, {"street": row.street, "aerial": row.aerial})
    questions = [indicator.question for indicator in judge.indicators[:: 30 // separate]]
    shared = next_token_logits(judge.network, *judge.encode(case, questions))  # also warms up
    start = time.process_time()
    judge.ask(case)
    together, start = time.process_time() - start, time.process_time()
    with torch.inference_mode():
        prompts = [judge.inputs(case, judge.template(case, one)) for one in questions]
        alone = torch.cat([judge.network(**one, logits_to_keep=1).logits[0] for one in prompts])
    apart = (time.process_time() - start) * 30 / separate
    print(f"CPU seconds: {together:.1f} against {apart:.0f}, {apart / together:.1f} times as fast")
    print(f"Largest difference in a logit: {(shared - alone).abs().max():.1e}")


with tempfile.TemporaryDirectory() as name:
    task, count = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else None
    made = (london_triplets if task == "london" else panorama_triplets)(Path(name))
    if task == "speed":
        speed(made)
    elif task == "turning":
        turning(made[:count])
    else:
        accuracy(made, Path(name), count)
