"""The experiments with noisy labels, sets, raters and groups."""

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb

from ..helpers import QUICK, blobs, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")

X, Y, _ = blobs(60, 3, 30, gap=2, classes=("a", "b", "c"))
X["site"] = np.arange(60) % 4
VAGUE = {
    "sets of classes": [{"a", "b"}, *Y[1:]],
    "several raters": pd.DataFrame({"A": Y, "B": ["b", None, *Y[2:]]}),
}


def estimator(**options):
    return hb.HybridClassifier(coupling=0, blocks=[hb.Group("site")], **QUICK | options)


@pytest.mark.parametrize("kind", VAGUE)
def test_scores_and_curves_need_known_classes(kind, fitted, table):
    y = VAGUE[kind]
    for call in (
        lambda: fitted.score(table[0][:60], y),
        lambda: hb.labeled_scorer()(fitted, table[0][:60], y),
        lambda: hb.learning_curve({"ours": estimator()}, X, y),
        lambda: hb.validation_curve(estimator(), X, y, param_range=[0]),
    ):
        with pytest.raises(ValueError, match=f"{kind}.* one known class"):
            call()


def test_a_curve_takes_noise_and_new_groups():
    table = hb.validation_curve(
        estimator(),
        X,
        Y,
        param_name="label_noise",
        param_range=["learn"],
        cv=2,
        groups=X.site,
        random_state=0,
        progressbar=False,
    )
    assert (table.score > -np.log(3)).all()


@pytest.mark.parametrize("kind", VAGUE)
@pytest.mark.slow
def test_compare_unlabeled_scores_the_answers_that_were_given(kind):
    clf, y = estimator(draws=1000), VAGUE[kind]
    scores = hb.compare_unlabeled(clf, X, y, max_refits=60).pointwise["with unlabeled", "elpd"]
    hidden = y[1:].reindex(X.index) if kind == "several raters" else [None, *y[1:]]
    refit = quick_fit(X, hidden, **clf.get_params())
    p = refit.predict_proba_draws(X[:1]).isel(row=0)
    if kind == "several raters":
        confusion = refit.idata_["posterior"]["rater_confusion"]
        p = p * confusion.sel(rater="A", given="a") * confusion.sel(rater="B", given="b")
    else:
        p = p.sel(class_=["a", "b"])
    assert scores[0] == pytest.approx(np.log(p.sum("class_").mean().item()), abs=0.1)
