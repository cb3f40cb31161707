"""Table 4 on a synthetic town: untrained and trained, by default and with the paper's recipe.

python benchmarks/town.py FOLDER [PLACES]
"""

import sys
import time
from pathlib import Path

import crossfix
from crossfix.cli.evaluate import print_evaluation
from crossfix.demo.dataset import write_town

folder, places = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 600
if not (triplets := folder / "triplets.csv").exists():
    write_town(folder, places=places, seed=0)  # the design was chosen on seed 1
for recipe in "default", "paper":
    started = time.perf_counter()
    model = crossfix.train(triplets, folder / recipe, recipe=recipe)
    print(f"\n== {recipe}, trained in {time.perf_counter() - started:.0f} s", flush=True)
    print_evaluation(crossfix.evaluate_triplets(triplets, model=model))
    if recipe == "default":
        print(f"\n== {recipe}, untrained")
        print_evaluation(crossfix.evaluate_triplets(triplets))
