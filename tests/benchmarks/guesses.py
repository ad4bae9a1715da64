"""Guesses at the class.

Arguments: "stance", "banking", "names" or "shuffled", the folder of CSV files, and seeds.
Stance has the default chains, and the others one short one.
"""

import itertools
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import hybridbayes as hb
from hybridbayes.shapes.text.sentences.loading import load

from .common import SHORT, conclude, fit, score
from .tables import split
from .text import MODEL
from .texts import TEXTS, label_some, shuffled

GUESS = {"guess": hb.Guess(confidence="confidence")}
# The loss to beat, by the number of labels.
TARGETS = {"stance": {20: 0.657, 100: 0.619}, "banking": {77: 1.53, 308: 1.31}}
MARGIN = 0.02


@cache
def load_guessed(name, folder):
    """For banking, the guess is the nearest name, and its confidence the lead over the next."""
    rows = shuffled(pd.read_csv(Path(folder, f"{name}.csv")))
    truth = rows.pop("label").to_numpy(dtype=object)
    if name == "banking":
        classes, embed = np.unique(truth), load(MODEL).embed
        names = embed([name.replace("_", " ") for name in classes])
        likeness = embed(rows.text.str.strip().tolist()) @ names.T
        second, first = np.sort(likeness)[:, -2:].T
        rows = rows.assign(guess=classes[likeness.argmax(axis=1)], confidence=first - second)
    return rows, truth


def loss(X, truth, n, seed, options):
    shown = label_some(truth, n, seed)
    y = np.where(shown, truth, None)
    clf, seconds = fit(X, y, random_state=seed, **options)
    line = {"n": n, "loss": score(clf, X[~shown], truth[~shown]), "seconds": seconds}
    line["ok"] = clf._diagnosis.ok
    print(line, file=sys.stderr)
    return line


def cost_of_shuffled(table, n, seed):
    """The true classes in a random order, with a random confidence, against no guess at all."""
    data, rng = split(table, n, seed), np.random.default_rng(seed)
    X, test = (
        part.assign(guess=rng.choice(data.y_test, len(part)), confidence=rng.random(len(part)))
        for part in (data.X, data.X_test)
    )
    options = SHORT | {"random_state": seed}
    without = score(fit(data.X, data.y, **options)[0], data.X_test, data.y_test)
    cost = score(fit(X, data.y, columns=GUESS, **options)[0], test, data.y_test) - without
    return {"table": table, "n": n, "cost": cost}


def main(part, folder, seeds="3"):
    seeds = range(int(seeds))
    if part == "shuffled":
        cases = itertools.product(TEXTS, (20, 100), seeds)
        costs = pd.DataFrame([cost_of_shuffled(*case) for case in cases])
        print(costs.pivot_table("cost", "table", "n").round(3))
        means = costs.groupby("n").cost.mean()
        conclude({f"{n}: it costs at most .02 ({c:.3f})": c <= MARGIN for n, c in means.items()})
    name = "banking" if part == "names" else part
    X, truth = load_guessed(name, folder)
    X, columns = (X[["text"]], {"text": hb.Text(MODEL)}) if part == "names" else (X, GUESS)
    options = {"columns": columns} | (SHORT if name == "banking" else {})
    cases = itertools.product(TARGETS[name], seeds)
    means = pd.DataFrame([loss(X, truth, *case, options) for case in cases]).groupby("n").mean()
    conclude(
        {
            f"{n}: within .02 of {target} ({means.loss[n]:.3f})": means.loss[n] <= target + MARGIN
            for n, target in TARGETS[name].items()
        }
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
