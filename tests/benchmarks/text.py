"""Text, dates and many levels. Argument: "accuracy", "more", "pretrained", "noise" or "scale"."""

import itertools
import resource
import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegressionCV

import hybridbayes as hb
from hybridbayes.shapes.text.sentences.loading import load

from .common import SHORT, conclude, fit, gather, quietly, score
from .reference import unit_of_time
from .tables import YARDSTICK, log_loss, split
from .texts import MORE_TEXTS, TEXTS, load_text

MODEL = "Xenova/all-MiniLM-L6-v2"


def accuracy(table, n, seed):
    data = split(table, n, seed)
    clf, seconds = fit(data.X, data.y, random_state=seed)
    loss = score(clf, data.X_test, data.y_test)
    return {"table": table, "n": n, "loss": loss, "ok": clf._diagnosis.ok, "seconds": seconds}


def with_model(table, n, seed):
    """Beside tuned logistic regression on the same vectors, and on 500 test rows."""
    data, embed = split(table, n, seed), load(MODEL).embed
    shown, test, truth = pd.notna(data.y), data.X_test[:500], data.y_test[:500]
    clf = fit(data.X, data.y, columns={"text": hb.Text(MODEL)}, **SHORT)[0]
    peer = LogisticRegressionCV(cv=3, scoring="neg_log_loss", max_iter=2000)
    quietly(peer.fit, embed(list(data.X.text[shown].str.strip())), data.y[shown])
    theirs = log_loss(peer.predict_proba(embed(list(test.text.str.strip()))), peer.classes_, truth)
    return {"table": table, "n": n, "loss": score(clf, test, truth), "logistic": theirs}


def noise(table, n, seed):
    """What a column that says nothing adds to the loss."""
    data, rng = split(table, n, seed), np.random.default_rng(seed)
    kinds = {
        "text": lambda size: rng.choice(load_text("topics")[0].text.to_numpy(), size, False),
        "dates": lambda size: pd.to_datetime(rng.uniform(1.5e9, 1.6e9, size), unit="s"),
        "levels": lambda size: [f"L{level}" for level in rng.integers(1000, size=size)],
    }
    clean, line = score(fit(data.X, data.y, **SHORT)[0], data.X_test, data.y_test), {"n": n}
    for kind, draw in kinds.items():
        X, test = (part.assign(noise=draw(len(part))) for part in (data.X, data.X_test))
        line[kind] = score(fit(X, data.y, **SHORT)[0], test, data.y_test) - clean
    return line


def scale():
    """Longer tables are made of halves of two texts of one class."""
    (X, y), unit, claims, rng = load_text("topics"), unit_of_time(), {}, np.random.default_rng(0)
    for size, limit in (2000, 3), (100_000, 20):
        first, texts = rng.integers(len(y), size=size), X.text.to_numpy()
        second = [rng.choice(np.flatnonzero(y == k), size) for k in np.unique(y)]
        second = np.choose(np.unique(y, return_inverse=True)[1][first], second)
        halves = [
            a[: len(a) // 2] + b[len(b) // 2 :]
            for a, b in zip(texts[first], texts[second], strict=True)
        ]
        time = fit(halves, np.where(np.arange(size) < 100, y[first], None))[1] / unit
        claims[f"{size} texts fit in {limit} B ({time:.1f})"] = time <= limit
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    conclude(claims | {f"and in 3 GB ({peak:.1f})": peak <= 3})


def main(part="accuracy", seeds="3"):
    def cases(tables):
        return list(itertools.product(tables, (20, 100), range(int(seeds))))

    if part == "scale":
        scale()
    if part == "noise":
        costs = gather(noise, cases(YARDSTICK))
        print(costs.groupby("n").mean().round(3))
        conclude(
            {f"{k} costs at most .015 ({c:.3f})": c <= 0.015 for k, c in costs.mean()[1:].items()}
        )
    measure = with_model if part == "pretrained" else accuracy
    runs = pd.DataFrame([measure(*case) for case in cases(MORE_TEXTS if part == "more" else TEXTS)])
    means = runs.drop(columns="table").groupby("n").mean()
    print(
        runs.groupby(["n", "table"], sort=False).mean().sort_index().round(3),
        means.round(3),
        sep="\n",
    )
    limits = means.logistic * [0.8, 1] if part == "pretrained" else {20: 0.441, 100: 0.301}
    conclude({f"{n}: at most {limit:.3f}": means.loss[n] <= limit for n, limit in limits.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
