import numpy as np
import pandas as pd
import pytest
from scipy import special

import hybridbayes as hb

from ..helpers import quick_fit


@pytest.mark.parametrize(
    ("column", "values"), [("age", [50, 70, 60]), ("site", ["west", "east", None])]
)
def test_an_effect_compares_probabilities_averaged_over_the_rows(logistic, clinic, column, values):
    table = logistic.effect(column, values, prob=0.5)
    tables = (clinic[0].assign(**{column: value}) for value in values[:2])
    before, after = (logistic.predict_proba_draws(X).mean("row").values[..., 1] for X in tables)
    assert table.index.names == ["value", "class", "measure"]
    assert len(table) == 2 * 2 * 2
    for measure, draws, back in [
        ("odds_ratio", special.logit(after) - special.logit(before), np.exp),
        ("risk_difference", after - before, np.asarray),
    ]:
        expected = back([draws.mean(), *np.quantile(draws, [0.25, 0.75])])
        np.testing.assert_allclose(table.loc[(values[1], "sick", measure)], expected)


def test_for_one_row_it_is_the_logistic_regressions_odds_ratio(loaded, clinic):
    ratio = loaded.effect("age", [50, 60], clinic[0][:1]).loc[(60, "sick", "odds_ratio")]
    slope = loaded.summary().loc["age", ["mean", "lower", "upper"]].astype(float)
    np.testing.assert_allclose(ratio, np.exp(10 * slope), rtol=1e-6)
    with pytest.raises(ValueError, match="Pass X"):
        loaded.effect("age", [50, 60])


def test_groups_can_be_compared_but_are_not_in_the_summary(clinic):
    X, y, _ = clinic
    clf = quick_fit(X, y, coupling=0, blocks=[hb.Group("site")])
    east, west = (clf.predict_proba(X.assign(site=site))[:, 1].mean() for site in ("east", "west"))
    difference = clf.effect("site", ["east", "west"])["mean"]["west", "sick", "risk_difference"]
    assert difference == pytest.approx(west - east)
    assert clf.summary().index.equals(pd.Index(["age", "marker"]))
    with pytest.raises(ValueError, match="levels that have a label"):
        clf.effect("site", ["east", "south"])


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("height", [1, 2], "column must be one of 'age'"),
        ("age", [50], "a baseline and"),
        ("age", 50, "must be a list"),
        ("age", [50, 1e6], "far outside"),
        ("age", [50, "old"], "'old'"),
        ("site", ["east", "south"], "'south' is not among"),
    ],
)
def test_bad_options(logistic, column, values, message):
    with pytest.raises(ValueError, match=message):
        logistic.effect(column, values)
