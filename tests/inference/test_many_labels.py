import numpy as np
import pandas as pd
import pytest
from scipy import special

import hybridbayes as hb


def curved(n, n_classes=2, seed=0):
    """A table, its labels, and each row's true probabilities."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)) + rng.normal(size=(n, 1)), columns=list("abc"))
    logits = np.array([0 * X.a, X.a + np.sin(2 * X.b), X.a * X.c / 2][:n_classes]).T
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), special.softmax(logits, 1)


@pytest.mark.slow
def test_a_thousand_labels_pass_their_checks_and_find_the_true_curve():
    (X, y, _), (new, _, truth) = curved(1000), curved(300, seed=1)
    clf = hb.HybridClassifier(random_state=0, progressbar=False).fit(X, y)
    assert clf.diagnose().ok
    bounds = clf.predict_interval(new)[1]
    assert np.abs(bounds["mean"] - truth[:, 1]).mean() < 0.04
    assert ((bounds.lower < truth[:, 1]) & (truth[:, 1] < bounds.upper)).mean() > 0.75
