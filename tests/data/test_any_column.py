"""Text, dates, ordered levels, many levels, IDs and sparse counts."""

import datetime
import io
import sys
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

from ..helpers import blobs, quick_fit, same_model

X, Y, TRUTH = blobs(200, 2, 30, gap=1)
TOPICS = {
    "no": "refund invoice charge card billing fee",
    "yes": "crash error freeze reboot bug screen",
}


def notes(classes, seed=0, join=" ", spell=str):
    rng, common = np.random.default_rng(seed), [f"word{i}" for i in range(60)]
    return [
        join.join(
            map(spell, rng.permutation([*rng.choice(TOPICS[k].split(), 3), *rng.choice(common, 6)]))
        )
        for k in classes
    ]


def encoder_of(cells, **options):
    return Table(pd.DataFrame({"a": cells}), **options).schema.encoders[0]


@pytest.fixture(scope="module")
def export():
    table = X.assign(
        notes=notes(TRUTH),
        seen=pd.date_range("2021", periods=200, freq="125h").astype(str)[np.arange(200) * 37 % 200],
    )
    table["ticket"] = [f"T-{i}" for i in range(200)]
    table.loc[::9, "notes"] = None
    table.loc[[1, 2], "notes"] += " Zzyzx"
    with pytest.warns(UserWarning, match="an ID: 'ticket'") as caught:
        clf = quick_fit(table, Y)
    assert len(caught) == 1
    return table, clf


def test_a_raw_export_is_fitted_described_and_summarised(export):
    table, clf = export
    assert log_loss(TRUTH, clf.predict_proba(table.assign(notes=notes(TRUTH, 1)))) < 0.2
    for line in "notes (72 words)", "seen (trend, year, week, day)", "ticket (an ID)", "columns={":
        assert line in str(clf.model_)
    effects = clf.summary().loc["notes"].set_index("level")["mean"]
    assert set(effects.nlargest(6).index) == set(TOPICS["yes"].split())
    assert set(effects.nsmallest(6).index) == set(TOPICS["no"].split())


def test_every_answer_and_plot_takes_it(export):
    table, clf = export
    assert (
        clf.effect("notes", ["refund", "crash"]).loc[("crash", "yes", "risk_difference"), "lower"]
        > 0.3
    )
    assert clf.prevalence(table)["mean"].yes == pytest.approx(0.5, abs=0.05)
    assert clf.evaluate()["mean"].roc_auc > 0.9
    assert clf.novelty(table[:1].assign(notes="wholly other matters")).item() == 1
    assert clf.suggest_labels(table, 20).min() >= 30
    assert not clf.diagnose().doubts
    for plot in hb.plot_effects, hb.plot_boundary, hb.plot_coupling:
        assert plot(clf).has_data()
    assert all(hb.plot_effect_curve(clf, name).has_data() for name in ("notes", "seen"))
    plt.close("all")


def test_a_file_holds_no_rare_word(export, tmp_path):
    table, clf = export
    clf.save(tmp_path / "fit.nc", include_data=True)
    assert b"zzyzx" not in (tmp_path / "fit.nc").read_bytes().lower()
    assert b"reboot" in (tmp_path / "fit.nc").read_bytes()
    np.testing.assert_array_equal(
        hb.load(tmp_path / "fit.nc").predict_proba(table), clf.predict_proba(table)
    )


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


@pytest.mark.parametrize(
    "spell",
    [
        lambda t: t.astype(str),
        lambda t: t.strftime("%Y-%m-%dT%H:%M:%S+01:00"),
        lambda t: t.strftime("%d %b %Y %H:%M"),
        lambda t: t.tz_localize("Asia/Tokyo"),
        lambda t: t.to_pydatetime(),
        lambda t: pd.read_csv(io.StringIO(t.to_frame().to_csv(index=False)))["0"],
    ],
)
def test_a_date_is_the_same_however_it_is_written(spell):
    times = pd.date_range("2020", periods=60, freq="211h").insert(3, pd.NaT)
    cells = pd.Series(spell(times)).dropna()
    expected = Table(pd.DataFrame({"a": times.dropna()})).raw
    np.testing.assert_allclose(Table(pd.DataFrame({"a": cells})).raw, expected)


