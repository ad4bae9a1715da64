"""Free text, and sparse counts of words."""

import zlib

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import log_loss
from sklearn.naive_bayes import MultinomialNB

import hybridbayes as hb
from hybridbayes.shapes.text.kinds import TEXT_KINDS
from hybridbayes.shapes.text.mixtures import Multinomial
from hybridbayes.shapes.text.rivals import fit_rival
from hybridbayes.table.encoders import words
from hybridbayes.table.encoders.markup import without_markup
from hybridbayes.table.encoders.words import choose_words, count_words, weigh, words_in
from hybridbayes.table.table import Table

from ..helpers import quick_fit, read
from ..table.columns import TRUTH, X, Y, encoder_of, notes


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


def test_the_word_model_is_naive_bayes():
    texts = notes(TRUTH[:40])
    counts, vocabulary = count_words(texts)
    kept, shares = choose_words(counts, np.arange(40))
    bags = weigh(counts[:, kept], shares)
    theirs = TfidfVectorizer(sublinear_tf=True, vocabulary=vocabulary[kept]).fit_transform(texts)
    np.testing.assert_allclose(bags.toarray(), theirs.toarray(), atol=1e-6)
    votes, fit = np.eye(2)[np.arange(40) % 2], MultinomialNB(alpha=0.05).fit
    weights, _ = fit_rival(Multinomial, bags, votes, np.arange(40), None)
    np.testing.assert_allclose(weights.T, fit(bags, TRUTH[:40]).feature_log_prob_)


def training_outputs(texts, y):
    """In the table's order."""
    return read(pd.DataFrame({"a": texts}), y)[2].in_order()


@pytest.mark.parametrize("n_labeled", [9, 40, 200])
def test_no_training_row_rests_on_its_own_label(n_labeled):
    texts = notes(TRUTH)
    y = np.where(np.arange(200) < n_labeled, np.arange(200) % 3, None)
    before = training_outputs(texts, y)
    for row in 0, 4, 8:
        after = training_outputs(texts, np.where(np.arange(200) == row, (row + 1) % 3, y))
        np.testing.assert_allclose(after[row], before[row], atol=1e-9)
        assert not np.allclose(after, before, atol=1e-3)


def test_no_row_rests_on_the_label_of_its_copy():
    texts, y = notes(TRUTH[:100]) * 2, np.tile(Y[:100], 2)
    flipped = np.where(np.arange(200) % 100 == 0, "yes", y)
    np.testing.assert_allclose(
        training_outputs(texts, flipped)[0], training_outputs(texts, y)[0], atol=1e-9
    )


@pytest.mark.filterwarnings("ignore:.*Pareto")
def test_shuffled_labels_score_as_chance():
    stock, claimed, losses = np.array([f"word{i}" for i in range(400)]), [], []
    for rng in map(np.random.default_rng, range(5)):
        texts = [" ".join(rng.choice(stock, 10)) for _ in range(500)]
        truth = rng.permutation(500) % 4
        clf = quick_fit(texts, np.where(np.arange(500) < 40, truth, None))
        claimed.append(clf.evaluate(max_refits=0).loc["accuracy", "mean"])
        losses.append(log_loss(truth[40:], clf.predict_proba(texts[40:])))
    assert np.mean(claimed) < stats.binom(200, 0.25).ppf(0.999) / 200
    assert np.mean(losses) < np.log(4) + 0.2


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("hepatitis B", "hepatitis C"),
        ("type 1", "type 2"),
        ("fine :)", "fine :("),
        ("fine:D", "fine D"),
        ("café ;-)", "café"),
        ("ER+ tumour", "ER- tumour"),
        ("C++", "C#"),
        ("good ⭐", "good"),
    ],
)
def test_short_signs_are_words(one, other):
    assert set(words_in(one)) != set(words_in(other))


def test_a_smiley_is_one_word_with_or_without_its_nose_and_no_part_of_an_address():
    assert words_in(":-)") == words_in(":)") == [":)"]
    assert words_in("http://a.org at 10:30") == ["http", "a", "org", "at", "10", "30"]


@pytest.mark.parametrize(
    ("marked", "seen"),
    [
        ('<div class="m"><span style="x:1">fish &amp; chips</span>&nbsp;</div>', "fish & chips"),
        ("<p>one</p><P>two<br/>th<b>re</b>e</P><o:p></o:p>", "one two three"),
        ("<!DOCTYPE html><style>p {color: red}</style><!-- note -->hello", "hello"),
        ("a <b and c> d, <name>, <ann@example.org>, R&D &copy 2", None),
    ],
)
def test_markup_goes_and_all_else_stays(marked, seen):
    assert without_markup(marked).split() == (seen or marked).split()


def test_markup_around_some_messages_changes_nothing():
    texts = notes(TRUTH)
    marked = [f'<p class="a">{text}</p>' if i % 3 else text for i, text in enumerate(texts)]
    np.testing.assert_array_equal(training_outputs(marked, Y), training_outputs(texts, Y))


def combined(join, *stocks, n=400):
    rng = np.random.default_rng(0)
    return [join.join(rng.choice(stock.split()) for stock in stocks) for _ in range(n)]


RANKS = "Senior Junior Lead Chief Trainee Deputy Head Assistant"
JOBS = "Nurse Clerk Engineer Analyst Cook Driver Teacher Buyer Porter Editor"
NUMBERS = " ".join(map(str, range(40)))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (notes(TRUTH) * 2, "text"),
        (notes(TRUTH) * 12, "text"),
        (combined(" ", RANKS, JOBS), "text"),
        (combined(" ", RANKS, JOBS, n=30), "text"),
        (combined("|", RANKS, JOBS, JOBS), "text"),
        (combined(";", RANKS.lower(), JOBS.lower()), "text"),
        (combined(" ", "Senior Junior", "Nurse Clerk Cook"), "category"),
        (combined(" ", "Ward", NUMBERS), "category"),
        (combined("-", "A B C", NUMBERS, n=2000), "category"),
    ],
)
def test_which_columns_are_text(cells, kind):
    assert encoder_of(cells).kind == kind


def test_a_column_of_names_is_no_text():
    table = pd.DataFrame({"patient name": combined(" ", RANKS, JOBS, n=2000)})
    assert Table(table, text_kinds=TEXT_KINDS).schema.encoders[0].kind == "category"


def test_a_word_needs_five_distinct_rows():
    texts = notes(TRUTH)
    carried_over = "seen by the night team about a rash on the left arm rn4471923"
    texts[:4] = [f"{text} fourfold" for text in texts[:4]]
    texts[4:9] = [f"{text} fivefold" for text in texts[4:9]]
    texts[9:17] = [f"{carried_over} day {day}" for day in range(8)]
    kept = set(encoder_of(texts).state["words"])
    assert kept & {"fourfold", "fivefold", "rn4471923"} == {"fivefold"}


def test_a_class_of_one_label_gives_no_text_away():
    texts = notes(TRUTH)
    counts, _ = count_words(texts)
    bags = weigh(counts, np.full(counts.shape[1], 0.5))
    votes = np.pad(np.eye(2), [(0, 198), (0, 0)])
    weights, _ = fit_rival(Multinomial, bags, votes, np.arange(200), None)
    raised = (weights > weights.min(axis=0)).sum(axis=0)
    assert raised.min() > 2 * len(set(texts[0].split()))


@pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")
def test_a_groups_own_words_do_not_give_its_labels_away():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(16), 8)  # a word needs five rows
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
        Table(sparse.csr_array(X), text_kinds=TEXT_KINDS)
