"""What texts say of guesses, and guesses by the classes' names."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hybridbayes as hb
from hybridbayes.campaign.guesses import pick_guessed
from hybridbayes.shapes.text.echoes import fit_echo, predict_echo
from hybridbayes.shapes.text.kinds import TEXT_KINDS
from hybridbayes.shapes.text.mixtures import Multinomial
from hybridbayes.shapes.text.names import wordings
from hybridbayes.shapes.text.rivals import fit_rival
from hybridbayes.table.table import Table

from ..helpers import quick_fit
from .tiny_models import states, unit, write_model

NAMES = ["car", "dog"]
TEXTS = list(map(" ".join, np.random.default_rng(0).choice([*NAMES, "cat", "van"], (80, 5))))
LIKENESS = np.array(
    [[unit(states(a).mean(axis=0)) @ unit(states(b).mean(axis=0)) for b in NAMES] for a in TEXTS]
)
NEAREST = LIKENESS.argmax(axis=1)


def some_labels(classes):
    return np.where(np.arange(80) < 10, np.array(classes, dtype=object)[NEAREST], None)


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "model")


def test_only_names_that_mean_something_are_compared():
    classes = [3, "B", "class_1", True, "lost_card", "TopUp", "猫"]
    assert wordings(classes, None) == {4: "lost card", 5: "Top Up", 6: "猫"}
    assert wordings([1, 2], {"2": "a fee", 7: "unlabeled"}) == {1: "a fee"}
    with pytest.raises(ValueError, match="some words for 'a'"):
        hb.Text("model", descriptions={"a": " "})


@pytest.mark.parametrize(
    ("classes", "descriptions"), [(NAMES, None), ([0, 1], {0: "car", 1: "dog"})]
)
def test_the_nearest_name_is_a_guess(classes, descriptions, folder, tmp_path):
    columns = {"text": hb.Text(folder, descriptions=descriptions)}
    clf = quick_fit(TEXTS, some_labels(classes), columns=columns)
    guesses = clf.posterior_.logits(clf.posterior_.spec.schema.read(TEXTS), ("guesses",))
    assert (guesses.mean(axis=0).argmax(axis=0) == NEAREST).mean() > 0.9
    np.testing.assert_array_equal(clf.posterior_.rows.in_order()[:, -2], NEAREST)
    assert len(clf.summary())
    clf.save(tmp_path / "fit.nc")
    again = hb.load(tmp_path / "fit.nc")
    assert again.columns == columns
    new = ["dog dog", "", "car zebra"]
    np.testing.assert_array_equal(again.predict_proba(new), clf.predict_proba(new))


def test_numbers_are_no_names(folder):
    model = hb.hybrid_model(TEXTS, some_labels([0, 1]), columns={"text": hb.Text(folder)})
    assert "trust" not in model.priors


def test_a_campaign_finds_known_classes_by_their_names(folder):
    X = pd.DataFrame({"text": TEXTS})
    table = Table(X, columns={"text": hb.Text(folder)}, text_kinds=TEXT_KINDS)
    labels, free = np.full(80, None), np.arange(80)
    leads = LIKENESS[:, 1] - LIKENESS[:, 0]
    picked = leads[pick_guessed(table, NAMES, labels, free, 5)]
    np.testing.assert_allclose(np.sort(picked), [leads.min(), leads.max()], atol=1e-5)
    assert pick_guessed(table, [], labels, free, 5) == []


def test_words_echo_only_guesses_that_they_foretell_and_that_enough_rows_have():
    rng = np.random.default_rng(0)
    codes = np.r_[np.arange(197) % 2, 2, 2, 2]
    bags = sparse.csr_array(rng.random((200, 3)) + np.eye(3)[codes])
    logits = predict_echo(fit_echo(bags, codes, np.arange(200), 3), bags)
    np.testing.assert_array_equal(logits[:197, :2].argmax(axis=1), codes[:197])
    assert not logits[:, 2].any()
    assert fit_echo(bags, rng.permutation(codes), np.arange(200), 3) is None


def test_a_rival_does_not_give_away_the_only_label_of_a_class():
    """The texts are noise, so a row's own class should be no likelier than the others."""
    rng = np.random.default_rng(0)
    bags = sparse.csr_array(rng.poisson(0.05, (400, 200)).astype(float))
    votes = np.eye(400, 30)
    logits = fit_rival(Multinomial, bags, votes, np.arange(400), None).logits[:30]
    leads = (np.diag(logits) - logits.mean(axis=1)) / logits.std(axis=1)
    assert abs(leads.mean()) < 0.5