def test_cycles_are_those_that_the_dates_span():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(i) for i in range(60)]
    assert encoder_of(days).describe() == "a (trend, week)"
    assert encoder_of([f"{h}:30:00" for h in range(24)]).describe() == "a (trend, day)"


def test_dates_predict_and_later_ones_do_not_run_to_certainty():
    rng, seen = np.random.default_rng(0), pd.Series(pd.date_range("2024-01-01", periods=150))
    clf = quick_fit(
        seen.to_frame("seen"),
        rng.logistic(size=150) < np.linspace(-2, 2, 150) + 3 * (seen.dt.day_of_week > 4),
    )
    later = pd.DataFrame(
        {"seen": pd.to_datetime(["2024-01-03", "2024-01-06", "2024-05-29", "2224-06-02"])}
    )
    early, weekend, last, far = clf.predict_proba(later)[:, 1]
    assert early + 0.2 < min(weekend, last)
    assert far == pytest.approx(last, abs=0.02)  # both are Wednesdays


def test_ordered_levels_are_read_as_their_ranks():
    order = ["none", "low", "mid", "high"]
    ranks = np.arange(200) % 4
    grade = pd.Categorical.from_codes(ranks, order, ordered=True)
    expected = hb.hybrid_model(X.assign(grade=ranks), Y)
    assert same_model(hb.hybrid_model(X.assign(grade=grade), Y), expected)
    clf = quick_fit(X.assign(grade=np.array(order)[ranks]), Y, columns={"grade": order})
    assert same_model(clf.model_, expected)
    assert list(clf.summary().loc["grade", "level"]) == order[1:]
    with pytest.raises(ValueError, match="'high', which is not among"):
        hb.hybrid_model(X.assign(grade=grade), Y, columns={"grade": order[:3]})


def test_many_levels_are_pooled():
    rng = np.random.default_rng(0)
    code = np.where(rng.random(2000) < 0.4, rng.integers(2, size=2000), rng.integers(2, 1500, 2000))
    ill = rng.random(2000) < np.select([code == 0, code == 1], [0.1, 0.9], 0.5)
    table = pd.DataFrame({"postcode": [f"AB{c} 1XY" for c in code]})
    clf = quick_fit(table, np.where(table.index < 200, ill, None))
    assert "pooled levels" in str(clf.model_)
    p = clf.predict_proba(table)[:, 1]
    assert (
        p[code == 0].mean()
        < 0.25
        < p[code > 1].min()
        < p[code > 1].max()
        < 0.75
        < p[code == 1].mean()
    )


@pytest.mark.slow
def test_a_pretrained_encoder(tmp_path, monkeypatch):
    from hybridbayes.data.encoders import pretrained

    texts = [
        f"My {a} {verb}."
        for verb in ("is hungry", "ran off", "is asleep", "is old")
        for a in ("dog", "car", "puppy", "truck", "cat", "van")
    ]
    y = np.where(np.arange(24) < 12, np.arange(24) % 2, None)
    columns = {"text": hb.Text("sentence-transformers/all-MiniLM-L6-v2")}
    clf = quick_fit(texts, y, columns=columns)
    new = ["The kitten purrs.", "A lorry needs diesel."]  # of no word that it has seen
    assert list(clf.predict(new)) == [0, 1]
    assert len(clf.summary())
    clf.save(tmp_path / "fit.nc")
    monkeypatch.setattr(pretrained._Model, "_run", lambda *_: pytest.fail("encoded a text again"))
    np.testing.assert_array_equal(
        hb.load(tmp_path / "fit.nc").predict_proba(new), clf.predict_proba(new)
    )
    model = pretrained._load(columns["text"].model)
    monkeypatch.setattr(model, "fingerprint", -model.fingerprint)
    with pytest.raises(ValueError, match="another model"):
        hb.load(tmp_path / "fit.nc").predict(new)


def test_a_missing_model_or_extra_says_what_to_do(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="ONNX"):
        encoder_of(notes(TRUTH), columns={"a": hb.Text(tmp_path)})
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"\[text\]"):
        encoder_of(notes(TRUTH), columns={"a": hb.Text(tmp_path)})
