"""How often `evaluate`'s 89% intervals hold the truth, for fixed predictions of several classes."""

import numpy as np
import pandas as pd
from scipy import special
from sklearn.metrics import log_loss, roc_auc_score

from hybridbayes.answers.evaluate.bootstrap import Sample
from hybridbayes.answers.evaluate.measures import evaluate_on

from .common import conclude

# Classes, scored rows, and how far a row's own class stands out from the noise.
CASES = [(3, 30, 0.5), (3, 90, 1.5), (3, 30, 2.5), (6, 40, 1.5), (6, 60, 3.0), (10, 60, 2.0)]


def predictions(n_classes, n, signal, rng):
    """True classes, and the probabilities that a noisy score of each class gives."""
    truth = rng.integers(n_classes, size=n)
    scores = rng.normal(size=(n, n_classes)) + signal * np.eye(n_classes)[truth]
    return truth, special.softmax(signal * scores, axis=1)


def coverage(n_classes, n, signal, repeats=300):
    rng, classes = np.random.default_rng(0), list(range(n_classes))
    truth, p = predictions(n_classes, 100_000, signal, rng)
    actual = pd.Series(
        {
            "log_loss": log_loss(truth, p),
            "accuracy": (p.argmax(axis=1) == truth).mean(),
            "roc_auc": roc_auc_score(truth, p, multi_class="ovr"),
        }
    )
    held = []
    for _ in range(repeats):
        truth, p = predictions(n_classes, n, signal, rng)
        table = evaluate_on(p, Sample(truth), classes, None, 0.5, 0.89).loc[actual.index]
        held.append((table["lower"] <= actual) & (actual <= table["upper"]))
    return pd.DataFrame(held).mean()


if __name__ == "__main__":
    table = pd.DataFrame({case: coverage(*case) for case in CASES}).T
    print(table.rename_axis(["classes", "rows", "signal"]).round(2))
    conclude(
        {
            "the averaged AUC is covered as often, within .03": table["roc_auc"].mean()
            > table["accuracy"].mean() - 0.03
        }
    )
