import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import hybridbayes as hb
from hybridbayes.present.plots.calibration import draw_calibration

from ..helpers import blobs, quick_fit

ODD = r"$\nonsense$"  # matplotlib fails on this unless it is kept as text


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


@pytest.fixture(scope="module")
def jodig():
    X, y, _ = blobs(n_labeled=80, classes=("_a", ODD))
    return quick_fit(
        X.assign(x2=np.random.default_rng(0).exponential(size=120) ** 2).rename(
            columns={"x0": ODD}
        ),
        y,
        hb.JoDiGClassifier,
        coupling=1,
    )


def texts(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.findobj(Text)]


def test_coupling(fitted, jodig, ax):
    assert hb.plot_coupling(fitted, ax=ax) is ax
    heights, edges, _ = ax.patches[0].get_data()
    np.testing.assert_allclose(
        heights, np.histogram(fitted.idata_["posterior"]["rho"], edges, density=True)[0]
    )
    assert "prior" in texts(ax)
    with pytest.raises(ValueError, match="fixed"):
        hb.plot_coupling(jodig)


@pytest.mark.parametrize(
    "plot", [hb.plot_boundary, hb.plot_coupling, hb.plot_effects, hb.plot_screening]
)
def test_an_unfitted_estimator_is_told_to_fit(plot):
    with pytest.raises(NotFittedError):
        plot(hb.JoDiGClassifier())


def test_calibration_has_a_point_and_an_interval_for_each_bin(ax):
    second = np.tile([0.9, 0.2], 12)
    truth = np.ravel([[1] * 9 + [0] * 3, [1] * 2 + [0] * 10], order="F")
    draw_calibration(np.column_stack([1 - second, second]), truth, np.array(["a", "b"]), ax)
    points = [line.get_xydata()[0] for line in ax.lines[1:]]
    np.testing.assert_allclose(points, [[0.2, 2 / 12], [0.9, 9 / 12]])
    bounds = ax.collections[1].get_segments()[0][:, 1]
    np.testing.assert_allclose(stats.beta.cdf(bounds, 9.5, 3.5), [0.055, 0.945])


def test_effects(jodig, ax):
    assert hb.plot_effects(jodig, ax=ax) is ax
    summary = jodig.summary()
    drawn = dict(
        zip(
            [label.get_text() for label in ax.get_yticklabels()],
            ax.lines[-1].get_xdata(),
            strict=True,
        )
    )
    assert drawn == pytest.approx(dict(summary["mean"] * summary.column_sd))
    assert f"_a vs {ODD}" in texts(ax)


def test_clear_effects_come_first_and_nothing_covers_them():
    X, y, _ = blobs(n_labeled=80)
    long = "the result of the test that was taken on the morning after the patient was admitted"
    X = X.rename(columns={"x0": long}).assign(rare=np.where(np.arange(120) < 3, "y", "n"))
    clf = quick_fit(X, y, coupling=0)
    ax, summary = hb.plot_effects(clf), clf.summary()
    ax.figure.canvas.draw()
    clarity = summary["mean"].abs() / (summary.upper - summary.lower)
    expected = (summary["mean"] * summary.column_sd.fillna(1))[clarity.nlargest(4).index]
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), expected)
    assert not ax.get_legend().get_window_extent().overlaps(ax.bbox)
    assert ax.bbox.width > 0.45 * ax.figure.bbox.width
    plt.close("all")


def test_effect_curve(jodig, ax):
    assert hb.plot_effect_curve(jodig, ODD, ax=ax) is ax
    x, p = ax.lines[0].get_data()
    difference = jodig.effect(ODD, [x[0], x[12]])["mean"][x[12], "_a", "risk_difference"]
    assert p[12] - p[0] == pytest.approx(difference)
    assert ODD in texts(ax)


def test_effect_curve_of_a_category(fitted, table, ax):
    hb.plot_effect_curve(fitted, "kind", ax=ax)
    expected = [fitted.predict_proba(table[0].assign(kind=k))[:, 1].mean() for k in "abc"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), expected)
    assert {"a", "b", "c"} <= set(texts(ax))


