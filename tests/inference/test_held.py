import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, special, stats
from sklearn.metrics import log_loss

import hybridbayes as hb
from hybridbayes.backend.kernels.kernel import run
from hybridbayes.backend.kernels.stretch import _stretch_routine
from hybridbayes.inference.held.curvature import Curvature
from hybridbayes.inference.held.regression import Regression
from hybridbayes.model.terms import encoded

SHORT = {"draws": 200, "chains": 2, "random_state": 0, "progressbar": False}
K = 10
pytestmark = pytest.mark.filterwarnings("ignore:.*(R-hat|ESS|effective)")


def blobs(n, seed=0, apart=2.5):
    """Overlapping classes: a table, its classes, and each row's true probabilities."""
    centres = np.random.default_rng(0).normal(0, apart, (K, 4))
    rng = np.random.default_rng(seed + 1)
    truth = np.arange(n) % K
    X = centres[truth] + rng.normal(size=(n, 4))
    p = special.softmax(-((X[:, None] - centres) ** 2).sum(axis=2) / 2, axis=1)
    return pd.DataFrame(X, columns=list("abcd")), truth, p


def notes(truth, seed=0):
    """Texts in which one word in three belongs to the class."""
    rng = np.random.default_rng(seed)
    own, other = rng.integers(6, size=(2, len(truth), 12)), rng.integers(200, size=(len(truth), 12))
    words = np.where(rng.random(other.shape) < 1 / 3, 200 + 6 * truth[:, None] + own[0], other)
    return [" ".join(f"w{word}" for word in row) for row in words]


def some(truth, count=60):
    return np.where(np.arange(len(truth)) < count, truth.astype(object), None)


def loss(clf, X, truth):
    return -np.log(clf.predict_proba(X)[np.arange(len(truth)), truth]).mean()


@pytest.fixture(scope="module")
def fit():
    X, truth, _ = blobs(3000)
    return hb.HybridClassifier(random_state=0, progressbar=False).fit(X, some(truth))


def test_each_line_is_stretched_along_its_own_directions():
    rng = np.random.default_rng(0)
    directions, gains, given = rng.random((3, 2, 5)), rng.random((3, 2)), rng.random((3, 5))
    (found,) = run(_stretch_routine, [directions.reshape(6, 5), gains, given], [given.shape])
    matrix = linalg.block_diag(*(v.T * g @ v for v, g in zip(directions, gains, strict=True)))
    np.testing.assert_allclose(found.ravel(), given.ravel() + matrix @ given.ravel())


def test_the_curvature_is_the_inverse_of_each_class_s_precision():
    rng = np.random.default_rng(0)
    design, rows = rng.normal(size=(12, 7)).astype("f"), rng.uniform(0.1, 1, (2, 7)).astype("f")
    exact = np.linalg.inv([np.eye(12) + design * of_class @ design.T for of_class in rows])
    curvature, slopes = Curvature(design, rows), rng.normal(size=(2, 12)).astype("f")
    np.testing.assert_allclose(curvature.solve(slopes), np.matvec(exact, slopes), atol=1e-4)
    np.testing.assert_allclose(np.cov(curvature.draw(rng, 40_000)[:, 1].T), exact[1], atol=0.02)


def test_the_residuals_are_the_slopes_of_the_weighted_log_likelihood():
    X, truth, _ = blobs(30)
    counts = 1 + np.arange(30) % 3
    model = hb.hybrid_model(X, truth, coupling=0, sample_weight=counts)

    def log_likelihood(logits):
        p = special.softmax(logits.reshape(K, 30), axis=0).T
        return -log_loss(truth, p, sample_weight=counts, normalize=False)

    logits = np.random.default_rng(0).normal(size=(K, 30))
    slopes = optimize.approx_fprime(logits.ravel(), log_likelihood, 1e-6)
    residuals, _ = Regression(model.joint, None).residuals(logits)
    np.testing.assert_allclose(residuals.ravel(), slopes, atol=1e-4)


def test_ten_classes_pass_their_checks_and_say_what_was_held(fit):
    diagnosis = fit.diagnose()
    assert diagnosis.ok and diagnosis.inference == "held" and "amplitude" in str(diagnosis)
    assert fit.idata_["posterior"]["rho"].std() > 0.01
    new, _, p = blobs(500, seed=1)
    assert np.abs(fit.predict_proba(new) - p).sum(axis=1).mean() / 2 < 0.15


