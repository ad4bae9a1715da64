from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, BboxTransformTo
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import hybridbayes as hb
from hybridbayes.present.plots.calibration import draw_calibration
from hybridbayes.present.plots.effects import _strongest_first

from ..helpers import blobs, many_classes, quick_fit, with_made_up_draws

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


def shown_ticks(axis):
    low, high = sorted(axis.get_view_interval())
    ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
    return [label for at, label in ticks if low <= at <= high]


def assert_legible(ax):
    """Every label is inside the figure and clear of the others, and the data keep some room."""
    figure = ax.figure
    figure.draw_without_rendering()
    labels = [ax.title, *ax.texts, *(panel.title for panel in ax.child_axes)]
    if ax.axison:
        labels += [ax.xaxis.label, ax.yaxis.label, *shown_ticks(ax.xaxis), *shown_ticks(ax.yaxis)]
    if legend := ax.get_legend():
        labels += [legend.get_title(), *legend.get_texts()]
        entries = [text.get_text() for text in legend.get_texts()]
        assert len(set(entries)) == len(entries)
        assert not legend.get_window_extent().overlaps(ax.bbox)
    outlines = [(label.get_text(), outline(label)) for label in labels if label.get_text()]
    for text, path in outlines:
        assert figure.bbox.padded(1).count_contains(path.vertices) == len(path), text
    for (text, path), (other_text, other_path) in combinations(outlines, 2):
        assert not path.intersects_path(other_path), (text, other_text)
    n_rows, n_columns = ax.get_gridspec().get_geometry()
    assert (ax.bbox.size > 0.2 * figure.bbox.size / [n_columns, n_rows]).all()


def outline(label):
    """The rendered rectangle, which is turned with a slanted label."""
    if label.get_rotation() != 45:
        return Path.unit_rectangle().transformed(BboxTransformTo(label.get_window_extent()))
    label.set_rotation(0)
    level = outline(label)
    label.set_rotation(45)
    anchor = label.get_transform().transform(label.get_position())
    return level.transformed(Affine2D().rotate_deg_around(*anchor, 45))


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


def test_strong_effects_come_first_and_nothing_covers_them():
    X, y, _ = blobs(n_labeled=80)
    long = "the result of the test that was taken on the morning after the patient was admitted"
    X = X.rename(columns={"x0": long}).assign(rare=np.where(np.arange(120) < 3, "y", "n"))
    clf = quick_fit(X, y, coupling=0)
    ax = hb.plot_effects(clf)
    ax.figure.canvas.draw()
    assert ax.get_yticklabels()[-1].get_text() == "rare: y vs n"
    assert_legible(ax)
    assert ax.bbox.width > 0.45 * ax.figure.bbox.width
    plt.close("all")


def test_a_negligible_effect_comes_last_however_narrow_its_interval():
    effects = {
        "negligible": (0.02, 0.01, 0.03),
        "unknown": (1.5, -3, 6),
        "strong": (3, -0.1, 6),
        "strong and sure": (-3, -4, -2),
        "modest": (0.8, 0.5, 1.1),
    }
    order = _strongest_first(np.array(list(effects.values()))[:, None])
    expected = ["strong and sure", "strong", "modest", "unknown", "negligible"]
    assert [list(effects)[i] for i in order] == expected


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
    assert list(clf.predict(list(places.values()))) == list(places)
    assert sorted(places) == list("abcdefghi")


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


AMOUNT = "Amount in $ paid less the amount in $ refunded in a last year"
DAYS = "days_since_the_customer_last_logged_in_to_the_mobile_app_v2"
DESK = "The branch or the channel through which the ticket came to us"


def long_names(n):
    return np.array(
        [f"Refund of $5 to $50 asked_for_after_the_card_was_declined {k:02}" for k in range(n)]
    )


@pytest.fixture(scope="module", params=[2, 7, 77])
def wordy(request):
    """A fit and its table, in which every name has about 60 characters."""
    n_classes = request.param
    X, _, _ = many_classes(n_classes, n=308, d=2)
    X = pd.DataFrame({AMOUNT: 1e5 + 2e4 * X.x0, DAYS: X.x1, DESK: np.resize(long_names(12), 308)})
    truth = np.resize(long_names(n_classes), len(X))
    return with_made_up_draws(X, truth, truth, n_draws=20, smooth=False), X


@pytest.fixture(params=["its own figure", "a plain figure"])
def place(request):
    yield None if request.param == "its own figure" else plt.subplots()[1]
    plt.close("all")


WORDY_PLOTS = {
    "boundary": lambda fit, X, ax: hb.plot_boundary(fit, ax=ax),
    "effects": lambda fit, X, ax: hb.plot_effects(fit, ax=ax),
    "number": lambda fit, X, ax: hb.plot_effect_curve(fit, AMOUNT, X=X[:5], ax=ax),
    "levels": lambda fit, X, ax: hb.plot_effect_curve(fit, DESK, X=X[:5], ax=ax),
    "explanation": lambda fit, X, ax: hb.plot_explanation(fit, X, ax=ax),
}


@pytest.mark.parametrize("plot", WORDY_PLOTS)
def test_long_names_can_be_read(wordy, plot, place):
    assert_legible(WORDY_PLOTS[plot](*wordy, place))


def test_effects_that_have_no_room_are_left_out_and_their_neighbour_stays(wordy):
    left, right = plt.subplots(1, 2, figsize=(14, 3.5))[1]
    before = left.bbox.bounds
    hb.plot_effects(wordy[0], ax=right)
    assert_legible(right)
    names = [label.get_text() for label in right.get_yticklabels()]
    assert f"The {len(set(names))} strongest of" in right.get_title()
    assert left.bbox.bounds == before
    assert not right.get_tightbbox().overlaps(left.bbox)
    plt.close("all")


def test_a_curve_with_long_names_can_be_read(place):
    axes = {"model": long_names(12), "param_value": long_names(8), "split": [0, 1]}
    table = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    table = table.assign(n_labeled=9, n_unlabeled=9, metric=DAYS, score=table.index, converged=True)
    ax = hb.plot_curve(table, ax=place)
    assert_legible(ax)
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == 12


def test_screening_with_long_names_can_be_read(place):
    X, y, _ = blobs(d=7, n_labeled=120, classes=long_names(7))
    clf = quick_fit(X.add_prefix(DAYS), y, hb.JoDiGClassifier, coupling=0, chains=1)
    assert_legible(hb.plot_screening(clf, ax=place))


def test_calibration_with_a_long_name_can_be_read():
    ax = plt.subplots(figsize=(4, 3.6))[1]
    draw_calibration(np.full((24, 2), 0.5), np.arange(24) % 2, long_names(2), ax)
    assert_legible(ax)
    plt.close("all")
