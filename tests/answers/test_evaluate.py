import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from hybridbayes.answers import held_out
from hybridbayes.answers.evaluate.bootstrap import Sample
from hybridbayes.answers.evaluate.measures import evaluate_on

from ..helpers import blobs, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore:.*Pareto k")


def scikit_learns(truth, p, threshold, weights=None):
    picks, options = p >= threshold, {"sample_weight": weights}
    return {
        "log_loss": metrics.log_loss(truth, p, **options),
        "brier": metrics.brier_score_loss(truth, p, **options),
        "accuracy": metrics.accuracy_score(truth, picks, **options),
        "sensitivity": metrics.recall_score(truth, picks, **options),
        "specificity": metrics.recall_score(~truth, ~picks, **options),
        "precision": metrics.precision_score(truth, picks, **options),
    }


@pytest.mark.parametrize(("positive", "threshold"), [(None, 0.5), ("healthy", 0.7)])
def test_two_classes_score_as_in_scikit_learn(logistic, clinic, positive, threshold):
    table = logistic.evaluate(positive, threshold)
    truth, p = clinic[1][:80] == (positive or "sick"), logistic.loo_proba()[positive or "sick"]
    assert dict(table["mean"].drop("roc_auc")) == pytest.approx(scikit_learns(truth, p, threshold))
    assert 0 <= table["mean"].roc_auc - metrics.roc_auc_score(truth, p) < 0.03
    assert ((table.lower < table["mean"]) & (table["mean"] < table.upper)).all()
    share = truth.mean()
    assert list(table.baseline[["log_loss", "brier", "roc_auc", "precision"]]) == pytest.approx(
        [stats.bernoulli(share).entropy(), share * (1 - share), 0.5, share]
    )
    assert table.equals(logistic.evaluate(positive, threshold))


def test_accuracys_interval_is_jeffreys_for_two_thirds_of_the_rows(logistic):
    mean, *bounds, _ = logistic.evaluate().loc["accuracy"]
    expected = stats.beta((80 * mean + 0.5) / 1.5, (80 * (1 - mean) + 0.5) / 1.5).interval(0.89)
    assert bounds == pytest.approx(expected, abs=0.01)


def test_three_classes_are_averaged_or_set_against_the_rest(three, monkeypatch):
    monkeypatch.setattr(held_out, "_MOST_LABELS_PAIRED", 0)
    clf, truth = three[0], three[2][:150].astype(int)
    p, scores = clf.loo_proba().to_numpy(), clf.evaluate()["mean"]
    assert list(scores.drop("specificity")) == pytest.approx(
        [
            metrics.log_loss(truth, p),
            metrics.brier_score_loss(truth, p),
            metrics.accuracy_score(truth, p.argmax(axis=1)),
            metrics.roc_auc_score(truth, p, multi_class="ovr"),
            metrics.recall_score(truth, p.argmax(axis=1), average="macro"),
            metrics.precision_score(truth, p.argmax(axis=1), average="macro"),
        ]
    )
    scores = clf.evaluate(positive=0, threshold=0.3)["mean"].drop("roc_auc")
    assert dict(scores) == pytest.approx(scikit_learns(truth == 0, p[:, 0], 0.3))
    with pytest.raises(ValueError, match="Pass positive="):
        clf.evaluate(threshold=0.3)
    with pytest.raises(ValueError, match="positive must be one of"):
        clf.evaluate(positive=7)


def test_labels_gathered_by_class_are_reweighted():
    X, y, _ = blobs(n_labeled=80, gap=2)
    clf = quick_fit(X, y, coupling=0, class_prior={"no": 0.9, "yes": 0.1}, draws=300)
    table, truth = clf.evaluate(), y[:80] == "yes"
    expected = scikit_learns(truth, clf.loo_proba()["yes"], 0.5, np.where(truth, 0.1, 0.9))
    assert dict(table["mean"].drop("roc_auc")) == pytest.approx(expected)
    assert table.baseline.accuracy == pytest.approx(0.9)


def test_tied_votes_are_predicted_but_not_scored(rated, clinic):
    p = rated[0].loo_proba().sick
    expected = scikit_learns(clinic[1][6:80] == "sick", p[6:], 0.5)
    assert len(p) == 80
    assert dict(rated[0].evaluate()["mean"].drop("roc_auc")) == pytest.approx(expected)


def test_precision_from_two_rows_is_unsure(logistic):
    threshold = logistic.loo_proba().sick.nlargest(3)[1:].mean()
    mean, lower, *_ = logistic.evaluate(threshold=threshold).loc["precision"]
    assert mean == 1
    # Two of two leave about .45 under Jeffreys' prior.
    assert lower < 0.7


def test_skipping_many_vague_labels_is_warned_of(three):
    _, X, truth = three
    y = [({0, 1} if k < 2 and i % 2 else k) if i < 90 else None for i, k in enumerate(truth)]
    with pytest.warns(UserWarning, match=r"Only \d+ of the 90 labeled rows are scored"):
        quick_fit(X, y, coupling=0, draws=200).evaluate()


def test_it_needs_the_rows(loaded):
    for question in loaded.evaluate, loaded.loo_proba:
        with pytest.raises(ValueError, match="include_data=True"):
            question()


def test_the_averaged_auc_varies_as_under_a_bootstrap_of_whole_rows():
    rng, truth = np.random.default_rng(0), np.arange(240) % 4
    p = rng.dirichlet(np.ones(4), 240)
    p = (p + (rng.random((240, 1)) < 0.5) * 3 * np.eye(4)[truth]).clip(max=3)
    p /= p.sum(axis=1, keepdims=True)
    resamples = rng.integers(240, size=(300, 240))
    areas = [metrics.roc_auc_score(truth[rows], p[rows], multi_class="ovr") for rows in resamples]
    ours = evaluate_on(p, Sample(truth), [0, 1, 2, 3], None, 0.5, 0.89).loc["roc_auc"]
    width = np.ptp(np.quantile(areas, [0.055, 0.945]))
    assert ours["upper"] - ours["lower"] == pytest.approx(width, rel=0.15)
