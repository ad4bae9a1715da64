import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.semi_supervised import LabelSpreading

import hybridbayes as hb

from ..helpers import blobs, quick_fit


def test_unlabeled_rows_are_skipped(fitted, table):
    X, y, _ = table
    expected = -log_loss(y[:20], fitted.predict_proba(X[:20]))
    assert hb.labeled_scorer()(fitted, X, y) == pytest.approx(expected)
    assert hb.labeled_scorer("accuracy")(fitted, X, y) == fitted.score(X, y)


def test_a_fold_may_lack_a_class(fitted, table):
    X, y, _ = table
    assert hb.labeled_scorer()(fitted, X[:1], y[:1]) == pytest.approx(
        np.log(fitted.predict_proba(X[:1])[0, 0])
    )


def test_minus_one_follows_the_estimator():
    X, _, truth = blobs(classes=(0, 1))
    y, truth = np.where(np.arange(120) < 20, truth, -1).astype(int), truth.astype(int)
    scorer, fold = hb.labeled_scorer("accuracy"), y != 0  # a fold whose labels are exactly {−1, 1}
    for clf in quick_fit(X, y, unlabeled_value=-1, coupling=0), LabelSpreading().fit(X, y):
        assert scorer(clf, X[fold], y[fold]) == (clf.predict(X[y == 1]) == 1).mean()
    signs = LogisticRegression().fit(X, 2 * truth - 1)
    assert scorer(signs, X, 2 * truth - 1) == signs.score(X, 2 * truth - 1)
    plain = LogisticRegression().fit(X, truth)
    with pytest.raises(ValueError, match="unlabeled_value=-1"):
        scorer(plain, X[fold], y[fold])
    assert hb.labeled_scorer("accuracy", -1)(plain, X, y) == plain.score(X[:20], y[:20])
