"""What the methods return can be written out, and read by ArviZ."""

import io
import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hybridbayes as hb

from ..helpers import Poisson, blobs, quick_fit, slow_but

N = 40
INDEXES = {
    "multi": pd.MultiIndex.from_product([["a", "b"], range(N // 2)], names=["site", "row"]),
    "zoned": pd.date_range("2024-03-30", periods=N, freq="h", tz="Europe/Paris"),
    "dates": pd.date_range("2024-03-30", periods=N, unit="s").insert(0, pd.NaT)[:N],
    "nanoseconds": pd.date_range("2024-03-30", periods=N, freq="1234567891ns"),
    "periods": pd.period_range("2020-01", periods=N, freq="M"),
    "durations": pd.to_timedelta(range(N), "D"),
    "categorical": pd.CategoricalIndex(["é", "b", None, "b"] * (N // 4)),
    "intervals": pd.interval_range(0, N),
    "nullable": pd.Index([None, *range(N - 1)], dtype="Int64"),
    "mixed": pd.Index([1, "", 2.5, None] * (N // 4), name="chain"),
    "boolean": pd.Index([True, False] * (N // 2)),
}


@pytest.mark.parametrize("name", slow_but(INDEXES, "multi", "dates", "mixed"))
def test_results_can_be_written_whatever_the_index(name, tmp_path):
    X, y, _ = blobs(N)
    X = X.set_axis(INDEXES[name])
    clf = quick_fit(X, y, hb.JoDiGClassifier, coupling=0, draws=10, tune=10)
    for frame in (clf.predict_interval(X), clf.summary(), clf.partition_):
        written = pd.read_csv(io.StringIO(frame.to_csv(header=False)), header=None)
        assert len(written) == len(frame)

    draws = clf.predict_proba_draws(X)
    draws.to_netcdf(tmp_path / "draws.nc")
    np.testing.assert_array_equal(xr.load_dataarray(tmp_path / "draws.nc"), draws)
    clf.idata_.to_netcdf(tmp_path / "idata.nc")
    clf.save(tmp_path / "fit.nc", include_data=True)
    np.testing.assert_array_equal(
        hb.load(tmp_path / "fit.nc").predict_proba(X), clf.predict_proba(X)
    )


def test_a_models_draws_can_be_written(fitted, tmp_path):
    model, few = fitted.model_, fitted.idata_.isel(draw=slice(3), missing_dims="ignore")
    trees = [
        fitted.idata_,
        model.find_map(),
        model.sample_prior_predictive(3),
        model.sample_posterior_predictive(few),
    ]
    for tree in trees:
        tree.to_netcdf(tmp_path / "tree.nc")
        assert xr.load_datatree(tmp_path / "tree.nc").equals(tree)


def test_loo_of_certain_labels_is_0():
    clf = quick_fit(*blobs(gap=60)[:2], coupling=1, scaling="standardize")
    with warnings.catch_warnings(action="ignore"):
        assert az.loo(clf.idata_).elpd == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("name", ["beta", "rho", "label", "features", "smooth", "proportion"])
@pytest.mark.parametrize("block", [hb.Gaussian, Poisson])
def test_a_block_named_like_a_variable_works_or_says_so(block, name):
    X, y, _ = blobs()
    X, options = X.assign(n=np.arange(120) % 9), {"label_sampling": "by_class"}
    try:
        model = hb.hybrid_model(X.assign(z=X.n > 3), y, blocks=[block(["n"], name=name)], **options)
        variables = model.pymc.named_vars
    except ValueError as error:
        assert f"{name!r} is taken" in str(error)
    else:
        assert f"{name}_mean" in variables or f"{name}_log_rate" in variables
