"""Rows that give each other's class away are left out together."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import hybridbayes as hb
from hybridbayes.checks.related import units_to_leave_out

from ..helpers import blobs, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")


def visits(patient, spread=0.1, seed=0):
    """Columns that tell patients apart, and say nothing about their class."""
    rng, count = np.random.default_rng(seed), patient.max() + 1
    cells = rng.normal(size=(count, 6))[patient] + rng.normal(0, spread, (len(patient), 6))
    return pd.DataFrame(cells).add_prefix("x"), (rng.random(count) < 0.5)[patient]


def units(X, truth, labeled, **options):
    return units_to_leave_out(hb.hybrid_model(X, np.where(labeled, truth, None), **options)._joint)


FIVE_EACH = np.arange(600) // 5
DESIGNS = {
    "five visits": (FIVE_EACH, np.arange(600) < 150, 0.1),
    "exact copies": (FIVE_EACH, np.arange(600) < 150, 0),
    "scattered labels": (FIVE_EACH, np.random.default_rng(1).random(600) < 0.1, 0.1),
    "one to six visits": (np.repeat(np.arange(180), np.arange(180) % 6 + 1), True, 0.05),
    "forty visits": (np.arange(1200) // 40, np.arange(1200) < 600, 0.05),
    "many labels": (np.arange(3000) // 2, True, 0.02),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_the_patients_are_found(design):
    patient, labeled, spread = DESIGNS[design]
    found = units(*visits(patient, spread), labeled)
    assert metrics.adjusted_rand_score(patient[labeled].ravel(), found) > 0.9


@pytest.mark.parametrize(
    "options", [{"blocks": [hb.Group("who")]}, {"columns": {"who": "ignore"}}, {}], ids=str
)
def test_a_column_names_patients_whose_visits_are_unlike(options):
    X, truth = visits(FIVE_EACH, spread=3)
    found = units(X.assign(who=[f"p{i}" for i in FIVE_EACH]), truth, FIVE_EACH < 30, **options)
    assert metrics.adjusted_rand_score(FIVE_EACH[:150], found) == 1


def test_tight_classes_few_levels_and_mixed_sites_are_not_patients():
    X, _, truth = blobs(600, d=6, gap=40, classes=range(6))
    assert units(X, truth, np.arange(600) < 60) is None
    assert units(X[:90], truth[:90], True) is None
    X, _, truth = blobs(600)
    assert units((X > 1).astype(int), truth, np.arange(600) < 100) is None
    X = X.assign(site=np.arange(600) % 7, outcome=truth)
    assert units(X, truth, True, blocks=[hb.Group("site")], columns={"outcome": "ignore"}) is None


@pytest.mark.slow
def test_no_answer_takes_visits_for_signal():
    X, truth = visits(FIVE_EACH)
    clf = quick_fit(X, np.where(FIVE_EACH < 30, truth, None))
    scores = clf.evaluate()
    assert scores.lower.roc_auc < 0.6
    assert metrics.log_loss(truth[:150], clf.loo_proba()) > 0.6
    assert clf.review_labels().p_wrong.mean() > 0.4
    sets = clf.predict_set(X[150:], prob=0.9).to_numpy()
    assert sets[np.arange(450), truth[150:] * 1].mean() > 0.8
    page = clf.report(X).html
    assert "30 groups" in page
    assert f"{scores['mean'].roc_auc:.3f}" in page