@pytest.mark.slow
def test_it_agrees_with_a_run_that_holds_nothing(fit):
    X, truth, _ = blobs(3000)
    free = hb.HybridClassifier(inference="fast", **SHORT | {"draws": 1000}).fit(X, some(truth))
    held, whole = (clf.predict_proba_draws(blobs(200, seed=1)[0]) for clf in (fit, free))
    sample = "chain", "draw"
    assert np.abs(held.mean(sample) - whole.mean(sample)).sum() / 200 / 2 < 0.04
    assert 0.75 < held.std(sample).mean() / whole.std(sample).mean() < 1.25


def test_nuts_takes_over_where_classes_overlap_too_much_to_approximate():
    X, truth, _ = blobs(600, apart=1.5)
    diagnosis = hb.HybridClassifier(**SHORT).fit(X, some(truth)).diagnose()
    assert "poor approximation" in diagnosis.tried[0] and diagnosis.inference == "nuts"


def test_a_saved_fit_predicts_the_same(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    again, new = hb.load(tmp_path / "fit.nc"), blobs(50, seed=1)[0]
    np.testing.assert_allclose(again.predict_proba(new), fit.predict_proba(new), atol=1e-6)
    assert again.diagnose().inference == "held"


@pytest.mark.slow
@pytest.mark.parametrize(
    "coupling", [{}, {"coupling": 0}, {"coupling": 1}, {"label_noise": "learn"}]
)
def test_numbers_and_text_with_groups_and_gaps_beat_the_numbers_alone(coupling):
    def table(seed):
        X, truth, p = blobs(500, seed)
        X = X.assign(note=notes(truth, seed), site=np.arange(500) % 7)
        return X.mask(np.eye(500, 6, dtype=bool) & (X.columns != "site")), truth, p

    (X, truth, _), (new, later, p) = table(0), table(1)
    clf = hb.HybridClassifier(
        blocks=[hb.Group("site")], columns={"note": "text"}, **coupling, **SHORT
    )
    diagnosis = clf.fit(X, some(truth, 100)).diagnose()
    assert diagnosis.inference == "held" and diagnosis.min_ess > 50
    assert loss(clf, new, later) < -np.log(p[np.arange(500), later]).mean()


@pytest.mark.slow
def test_shuffled_labels_teach_nothing():
    (X, truth, _), (new, later, _) = blobs(500), blobs(500, seed=1)
    X, new = X.assign(note=notes(truth)), new.assign(note=notes(later, 1))
    shuffled = np.r_[np.random.default_rng(0).permutation(truth[:100]), truth[100:]]
    clf = hb.HybridClassifier(columns={"note": "text"}, **SHORT).fit(X, some(shuffled, 100))
    assert loss(clf, new, later) == pytest.approx(np.log(K), abs=0.2)


def test_rivals_give_the_same_logits_apart_as_in_the_design(monkeypatch):
    truth = np.arange(300) % K
    X = pd.DataFrame({"note": notes(truth)})
    apart = hb.hybrid_model(X, some(truth), columns={"note": "text"})
    prior = apart.sample_prior_predictive(5, random_seed=0)
    expected = apart.predict_proba_draws(prior, X)
    monkeypatch.setattr(encoded, "FEW_CLASSES", K)
    within = hb.hybrid_model(X, some(truth), columns={"note": "text"})
    np.testing.assert_allclose(within.predict_proba_draws(prior, X), expected, atol=1e-9)


def test_what_cannot_be_held_is_refused_by_name():
    X, truth, _ = blobs(200)
    ordered = pd.Categorical(some(truth), ordered=True)
    with pytest.raises(ValueError, match="ordered classes"):
        hb.HybridClassifier(inference="held", **SHORT).fit(X, ordered)


@pytest.mark.parametrize("text", [False, True])
def test_a_campaign_picks_doubtful_rows_while_new_classes_turn_up(text):
    X, truth, p = blobs(800)
    X = X.assign(note=notes(truth)) if text else X
    labels = some(truth)
    campaign = hb.Campaign(X, labels, random_state=0)
    asked = []
    for new_class in False, True, False:
        rows = campaign.ask(20).index
        answers = pd.Series(truth[rows], rows)
        if new_class:
            campaign.add_class(K)
            answers.iloc[0] = K
        campaign.tell(answers)
        asked += list(rows)
    assert len(set(asked)) == 60
    assert len(set(truth[asked])) == K
    if not text:  # notes tell the class, so with them the numbers' doubt says nothing
        certainty = p.max(axis=1)
        how = campaign.asked_
        picked = certainty[how.index[how == "telling"]]  # the others are spread out, or random
        passed_over = np.delete(certainty, [*range(60), *asked])
        assert stats.mannwhitneyu(picked, passed_over, alternative="less").pvalue < 0.01
