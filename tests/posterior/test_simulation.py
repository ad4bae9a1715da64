import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest

import hybridbayes as hb

from ..helpers import Poisson, blobs, quick_fit


def test_posterior_draws_resemble_the_table_in_its_own_units():
    X, y, _ = blobs(200)
    X = X.assign(x0=1000 + 50 * X.x0, x1=np.exp(X.x1 / 3)).rename(columns={"x2": "km/h"})
    X.loc[3, "x0"] = np.nan
    clf = quick_fit(X, y)
    idata = clf.model_.sample_posterior_predictive(clf.idata_, random_seed=0)
    assert "posterior_predictive" not in clf.idata_.children
    for name, column in zip(["x0", "x1", "km_h"], X, strict=True):
        gap = np.quantile(idata["posterior_predictive"][name], [0.1, 0.9]) - X[column].quantile(
            [0.1, 0.9]
        )
        assert (gap.abs() < 0.2 * X[column].std()).all()
        np.testing.assert_array_equal(idata["observed_data"][name], X[column])
    labels = idata["posterior_predictive"]["label"]
    np.testing.assert_allclose(
        labels.mean(("chain", "draw")), clf.predict_proba(X[:20])[:, 1], atol=0.12
    )
    assert labels.attrs["levels"] == ["no", "yes"]

    az.plot_ppc_dist(idata, var_names=["x0", "x1"], num_samples=3)
    assert len(plt.gcf().axes) == 2
    plt.close("all")


class Silent(Poisson):
    random = hb.Block.random


@pytest.mark.parametrize(
    ("coupling", "names"), [(0, {"label"}), ("learn", {"label", "x0", "x1", "x2", "n", "word"})]
)
def test_prior_draws(coupling, names):
    X, y, _ = blobs()
    X = X.assign(n=np.arange(120) % 5, m=np.arange(120) % 7, word=list("abc") * 40, z=[0, 1] * 60)
    blocks = [hb.Counts(["n"]), hb.Categorical(["word"]), Silent(["m"])]
    model = hb.hybrid_model(X, y, coupling=coupling, blocks=blocks)
    draws = model.sample_prior_predictive(200, random_seed=0)["prior_predictive"]
    assert set(draws) == names
    assert all(np.isfinite(draws[name]).all() for name in names)
    assert float(draws["label"].mean()) == pytest.approx(0.5, abs=0.1)
