"""Triage on real social-media images. Choices were made on the half `tune`.

python benchmarks/triage.py labels [tune]     # relevance and hazard
python benchmarks/triage.py damage [tune]     # why no damage label is suggested
python benchmarks/triage.py screenshots [tune]  # real photos in synthetic screenshots of posts
python benchmarks/triage.py reposts [tune]    # synthetic reposts of real photos
python benchmarks/triage.py speed [IMAGES]    # against plain transformers; on an idle machine
python benchmarks/triage.py scale [PHOTOS]    # a look-up among many synthetic fingerprints
"""

import io
import resource
import sys
import time
import zlib
from collections import Counter
from dataclasses import replace
from itertools import product

import datasets
import numpy as np
import pandas as pd
import posts
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import crossfix
from crossfix.arrays import normalize
from crossfix.encoders import siglip
from crossfix.images.read import read_image
from crossfix.triage import Triage, assess, prompts
from crossfix.triage.assess import RELEVANT, suggest
from crossfix.triage.fingerprint import (
    Fingerprint,
    fingerprint,
    fingerprint_frames,
    read_photo,
    unbundle,
)
from crossfix.triage.reposts import Reposts
from crossfix.work import parallel_map

SOCIAL = datasets.DATA / "social"
WORDS = "breaking flood city pray share this now unbelievable streets water help today".split()  # noqa: SIM905
DAMAGE = {
    "No Damage": ["a photo of an ordinary street", "a photo of a building"],
    "Affected": [
        "a photo of a street with shallow water and puddles",
        "a photo of scattered branches in a yard",
    ],
    "Minor": [
        "a photo of a house with missing shingles and broken windows",
        "a photo of a building with a scorched wall",
    ],
    "Major": [
        "a photo of houses deep in flood water",
        "a photo of houses under water up to their roofs",
        "a photo of a building on fire",
        "a photo of a house with its roof torn off",
    ],
    "Destroyed": [
        "a photo of burned ruins after a fire",
        "a photo of a house reduced to rubble",
    ],
    None: [*prompts.LIFELINES[None], "a photo of a boat rescue in a flood"],
}


def social(half):
    """Each label's rows are dealt to the two halves in turn."""
    table = pd.read_csv(SOCIAL / "labels.csv")
    table = table[table.groupby("label").cumcount() % 2 == ["tune", "report"].index(half)]
    return table.assign(path=[SOCIAL / image for image in table.image]).reset_index(drop=True)


def verdicts(seen):
    """In the labels' words. A relevant photo without one of their two hazards is always wrong."""
    said = seen.hazard.map({"Flood": "flood", "Wildfire": "fire"}).fillna("other or unsure")
    return said.where(seen.relevant >= RELEVANT, "not_disaster")


def labels(half="report"):
    truth = social(half)
    seen = crossfix.triage_photos(truth.path)
    said = verdicts(seen)
    disaster, right = truth.label.ne("not_disaster").to_numpy(), said.eq(truth.label).to_numpy()
    draws = np.random.default_rng(0).integers(len(truth), size=(500, len(truth)))
    for name, score in {
        "relevance AUC": lambda at: roc_auc_score(disaster[at], seen.relevant.to_numpy()[at]),
        "flood, fire or off-topic": lambda at: right[at].mean(),
    }.items():
        low, high = np.percentile([score(at) for at in draws], [2.5, 97.5])
        print(f"{name}: {score(slice(None)):.3f} (95% interval {low:.3f} to {high:.3f})")
    print(pd.crosstab(truth.label, said))
    print(seen.lifeline[disaster].value_counts(dropna=False))


def damage(half="report"):
    """Captions for each level of damage, against always giving the commonest label."""
    truth, triage = social(half).dropna().query("label != 'not_disaster'"), Triage()
    levels = pd.Series({text: str(level) for level, texts in DAMAGE.items() for text in texts})
    captions = siglip.caption_vectors(triage.checkpoint.folder(), list(levels.index))
    said = []
    for path in truth.path:
        odds = pd.Series(softmax(captions @ triage.embed(read_photo(path))), levels.index)
        shares = odds.groupby(levels).sum()
        said.append(shares.idxmax() if shares.max() > 0.5 else "None")
    print(pd.crosstab(truth.damage_severity.to_numpy(), np.array(said), margins=True))


