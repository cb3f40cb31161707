"""Every command and its Python call, on a small synthetic input and on ten times as much.

python benchmarks/interfaces.py NEW_FOLDER [WORD...]

A command is timed from start to exit, and a call in this process, which has loaded the libraries.
Caches of results start empty. The judge is a local server that answers at once. With words, only
the commands that hold one of them run, on what an earlier run left in the folder.
"""

import os
import shlex
import shutil
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
from archive import export
from commands import CROSSFIX, measured

import crossfix
from crossfix.cache import cache_folder
from crossfix.demo.dataset import write_town

sys.path.append(str(Path(__file__).parents[1] / "tests" / "reasoning"))
from conftest import Fake

PLACES, RECORDS, SCORED = 12, 30_000, 2_347  # of the small input

JUDGE = Fake()
PHOTO, PHOTOS, TRIPLETS = "../photos/0003.jpg", "../photos", "../triplets.csv"
IMAGERY = {"street": "../street.csv", "aerial": "../aerial.csv"}
SOURCES = "--street ../street.csv --aerial ../aerial.csv"


def gallery():
    return crossfix.Gallery.open("gallery")


def judge():
    return crossfix.open_judge(JUDGE.url)


CASES = {
    f"gallery build gallery {SOURCES}": lambda: crossfix.Gallery.build("gallery", **IMAGERY),
    "gallery info gallery": lambda: (gallery().info(), gallery().coverage()),
    f"locate gallery {PHOTO}": lambda: gallery().locate(PHOTO),
    f"locate gallery {PHOTOS} -o a.csv": lambda: gallery().locate_all(PHOTOS).save("a.csv"),
    f"locate gallery {PHOTOS} -o a.html": lambda: gallery().locate_all(PHOTOS).save("a.html"),
    "evaluate gallery ../photos.csv": lambda: gallery().evaluate("../photos.csv"),
    f"triage {PHOTOS}": lambda: crossfix.triage_photos(PHOTOS),
    f"train {TRIPLETS} -o model": lambda: crossfix.train(TRIPLETS, "model"),
    f"evaluate --triplets {TRIPLETS}": lambda: crossfix.evaluate_triplets(TRIPLETS),
    f"explain {TRIPLETS} --judge {JUDGE.url} -o scores.csv": lambda: crossfix.explain(
        TRIPLETS, judge()
    ).to_csv("scores.csv", index=False),
    f"audit {TRIPLETS} --photos 10 --judge {JUDGE.url}": lambda: crossfix.audit(
        TRIPLETS, judge(), photos=10
    ),
    f"review sample {TRIPLETS} scores.csv -o review": lambda: crossfix.sample_for_review(
        TRIPLETS, "scores.csv", "review"
    ),
    "review compare review": lambda: crossfix.compare_review("review"),
    "review merge review -o reference.csv": lambda: crossfix.merge_review(
        "review", "reference.csv"
    ),
    "agreement ../one.csv ../two.csv": lambda: crossfix.measure_agreement(
        "../one.csv", "../two.csv"
    ),
    "archive import ../export.csv -o all.parquet": lambda: crossfix.import_archive(
        "../export.csv", "all.parquet"
    ),
    "report all.parquet -o report": lambda: crossfix.write_report("all.parquet", "report"),
    f"archive triplets ../photos.parquet {SOURCES} -o paired": lambda: crossfix.make_triplets(
        "../photos.parquet", "paired", **IMAGERY
    ),
}


def write_inputs(folder, times):
    write_town(folder, places=PLACES * times, seed=11)
    crossfix.import_archive(folder / "photos.csv", folder / "photos.parquet")
    export(RECORDS * times).to_csv(folder / "export.csv", index=False)
    cells = pd.MultiIndex.from_product(
        [range(SCORED * times), range(1, 31)], names=["id", "indicator"]
    )
    for seed, name in enumerate(["one.csv", "two.csv"]):
        scores = np.random.default_rng(seed).integers(3, size=len(cells))
        pd.Series(scores, cells, name="score").to_csv(folder / name)


def enter(folder, command):
    """A working folder, with converted models but no cached result."""
    shutil.rmtree(cache := folder / "cache", ignore_errors=True)
    cache.mkdir(parents=True)
    (cache / "models").symlink_to(MODELS)
    os.environ["CROSSFIX_CACHE"] = str(cache)
    os.chdir(folder)
    if command.startswith("review compare"):
        for sheet in Path("review/experts").glob("*/*.csv"):
            pd.read_csv(sheet).assign(score=1).to_csv(sheet, index=False)


MODELS, root = cache_folder() / "models", Path(sys.argv[1]).absolute()
threading.Thread(target=JUDGE.serve_forever, daemon=True).start()
for size in 1, 10:
    if not (root / str(size)).exists():
        write_inputs(root / str(size), size)
print(f"{'':44} command, s: 1×, 10×   Python, s: 1×, 10×   command at 10×, MB")
for command, call in CASES.items():
    if sys.argv[2:] and not any(word in command for word in sys.argv[2:]):
        continue
    commands, calls = [], []
    for size in "1", "10":
        enter(root / size / "command", command)
        commands.append(measured(*CROSSFIX, *shlex.split(command)))
        enter(root / size / "python", command)
        started = time.perf_counter()
        call()
        calls.append(time.perf_counter() - started)
    seconds = "".join(f"{one:9.2f}" for one in [commands[0][0], commands[1][0], *calls])
    print(f"{command[:44]:44}{seconds}{commands[1][1]:12,.0f}", flush=True)
