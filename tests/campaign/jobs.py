"""A table, people who label it, and a model that needs no fit."""

import numpy as np
import pandas as pd
from scipy import special

import hybridbayes as hb
from hybridbayes.campaign.learner import Learner
from hybridbayes.campaign.ledger.events import How

from ..helpers import QUICK, blobs

X, _, TRUTH = blobs(600, gap=3.5)
X.index = [f"{i:04d}" for i in range(600)]
TRUTH = pd.Series(TRUTH, X.index)


def start(X=X, y=None, path=None, classes=None, **options):
    estimator = hb.HybridClassifier(**QUICK | options)
    return hb.Campaign(X, y, estimator, random_state=0, path=path, classes=classes)


def answer(campaign, rows, truth=TRUTH, by=None):
    campaign.tell(truth[rows.index], by=by)
    return rows.index


def read(truth, rows, slips, rng):
    """Each reading is another class by chance."""
    classes = np.unique(truth)
    steps = (rng.random(len(rows)) < slips) * rng.integers(1, max(len(classes), 2), len(rows))
    return pd.Series(classes[(np.searchsorted(classes, truth[rows]) + steps) % len(classes)], rows)


def run(campaign, truth, slips=0.0, seed=0):
    """The whole loop. It returns the number of readings."""
    rng, count = np.random.default_rng(seed), 0
    while len(batch := campaign.next()):
        campaign.tell(read(truth, batch.index, slips, rng))
        count += len(batch)
    return count


def by_the_sum(frame):
    """The right model of `X`, as the probability of "yes". Other tables get one for all rows."""
    total = frame.reindex(columns=["x0", "x1", "x2"]).sum(axis=1)
    return special.expit(3.5 * (total / 3**0.5 - 1.75))


def without_fits(monkeypatch, model=by_the_sum):
    """Make all campaigns pick their first free rows, and predict by a fixed model."""

    def predict(self, labels, rows, quick=False):
        p = np.asarray(model(self.table.frame.iloc[rows]))
        return ["no", "yes"], np.c_[1 - p, p]

    def likeliness(self, labels, rows, label, quick=False):
        classes, p = predict(self, labels, rows)
        return p[:, classes.index(label)]

    def pick(self, labels, free, taken, n, seed):
        return dict.fromkeys(free[:n].tolist(), How.RANDOM)

    for method in predict, likeliness, pick:
        monkeypatch.setattr(Learner, method.__name__, method)
    monkeypatch.setattr(Learner, "likely_slips", lambda *_: [])