def screenshots(half="report"):
    """Each layout gets 20 flood photos that are relevant when plain, and 20 that are off-topic."""
    truth, triage = social(half), Triage()
    plain = crossfix.triage_photos(truth.path).relevant >= RELEVANT
    floods = truth.path[truth.label.eq("flood") & plain][:20]
    others = truth.path[truth.label.eq("not_disaster") & ~plain][:20]
    for name, layout in posts.LAYOUTS[half].items():
        rng, counts = np.random.default_rng(0), Counter()
        for label, path in [*product(["flood"], floods), *product(["off-topic"], others)]:
            page = saved(posts.screenshot(read_image(path), layout, rng))
            seen = triage.assess(page)
            counts[label] += seen.relevant >= RELEVANT
            if label == "flood":
                counts["as a whole"] += (
                    suggest(triage.logits(read_photo(page))).relevant >= RELEVANT
                )
                counts["reposts"] += (
                    joined([fingerprint(read_photo(path)), seen.fingerprint])[0] != []
                )
        print(f"{name:12} of 20: {dict(counts)}", flush=True)


def resized(image, rng):
    scale = rng.uniform(0.4, 1.5)
    return image.resize([round(side * scale) for side in image.size], rng.choice([1, 2, 3]))


def recompressed(image, rng):
    return read_image(saved(image, int(rng.integers(15, 50)), rng.choice(["JPEG", "WEBP"])))


def cropped(image, rng):
    kept = rng.uniform(0.6, 0.95, 2)
    start = rng.uniform(0, 1 - kept)
    return image.crop(tuple(np.round([*start * image.size, *(start + kept) * image.size])))


def banded(image, rng):
    band, ground = round(image.height * rng.uniform(0.12, 0.3)), rng.choice(["white", "black"])
    image = ImageOps.expand(image, (0, band, 0, band * int(rng.integers(2))), str(ground))
    return written(image, rng, [band / 2], "black" if ground == "white" else "white")


def lettered(image, rng):
    lines = [[0.12, 0.88], [0.5], [0.75, 0.9]][rng.integers(3)]
    return written(image.copy(), rng, [line * image.height for line in lines], "white", stroke=2)


def combined(image, rng):
    for edit in cropped, [banded, lettered][rng.integers(2)], resized, recompressed:
        image = edit(image, rng)
    return image


EDITS = resized, recompressed, cropped, banded, lettered, combined


def written(image, rng, heights, colour, stroke=0):
    font = ImageFont.load_default(min(image.size) * rng.uniform(0.07, 0.13))
    for height in heights:
        text = " ".join(rng.choice(WORDS, 3)).upper()
        ImageDraw.Draw(image).text(
            (image.width / 2, height), text, colour, font, "mm", stroke_width=stroke, stroke_fill=0
        )
    return image


def notice(number, half):
    """A synthetic screenshot of a post, with random words in one of three layouts."""
    rng = np.random.default_rng([number, half == "report"])
    draw = ImageDraw.Draw(image := Image.new("RGB", (448, 336), "white"))
    draw.ellipse((10, 10, 60, 60), "navy")
    draw.text((70, 15), "County Emergency Office\n@county", "black", font_size=18)
    pitch, size = [(18, 14), (30, 20), (70, 20)][number % 3]
    for top in range(80, 290, pitch):
        words = " ".join(rng.choice(WORDS, 7))[: rng.integers(30, 50)]
        draw.text((12, top), words, "black", font_size=size)
    draw.text((12, 305), "Reply      Repost      Like      Share", "gray", font_size=18)
    return image


def saved(image, quality=85, kind="JPEG"):
    image.save(file := io.BytesIO(), str(kind), quality=quality)
    return file.getvalue()


def fingerprints(paths, edit=lambda image, _: image, seed=None):
    """With a `seed`, every picture gets the very same edit."""

    def one(at):
        own = zlib.crc32(f"{paths[at].name} {edit.__name__}".encode())
        rng = np.random.default_rng(own if seed is None else seed)
        return fingerprint_frames([read_photo(saved(edit(read_image(paths[at]), rng)))])

    return list(parallel_map(one, range(len(paths)), edit.__name__))


def joined(prints):
    """The pairs that a batch would mark, and the index of them all."""
    known, pairs = Reposts(), []
    for at, one in enumerate(prints):
        if (original := known.original_of(one)) is not None:
            pairs.append((original, at))
        known.add(at, one)
    return pairs, known


