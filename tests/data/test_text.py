"""Free text, and sparse counts of words."""

import zlib

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import log_loss
from sklearn.naive_bayes import MultinomialNB

import hybridbayes as hb
from hybridbayes.data.encoders import words
from hybridbayes.data.encoders.rivals import word_model
from hybridbayes.data.encoders.words import choose_words, count_words, weigh
from hybridbayes.data.table import Table

from ..helpers import quick_fit
from .columns import TRUTH, X, Y, encoder_of, notes


@pytest.mark.parametrize("kind", ["list", "unspaced", "sparse"])
def test_text_alone(kind, tmp_path):
    style = {"join": "", "spell": lambda w: chr(0x4E00 + zlib.crc32(w.encode()) % 9000)}
    old, new = (notes(TRUTH, seed, **(style if kind == "unspaced" else {})) for seed in (0, 1))
    if kind == "sparse":
        old, new = map(CountVectorizer().fit(old).transform, (old, new))
    clf = quick_fit(
        old,
        np.where(X.index < 8, Y, None),
        hb.JoDiGClassifier if kind == "list" else hb.HybridClassifier,
    )
    assert log_loss(TRUTH, clf.predict_proba(new)) < 0.15
    assert len(clf.summary()) == 20
    assert hb.plot_coupling(clf).has_data()
    plt.close("all")
    clf.save(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(hb.load(tmp_path / "fit.nc").novelty(new), clf.novelty(new))


def test_the_word_model_is_naive_bayes_with_each_label_left_out():
    texts = notes(TRUTH[:40])
    counts, vocabulary = count_words(texts)
    kept, shares = choose_words("a", counts)
    bags = weigh(counts[:, kept], shares)
    theirs = TfidfVectorizer(sublinear_tf=True, vocabulary=vocabulary[kept]).fit_transform(texts)
    np.testing.assert_allclose(bags.toarray(), theirs.toarray(), atol=1e-6)
    weights, logits = word_model(bags, np.eye(2)[np.arange(40) % 2], unlabeled=False)
    fit = MultinomialNB(alpha=0.05).fit
    np.testing.assert_allclose(weights.T, fit(bags, TRUTH[:40]).feature_log_prob_)
    np.testing.assert_allclose(
        logits[:1], bags[:1] @ fit(bags[1:], TRUTH[1:40]).feature_log_prob_.T
    )


@pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")
def test_a_groups_own_words_do_not_give_its_labels_away():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(24), 4)
    texts = [" ".join(f"p{p}w{w}" for w in rng.choice(6, 5)) for p in patient]
    clf = quick_fit(texts, patient % 2)
    assert log_loss(patient % 2, clf.loo_proba(groups=patient)) > 0.6


def test_limits_on_text(monkeypatch):
    with pytest.raises(ValueError, match=r"'a' has a text of 100001 characters"):
        encoder_of([*notes(TRUTH), "x" * 100_001])
    monkeypatch.setattr(words, "MAX_WORDS", 50)
    with pytest.raises(ValueError, match="'a' has 72 different words"):
        encoder_of(notes(TRUTH))
    with pytest.raises(ValueError, match="toarray"):
        Table(sparse.csr_array(X))
