"""Fits with guesses."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

import hybridbayes as hb

from ...helpers import quick_fit
from ...table.columns import TRUTH, notes

SURE = {"guess": hb.Guess(confidence="sure")}


def guessed(n_classes=3, n_labeled=30, n=600):
    """Guesses that are right with the chance `sure`, and else at random. So the truth is known."""
    rng = np.random.default_rng(0)
    classes = np.array([f"class {k:02}" for k in range(n_classes)], dtype=object)
    truth = classes[np.arange(n) % n_classes]
    sure = rng.uniform(0.4, 1, n)
    guess = np.where(rng.random(n) < sure, truth, rng.choice(classes, n))
    best = (guess[:, None] == classes) * sure[:, None] + (1 - sure[:, None]) / n_classes
    X = pd.DataFrame({"guess": guess, "sure": sure})
    return X, np.where(np.arange(n) < n_labeled, truth, None), truth, log_loss(truth, best)


@pytest.fixture(scope="module")
def mixed():
    """Two guesses with gaps, beside a number, a text and groups."""
    rng = np.random.default_rng(0)
    wrong = rng.random(200) < 0.2
    X = pd.DataFrame(
        {
            "x": rng.normal(size=200),
            "note": notes(TRUTH),
            "guess": np.where(wrong, rng.choice(["No.", "Yes.", "maybe", None], 200), TRUTH),
            "sure": np.where(rng.random(200) < 0.1, np.nan, rng.random(200) - wrong / 2),
            "rule": np.where((TRUTH == "yes") & (rng.random(200) < 0.5), "yes", None),
            "site": rng.choice(list("abcde"), 200),
        }
    )
    y = np.where(np.arange(200) < 30, TRUTH, None)
    columns = SURE | {"rule": hb.Guess()}
    return X, y, quick_fit(X, y, hb.JoDiGClassifier, columns=columns, blocks=[hb.Group("site")])


@pytest.mark.parametrize(("n_classes", "n_labeled", "route"), [(3, 30, "nuts"), (12, 48, "held")])
def test_a_guess_alone_comes_close_to_the_true_probabilities(n_classes, n_labeled, route):
    X, y, truth, best = guessed(n_classes, n_labeled)
    clf = quick_fit(X, y, columns=SURE)
    assert clf.diagnose().inference == route
    ignorant = np.log(n_classes)
    assert log_loss(truth, clf.predict_proba(X)) < best + (ignorant - best) / 4


def test_a_shuffled_guess_is_not_believed():
    X, y, truth, _ = guessed(n_labeled=90)
    X = X.sample(frac=1, random_state=0, ignore_index=True)
    assert log_loss(truth, quick_fit(X, y, columns=SURE).predict_proba(X)) < np.log(3) + 0.05


@pytest.mark.parametrize("names", [["x", "y", "z"], ["class 01", "class 02", "class 00"]])
def test_other_names_and_swapped_names_are_learned(names):
    X, y, truth, best = guessed(n_labeled=60)
    X["guess"] = X.guess.map(dict(zip(np.unique(truth), names, strict=True)))
    assert log_loss(truth, quick_fit(X, y, columns=SURE).predict_proba(X)) < best + 0.15


def test_a_guessed_class_with_no_label_is_no_class():
    X, y, _, _ = guessed()
    clf = quick_fit(X, np.where(y == "class 02", None, y), columns=SURE)
    assert clf.classes_.tolist() == ["class 00", "class 01"]
    new = pd.DataFrame({"guess": [None, "never seen", "CLASS_01."], "sure": [0.5, 0.9, None]})
    missing, junk, known = clf.predict_proba(new)[:, 1]
    assert missing == junk < known


def test_no_label_enters_a_clue(mixed):
    X, y, _ = mixed
    clues = []
    for labels in y, np.r_[y[:30][::-1], y[30:]]:
        joint = hb.hybrid_model(X[["note", "guess", "sure"]], labels, columns=SURE)._joint
        (term,) = [term for term in joint.predictor.terms if term.name == "guesses"]
        clues.append(term.clue_logits(joint.rows.raw))
    np.testing.assert_array_equal(*clues)
    words, _, _ = clues[0]
    assert ((words[1] > words[0]) == (TRUTH == "yes")).mean() > 0.95  # the guesses, 0.85


@pytest.mark.parametrize(("n_rare", "scale"), [(100, 0.7), (12, 2)])
def test_even_guesses_narrow_the_intercept_and_a_rare_class_does_not(n_rare, scale):
    truth = np.where(np.arange(200) < n_rare, "yes", "no")
    X = pd.DataFrame({"note": notes(truth), "guess": truth})
    y = np.where(np.arange(200) % 10 == 0, truth, None)
    spec = hb.hybrid_model(X, y, columns={"guess": hb.Guess()})._joint.spec
    assert spec.term_constants["linear"]["intercept"] == scale


def test_every_question_is_answered(mixed):
    X, _, clf = mixed
    assert "names a class in" in str(clf.model_)
    assert clf.partition_.index.sort_values().tolist() == sorted(set(X) - {"site"})
    assert clf.summary().loc["guess"].level.tolist() == ["no", "yes"]
    effect = clf.effect("guess", ["No.", "yes"])["mean"]
    assert effect["yes", "yes", "risk_difference"] > 0
    with pytest.raises(ValueError, match="'maybe' names no class"):
        clf.effect("guess", ["no", "maybe"])
    assert clf.explain(X[:5]).columns.tolist() == [*X, "base"]
    assert clf.loo_proba().shape == (30, 2)
    assert len(clf.novelty(X)) == 200
    assert len(clf.suggest_labels(X, 3)) == 3
    hb.plot_effects(clf)
    for column in "guess", "sure":
        hb.plot_effect_curve(clf, column)
    plt.close("all")


def test_a_fit_is_saved_pickled_and_cloned(mixed, tmp_path):
    X, _, clf = mixed
    clf.save(tmp_path / "fit.nc")
    for again in hb.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(clf)):
        np.testing.assert_allclose(again.predict_proba(X), clf.predict_proba(X))
        assert clone(again).columns == clf.columns