def reposts(half="report"):
    paths = list(social(half).path)
    real, known = joined(fingerprints(paths))
    print("joined as they are:", [(paths[a].stem, paths[b].stem) for a, b in real])
    first = {copy: original for original, copy in real}
    for edit in EDITS:
        found = [known.original_of(one) for one in fingerprints(paths, edit)]
        right = sum(first.get(one, one) == first.get(at, at) for at, one in enumerate(found))
        wrong = len(found) - right - found.count(None)
        print(f"{edit.__name__:13} {right / len(paths):6.1%} found, {wrong} given to another photo")

    distinct = [path for at, path in enumerate(paths) if at not in first]
    for edit in banded, lettered:

        def template(image, rng, edit=edit):
            return edit(ImageOps.fit(image, (448, 336)), rng)

        pairs, _ = joined(fingerprints(distinct, template, seed=0))
        print(f"one {edit.__name__} template: {len(pairs)} of {len(distinct)} joined")

    notices = [
        fingerprint_frames([read_photo(saved(notice(seed, half)))]) for seed in range(60, 120)
    ]
    print(f"one template of text: {len(joined(notices)[0])} of {len(notices)} joined")

    frames = datasets.read("london", "gallery")
    frames = list(frames.path[frames.tuning == (half == "tune")])
    pairs, _ = joined(fingerprints(frames))
    print(f"London's frames: {len(pairs)} of {len(frames)} joined")


def speed(count="24"):
    import torch
    from transformers import AutoModel

    paths, triage = list(social("tune").path[: int(count)]), Triage()
    plain = AutoModel.from_pretrained(triage.checkpoint.folder(), dtype=torch.float32).vision_model

    @torch.inference_mode()
    def vector(path):
        pixels = np.array(Image.open(path).convert("RGB").resize((224, 224), Image.BILINEAR))
        scaled = torch.tensor(pixels).permute(2, 0, 1)[None] / 127.5 - 1
        return normalize(plain(scaled).pooler_output[0].numpy())

    def timed(name, job):
        job(paths[:2])
        started, used = time.perf_counter(), time.process_time()
        outcomes = list(job(paths))
        wall, cpu = time.perf_counter() - started, time.process_time() - used
        print(f"{name:18} {len(paths) / wall:4.1f} images/s, {cpu / len(paths):.3f} CPU s an image")
        return outcomes, np.array([wall, cpu])

    vectors, slow = timed("plain transformers", lambda some: [vector(path) for path in some])
    ours, fast = timed("crossfix", lambda some: list(parallel_map(triage.assess, some, "")))
    print("{:.1f}× by the clock, {:.1f}× in CPU time".format(*slow / fast))
    captions = assess.caption_vectors(triage.checkpoint)
    exact = [suggest(captions @ one) for one in vectors]
    for name, answers in {"plain transformers": exact, "crossfix": ours}.items():
        right = verdicts(pd.DataFrame(answers)).eq(social("tune").label[: len(paths)]).sum()
        print(f"{name:18} {right} of {len(paths)} right")
    gaps = [abs(one.relevant - other.relevant) for one, other in zip(exact, ours, strict=True)]
    print(f"relevant differs by {np.mean(gaps):.3f} on average, and {max(gaps):.3f} at most")


def scale(count="30000"):
    """The crowd's codes are quarters of real ones, so that the hash tables fill as unevenly."""
    paths, rng = list(social("tune").path), np.random.default_rng(0)
    originals, copies = fingerprints(paths[:100]), fingerprints(paths[:100], combined)
    models = [Fingerprint.parse(unbundle(one)[0]) for one in fingerprints(paths[100:])]
    quarters = np.concatenate([one.codes for one in models]).view(np.uint16)
    crowd = []
    for at in range(int(count) - len(originals)):
        model = models[at % len(models)]
        codes = quarters[rng.integers(len(quarters), size=(len(model.codes), 4)), range(4)]
        crowd.append(bytes(replace(model, codes=codes.view(np.uint8))))
    print(f"{np.mean([len(one) for one in originals]):,.0f} bytes a fingerprint")
    for stored in originals, crowd + originals:
        known, started = Reposts(), time.process_time()
        for at, one in enumerate(stored):
            known.add(at, one)
        added = time.process_time()
        found = sum(known.original_of(one) is not None for one in copies)
        print(
            f"{len(stored):6} photos: added in {added - started:.1f} CPU s; {found} of 100 found, "
            f"in {10 * (time.process_time() - added):.0f} CPU ms each; "
            f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB"
        )


if __name__ == "__main__":
    parts = {
        "labels": labels,
        "damage": damage,
        "screenshots": screenshots,
        "reposts": reposts,
        "speed": speed,
        "scale": scale,
    }
    parts[sys.argv[1]](*sys.argv[2:])