def test_boundary_names_each_of_nine_regions(ax):
    codes = np.arange(180) % 9
    X = np.random.default_rng(0).normal(np.column_stack([codes % 3, codes // 3]), 0.2)
    clf = quick_fit(X, np.array(list("abcdefghi"))[codes], coupling=0, chains=1)
    hb.plot_boundary(clf, ax=ax)
    places = {text.get_text(): text.get_position() for text in ax.texts}
    assert list(clf.predict(list(places.values()))) == list(places) == list("abcdefghi")


def test_boundary(jodig, ax):
    assert hb.plot_boundary(jodig, ax=ax) is ax
    assert {ODD, "_a", "x1", "89% band"} <= set(texts(ax))
    assert [len(points.get_offsets()) for points in ax.collections[-3:]] == [40, 40, 40]
    on_line = pd.DataFrame(ax.collections[1].get_paths()[0].vertices, columns=[ODD, "x1"])
    p = jodig.predict_proba(on_line.assign(x2=jodig.summary().reference["x2"]))
    np.testing.assert_allclose(p, 0.5, atol=0.01)
    for columns in ["x1", "x9"], ["x1", "x1"], ["x1", "x1", "x2"]:
        with pytest.raises(ValueError, match="columns must be two"):
            hb.plot_boundary(jodig, columns=columns)


def test_boundary_shows_vague_and_disputed_labels_as_unlabeled(fitted, table):
    answers = {"a": ["no", "yes", "no", None] * 10, "b": ["no", "yes", "yes", None] * 10}
    X, raters = table[0][:4], pd.DataFrame(answers, table[0].index[:40])
    rated = quick_fit(table[0][:40], raters, coupling=0)
    for clf, y in (fitted, ["no", "yes", {"no", "yes"}, None]), (rated, raters[:4]):
        dots = hb.plot_boundary(clf, X, y).collections[-3:]
        assert [len(part.get_offsets()) for part in dots] == [2, 1, 1]
    plt.close("all")


def test_screening(jodig, fitted, ax):
    assert hb.plot_screening(jodig, ax=ax) is ax
    titles = dict(panel.get_title().split("\n") for panel in ax.child_axes)
    assert {name: title.split(",")[0] for name, title in titles.items()} == dict(
        jodig.partition_.block
    )
    assert titles["x2"].startswith("discriminative")
    assert ODD in texts(ax)
    with pytest.raises(ValueError, match="JoDiG"):
        hb.plot_screening(fitted)


def test_learning_curve(ax):
    X, y, _ = blobs(121, n_labeled=61)
    table = hb.learning_curve({ODD: LogisticRegression()}, X, y, n_labeled=[4, 10, 30], cv=3)
    assert hb.plot_curve(table, ax=ax) is ax
    (line,), scores = ax.lines, table.groupby("n_labeled").score
    np.testing.assert_allclose(line.get_xydata(), scores.mean().reset_index())
    assert ax.collections[0].get_paths()[0].vertices[:, 1].min() == pytest.approx(
        (scores.mean() - scores.sem()).min()
    )
    assert {ODD, "labeled rows"} <= set(texts(ax))


def test_validation_curve_over_mixed_values(ax):
    X, y, _ = blobs()
    table = hb.validation_curve(
        LogisticRegression(), X, y, param_name="class_weight", param_range=[None, "balanced"]
    )
    table.loc[0, "converged"] = False
    assert {"None", "balanced", "class_weight", "a fit failed a check"} <= set(
        texts(hb.plot_curve(table, ax=ax))
    )


def test_screenings_titles_stay_apart_in_a_small_axes():
    X, y, _ = blobs(d=8, n_labeled=120)
    clf = quick_fit(X.add_prefix("a rather long name for column "), y, hb.JoDiGClassifier)
    ax = hb.plot_screening(clf, ax=plt.subplots(figsize=(4, 3))[1])
    ax.figure.canvas.draw()
    boxes = [panel.title.get_window_extent() for panel in ax.child_axes]
    assert not any(a.overlaps(b) for i, a in enumerate(boxes) for b in boxes[:i])
