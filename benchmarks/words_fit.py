"""Fit the weights of the clue model on the tuning half of the posts, and write weights.json.

python benchmarks/words_fit.py FOLDER_FOR_GALLERIES

Each weight is pulled towards the starting value below, which was set by judgement. A feature that
the posts lack, such as a town or a house number, therefore keeps its starting value.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import words
from scipy.optimize import minimize

from crossfix.clues import weights
from crossfix.clues.search import PRIOR, search_for
from crossfix.osm import mercator

CLUES = {
    "street:full": 0.0, "street:short": -1.5, "street:initials": -2.0,
    "route:full": 0.5, "route:part": -2.0,
    "waterway:full": -0.5, "waterway:short": -2.0, "waterway:part": -3.0,
    "waterway:initials": -4.0,
    "landmark:full": -1.0, "landmark:short": -1.5, "landmark:part": -3.0,
    "landmark:initials": -2.0,
    "area:full": 0.0, "area:short": -2.0, "area:part": -3.0, "area:initials": -2.0,
    "category": -2.0, "category after an article": 1.0, "address": 4.5, "position": 6.0,
    "misspelt": -1.0, "abbreviated": -0.5, "several words": 0.7, "three words": 0.7, "capital": 1.0,
    "no capital": -1.0, "common word": -2.0, "common words": -1.0, "letter": -0.5, "number": -2.0,
    "ordinal": 1.0, "after a preposition": 0.7, "after an article": -0.3, "follows a name": -1.5,
    "precedes a name": -1.5, "also a street": -2.0, "also a category": -3.0, "with its type": 0.7,
    "with another type": -0.5, "with another direction": -0.5, "joined": 1.5, "repeated": 0.3,
    "first street": 0.5, "first landmark": 0.5, "after a number": 0.5,
    "overlay": -0.5, "sign": -1.0,
    "link:junction": 1.5, "link:loose junction": 0.5, "link:between": 3.5,
    "link:numbered block": 3.5, "link:both named": 0.0, "beside a joiner": 0.5,
    "point:tight:without a street": 2.5, "point:loose:without a street": 0.0,
    "names nearby": 0.3, "roads nearby": 0.5,
}  # fmt: skip
for group in "line", "point", "category":
    CLUES |= {f"{group}:tight": 0.0, f"{group}:loose": -1.0}
    tight = {"plain": 0, "at": 1, "meets": 1, "near": -1, "beyond": -1, "direction": -2}
    for relation, weight in (tight | {"between": -2}).items():
        CLUES |= {f"{group}:tight:{relation}": weight, f"{group}:loose:{relation}": 0.0}
CONFIDENCE = {
    "bias": -0.5, "share": 0.7, "belief": 0, "spread": 0, "best clue": 0, "clues elsewhere": 0,
    "unknown streets": -1, "exact": 0.5,
}  # fmt: skip
RADIUS = dict.fromkeys(CONFIDENCE, 0.0) | {"bias": 5.0, "spread": 1.0, "exact": -0.3}

PULL = 2.0  # the precision of the prior on each weight
COVERAGE = 0.83  # a little over four in five, since other towns will fit less well
ELSEWHERE_WEIGHT = 0.1  # of a post from another town, against one from the map
MOST_SITES = 250  # of one post, sampled by importance to keep the fit small


def searches(posts, maps):
    for post in posts.itertuples():
        search = search_for(maps[post.map], [post.caption])
        if search:
            yield post, search


def errors(post, xy):
    truth = mercator.project(post.lat, post.lon)[0]
    return np.nan_to_num(np.hypot(*(xy - truth).T) * mercator.metres_per_unit(truth[1]), nan=1e6)


def fit_clues(posts, maps):
    """Maximise the probability that is given to the surroundings of each true position."""
    names, random = list(CLUES), np.random.default_rng(0)
    features, entries, factor_sites, sites, post_rows = [], [], [], [], []
    factors = site_count = 0
    for number, (post, search) in enumerate(searches(posts, maps)):
        xy, radii = search.sites[:, :2], search.sites[:, 2]
        metres = errors(post, xy) + radii
        odds = search.factors(xy, radii)[1].prod(axis=0) * search.site_sizes
        chance = np.minimum(1, MOST_SITES * (odds / odds.sum() + 1 / len(xy)) / 2 + (metres < 200))
        kept = np.flatnonzero(random.random(len(xy)) < chance)
        for _, terms in search.terms(xy[kept], radii[kept]):
            for term in terms:
                rows = np.flatnonzero(term.ratios > 1e-3)
                entries.append(
                    (np.full(len(rows), len(features)), factors + rows, term.ratios[rows])
                )
                features.append(np.isin(names, term.features))
            factor_sites.append(site_count + np.arange(len(kept)))
            factors += len(kept)
        closeness = np.exp(-((metres / 60) ** 2) / 2) / 9 + np.exp(-metres / 150) / 600
        sizes = search.site_sizes / chance
        sites.append(np.column_stack([search.activity, sizes, closeness, 0 * sizes + number])[kept])
        post_rows.append((search.map_sites, post.weight))
        site_count += len(kept)
    term, factor, ratio = (
        torch.tensor(np.concatenate(part)) for part in zip(*entries, strict=True)
    )
    features = torch.tensor(np.array(features), dtype=torch.float64)
    factor_sites = torch.tensor(np.concatenate(factor_sites))
    sites = torch.tensor(np.concatenate(sites))
    activity, (size, closeness, owner) = sites[:, :2], sites[:, 2:].T
    map_sites, importance = torch.tensor(post_rows, dtype=torch.float64).T
    start = torch.tensor(list(CLUES.values()), dtype=torch.float64)

    def sums(count, index, values):
        return torch.zeros(count, dtype=torch.float64).index_add(0, index.long(), values)

    def cost(values):
        values = torch.tensor(values, requires_grad=True)
        raised = sums(factors, factor, (features @ values).exp()[term] * ratio).log1p()
        prior = size * (activity @ values[[names.index(name) for name in PRIOR]]).exp()
        mass = prior * sums(site_count, factor_sites, raised).expm1()
        right = sums(len(map_sites), owner, mass * closeness) + 1
        total = sums(len(map_sites), owner, mass) + map_sites
        loss = importance @ (total / right).log() + PULL * ((values - start) ** 2).sum() / 2
        loss.backward()
        return loss.item(), values.grad.numpy()

    fitted = minimize(cost, start.numpy(), jac=True, method="L-BFGS-B", options={"maxiter": 40})
    return dict(zip(names, fitted.x.round(2).tolist(), strict=True))


def fit_spots(posts, maps):
    """Fit the confidence to being within 50 m, and the radius to a quantile of the error."""
    rows, metres, importance, first = [], [], [], []
    for post, search in searches(posts, maps):
        for rank, spot in enumerate(search.spots(2)):
            rows.append([spot.features[name] for name in CONFIDENCE])
            metres.append(errors(post, np.array([mercator.point_of(spot.position)]))[0])
            importance.append(post.weight if np.isfinite(post.lat) else 0.5)
            first.append(rank == 0 and np.isfinite(post.lat))
    rows, metres, importance, first = map(np.array, (rows, metres, importance, first))

    def log_loss(values):
        return importance @ np.logaddexp(0, np.where(metres <= 50, -1, 1) * (rows @ values))

    def pinball(values):
        over = np.log(metres[first] + 1) - rows[first] @ values
        return 3 * importance[first] @ (np.logaddexp(0, 20 * over) / 20 - (1 - COVERAGE) * over)

    def pulled(loss, start):
        values = np.array(list(start.values()), float)
        fitted = minimize(lambda v: loss(v) + 2 * PULL * ((v - values) ** 2).sum(), values).x
        return dict(zip(start, fitted.round(3).tolist(), strict=True))

    return pulled(log_loss, CONFIDENCE), pulled(pinball, RADIUS)


if __name__ == "__main__":
    torch.set_num_threads(1)
    maps = words.open_maps(Path(sys.argv[1]))
    posts = words.posts().query("tuning")
    by_set = {"washington": 1.0, "manhattan": 2.0, "harvey": ELSEWHERE_WEIGHT}
    posts = posts.assign(weight=posts.set.map(by_set))
    weights.CLUES.clear()
    weights.CLUES.update(CLUES)
    weights.CLUES.update(fit_clues(posts, maps))
    confidence, radius = fit_spots(posts, maps)
    fitted = {"clues": weights.CLUES, "confidence": confidence, "radius": radius}
    Path(weights.__file__).with_suffix(".json").write_text(json.dumps(fitted, indent=1) + "\n")
