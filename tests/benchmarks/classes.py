"""Many classes, with eight labels each.

Arguments: "fits", "pretrained", "round" or "width", and the folder of CSV files.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import hybridbayes as hb

from .common import conclude, fit, quietly, score
from .jobs import load_job
from .reference import unit_of_time
from .text import MODEL
from .texts import label_some, read_texts, shuffled

LIMITS = {"banking": 20, "texture": 3, "groups": 3, "letter": 6}  # in B


def load(name, folder):
    """X, its true classes, and which rows have a label."""
    if name == "banking":
        rows = shuffled(pd.read_csv(Path(folder, "banking.csv")))
        X, truth = rows[["text"]], rows["label"]
    elif name == "groups":
        rows = shuffled(read_texts("20newsgroups-train.tab").dropna(subset=["Text", "Category"]))
        X, truth = rows[["Text"]], rows["Category"]
    else:
        X, truth = load_job(name, folder)
    truth = truth.to_numpy(dtype=object)
    return X, truth, label_some(truth, 8 * len(set(truth)), 0)


def measure(name, folder, **options):
    X, truth, shown = load(name, folder)
    clf, seconds = fit(X, np.where(shown, truth, None), **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    loss, checks = score(clf, X[~shown], truth[~shown]), clf._diagnosis
    return clf, {"loss": loss, "ok": checks.ok, "ess": checks.min_ess, "s": seconds, "GB": peak}


def fits(folder):
    found = pd.DataFrame({name: measure(name, folder)[1] for name in LIMITS}).T
    found["B"] = found.s / unit_of_time()
    print(found.infer_objects().round(3))
    mean = found.loss.drop("banking").mean()
    conclude(
        {
            f"{n} passes in {most} B": found.ok[n] and most >= found.B[n]
            for n, most in LIMITS.items()
        }
        | {f"the first three lose at most .88 ({mean:.3f})": mean <= 0.88}
        | {
            "banking loses at most 1.48, in 2 GB": found.loss.banking <= 1.48
            and found.GB.banking <= 2
        }
    )


def pretrained(folder):
    found = measure("banking", folder, columns={"text": hb.Text(MODEL)}, draws=150, chains=2)[1]
    conclude({f"banking loses at most .83 ({found['loss']:.3f})": found["loss"] <= 0.83})


def a_round(folder):
    X, truth, shown = load("banking", folder)
    campaign, times = hb.Campaign(X, np.where(shown, truth, None), random_state=0), []
    for _ in range(4):
        start = time.perf_counter()
        campaign.tell(pd.Series(truth)[quietly(campaign.ask, 20).index])
        times.append(time.perf_counter() - start)
    first, *later = np.array(times) / unit_of_time()
    conclude(
        {
            f"a round takes 2 B ({np.median(later):.1f}; the first {first:.1f})": np.median(later)
            <= 2
        }
    )


def width(folder):
    X, _, shown = load("texture", folder)
    for options in {}, {"inference": "fast", "draws": 2000}:
        clf, found = measure("texture", folder, **options)
        bounds = quietly(clf.predict_interval, X[~shown])
        widths = bounds.xs("upper", axis=1, level=1) - bounds.xs("lower", axis=1, level=1)
        print(options, found, f"mean width {widths.mean(axis=None):.5f}")


if __name__ == "__main__":
    {"fits": fits, "pretrained": pretrained, "round": a_round, "width": width}[sys.argv[1]](
        sys.argv[2]
    )
