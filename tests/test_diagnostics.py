import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hybridbayes as hb
from hybridbayes.checks import worth_lengthening, worth_smaller_steps
from hybridbayes.diagnostics import Diagnosis

from .helpers import QUICK, blobs, false_clusters, quick_fit


def test_a_healthy_fit(fitted):
    diagnosis = fitted.diagnose()
    assert diagnosis.ok
    assert not diagnosis.notes
    assert "pass every check" in str(diagnosis)
    assert "one mode" in diagnosis._repr_html_()
    theta = az.summary(fitted.idata_, var_names=["intercept", "weights", "rho"], round_to="none")
    assert theta.r_hat.max() - 1e-9 <= diagnosis.max_rhat <= 1.01
    assert theta.ess_bulk.min() + 1e-9 >= diagnosis.min_ess >= 400


@pytest.mark.parametrize(
    ("numbers", "advice"),
    [
        ((1.011, 900, 0), "longer tune"),
        ((1.0, 399, 0), "more draws"),
        ((1.0, 900, 1), "target_accept"),
        ((np.nan, np.nan, 0), "too few"),
    ],
)
def test_each_check_can_fail(numbers, advice):
    assert not Diagnosis(*numbers).ok
    assert advice in str(Diagnosis(*numbers))
    assert Diagnosis(1.01, 400, 0).ok


@pytest.mark.parametrize(
    "options", [{"draws": 30}, {"draws": 30, "chains": 1}, {"draws": 2, "tune": 1}]
)
def test_a_bad_fit_warns_once(options):
    with pytest.warns(hb.SamplingWarning, match="Try more draws") as caught:
        clf = hb.HybridClassifier(**QUICK | options).fit(*blobs()[:2])
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert "Do not trust" in str(clf.diagnose())


def test_a_narrow_failure_continues_the_same_chains_and_still_warns(table, monkeypatch, capsys):
    model = hb.hybrid_model(*table[:2])
    monkeypatch.setattr("hybridbayes.model.check_chains", lambda *_: Diagnosis(1.0, 399, 0))
    runs = []
    for full_run in (401, 400):
        monkeypatch.setattr("hybridbayes.checks._FULL_RUN", full_run)
        with pytest.warns(hb.SamplingWarning, match="effective draws") as caught:
            runs.append(model.sample(100, tune=100, random_seed=0))
        assert len(caught) == 1
        assert ("Mixing is slow" in capsys.readouterr().err) == (full_run == 400)
    short, long = runs
    assert [idata["sample_stats"].attrs["stride"] for idata in runs] == [1, 4]
    assert long["posterior"].sizes == short["posterior"].sizes
    np.testing.assert_allclose(long["posterior"]["rho"][:, :25], short["posterior"]["rho"][:, 3::4])


def test_a_rare_divergence_gets_one_run_with_smaller_steps_and_still_warns(table, monkeypatch):
    runs = []

    def diverged_once(predictor, training, idata):
        runs.append(idata["sample_stats"])
        return Diagnosis(1.0, 900, 1)

    monkeypatch.setattr("hybridbayes.model.check_chains", diverged_once)
    monkeypatch.setattr("hybridbayes.checks._FULL_RUN", 1000)
    with pytest.warns(hb.SamplingWarning, match="Divergences") as caught:
        idata = hb.hybrid_model(*table[:2]).sample(250, random_seed=0, progressbar=False)
    assert len(caught) == 1
    assert [run.attrs["target_accept"] for run in runs] == pytest.approx([0.97, 0.99])
    assert runs[1]["step_size"].mean() < runs[0]["step_size"].mean()
    xr.testing.assert_equal(idata["sample_stats"]["lp"], runs[1]["lp"])


@pytest.mark.parametrize(
    ("remedy", "numbers", "draws", "steps", "expected"),
    [
        (worth_lengthening, (1.02, 900, 0), 1000, 15, True),
        (worth_lengthening, (1.0, 200, 0), 1000, 15, True),
        (worth_lengthening, (1.009, 900, 0), 1000, 15, True),
        (worth_lengthening, (1.0, 900, 0), 1000, 15, False),
        (worth_lengthening, (1.02, 900, 1), 1000, 15, False),
        (worth_lengthening, (1.5, 7, 0), 1000, 15, False),
        (worth_lengthening, (1.02, 900, 0), 500, 15, False),
        (worth_lengthening, (1.02, 900, 0), 1000, 10**5, False),
        (worth_smaller_steps, (1.0, 900, 1), 1000, 15, True),
        (worth_smaller_steps, (1.02, 200, 4), 1000, 15, True),
        (worth_smaller_steps, (1.02, 200, 0), 1000, 15, False),
        (worth_smaller_steps, (1.0, 900, 5), 1000, 15, False),
        (worth_smaller_steps, (1.5, 7, 1), 1000, 15, False),
        (worth_smaller_steps, (1.0, 900, 1), 500, 15, False),
        (worth_smaller_steps, (1.0, 900, 1), 1000, 10**5, False),
    ],
)
def test_which_runs_get_each_remedy(fitted, remedy, numbers, draws, steps, expected):
    stats = xr.Dataset({"n_steps": (("chain", "draw"), np.full((4, draws), steps))})
    model, idata = fitted.model_, xr.DataTree.from_dict({"sample_stats": stats})
    assert remedy(Diagnosis(*numbers), idata, model._spec, model._training) == expected


def test_chains_that_disagree_and_divergences_are_reported(fitted):
    idata = fitted.idata_.copy(deep=True)
    idata["posterior"]["epsilon"][0] += 3  # moves the predictions, not the reported θ
    idata["sample_stats"]["diverging"][1, :7] = True
    diagnosis = fitted.model_.diagnose(idata)
    assert diagnosis.max_rhat > 1.05
    assert diagnosis.divergences == 7


def test_clusters_that_contradict_the_labels_are_reported():
    assert "contradict about" in str(quick_fit(*false_clusters()[:2]).diagnose())


def test_a_rival_mode_is_reported():
    """Four equal clusters, labeled on a diagonal: either axis may be what splits the classes."""
    corners = np.tile([[0, 0], [1, 1], [0, 1], [1, 0]], (50, 1))
    noise = np.random.default_rng(0).normal(size=(25, 2)).repeat(8, axis=0)
    noise[np.arange(200) % 8 >= 4] = noise[np.arange(200) % 8 >= 4, ::-1]
    X, y = pd.DataFrame(10 * corners + noise), ["a", "b", None, None] * 2 + [None] * 192
    assert "other mode" in dict(quick_fit(X, y, coupling=1).diagnose().notes)
    assert quick_fit(X, y, coupling=1, init="dispersed", chains=6).diagnose().max_rhat > 1.1
