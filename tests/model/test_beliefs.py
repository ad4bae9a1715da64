"""What a user believes of an odds ratio."""

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb

from ..helpers import quick_fit


def clinic(n, ratio=2.0):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.normal(55, 10, n),
            "marker": rng.normal(size=n),
            "site": rng.choice(list("abc"), n),
        }
    )
    return X, rng.logistic(size=n) < (X.age - 55) / 10 * np.log(ratio) + X.marker


@pytest.mark.parametrize(
    ("column", "values", "three"),
    [("age", (50, 60), False), ("site", ("a", "c"), False), ("age", (50, 60), True)],
)
def test_a_belief_comes_back_from_the_prior(column, values, three):
    X, ill = clinic(200)
    y = (ill * 1 + three * (X.index % 3 == 0)).where(X.index < 30)
    model = hb.hybrid_model(
        X, y, beliefs=[hb.OddsRatio(column, values, between=(1.2, 3.0), class_=1)]
    )
    prior = model.sample_prior_predictive(1500, random_seed=0)
    p = [model.predict_proba_draws(prior, X.assign(**{column: v})) + 1e-300 for v in values]
    first, second = (np.log(q.sel(class_=1) / q.drop_sel(class_=1).sum("class_")) for q in p)
    ratios = np.exp((second - first).mean("row"))
    np.testing.assert_allclose(np.quantile(ratios, [0.055, 0.945]), [1.2, 3.0], rtol=0.15)


@pytest.mark.parametrize("inference", ["fast", "nuts"])
def test_a_belief_holds_against_few_labels_and_gives_way_to_many(inference, tmp_path):
    X, ill = clinic(400, ratio=0.3)
    options = {
        "beliefs": [hb.OddsRatio("age", (50, 60), between=(2, 3))],
        "inference": inference,
        "smooth": False,
    }
    few, many = (quick_fit(X, ill.where(X.index < n), **options) for n in (6, 300))
    ratios = [np.exp(10 * clf.summary().loc["age", "mean"]) for clf in (few, many)]
    assert 1.8 < ratios[0] < 3 and ratios[1] < 0.5
    assert ["belief" in dict(clf.diagnose().notes) for clf in (few, many)] == [False, True]
    few.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(
        hb.load(tmp_path / "fit.nc").predict_proba(X), few.predict_proba(X)
    )


def test_beliefs_that_cannot_work_say_why():
    (X, ill), belief = clinic(60), hb.OddsRatio("age", (50, 60), between=(1.2, 3.0))
    for options, message in [
        ({"coupling": 1, "beliefs": [belief]}, "coupling below 1"),
        ({"beliefs": [hb.OddsRatio("height", (1, 2), (1, 2))]}, "column must be one of"),
        ({"beliefs": [hb.OddsRatio("age", (5e4, 6e4), (1, 2))]}, "Check its unit"),
    ]:
        with pytest.raises(ValueError, match=message):
            hb.hybrid_model(X, ill, **options)
    with pytest.raises(ValueError, match="class_="):
        hb.hybrid_model(X, X.index % 3, beliefs=[belief])
    with pytest.raises(ValueError, match="lower first"):
        hb.OddsRatio("age", (50, 60), between=(3, 1))
