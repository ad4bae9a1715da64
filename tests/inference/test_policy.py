"""Which route `inference="auto"` takes, and the remedies for a run that narrowly fails."""

import numpy as np
import pytest
import xarray as xr

import hybridbayes as hb
from hybridbayes.inference import fast, linearised, policy
from hybridbayes.inference.modes import Modes
from hybridbayes.posterior.diagnosis import Diagnosis

from ..helpers import QUICK, blobs, quick_fit


def route(n_rows, n_labeled=20, **options):
    return quick_fit(*blobs(n_rows, 6, n_labeled, gap=4)[:2], **options)._diagnosis.inference


def test_a_short_table_gets_nuts_and_a_long_one_the_fast_route():
    assert [route(60), route(5000)] == ["nuts", "fast"]


@pytest.mark.parametrize("options", [{"coupling": 0}, {"init": "dispersed"}])
def test_nuts_takes_what_the_fast_route_would_not_help(options):
    assert route(2000, **options) == "nuts"


def test_a_poor_approximation_falls_back_to_nuts_within_a_budget(monkeypatch):
    monkeypatch.setattr(linearised, "approximation_error", lambda *_: 0.2)
    assert route(2000) == "nuts"
    monkeypatch.setattr(policy, "BUDGET", 0)
    with pytest.warns(hb.SamplingWarning, match="Poor approximation"):
        clf = hb.HybridClassifier(**QUICK).fit(*blobs(2000, 6, gap=4)[:2])
    assert clf._diagnosis.inference == "fast"


@pytest.mark.parametrize(("flipped", "kept"), [(False, "fast"), (True, "nuts")])
def test_failed_chains_give_way_only_to_a_sound_fit_that_agrees(flipped, kept, monkeypatch):
    X, y, truth = blobs(60, 2, 20, gap=5)
    other = hb.hybrid_model(X, np.r_[truth[1:21], y[20:]] if flipped else y)._joint

    def pose(joint, options, modes):
        return fast.pose(other, options, Modes(other.spec, other.rows))

    def check(posterior):
        route = posterior.idata["sample_stats"].attrs["inference"]
        return Diagnosis(1.0 if route == "fast" else 1.2, 900, 0, inference=route)

    monkeypatch.setattr(policy, "FULL_RUN", 0)
    monkeypatch.setattr(policy, "check_chains", check)
    monkeypatch.setitem(policy.ROUTES, "fast", pose)
    diagnosis = quick_fit(X, y)._diagnosis
    assert diagnosis.inference == kept
    assert ("in place of NUTS's" in str(diagnosis)) == (kept == "fast")


def test_a_model_samples_by_nuts_unless_told_otherwise():
    model = hb.hybrid_model(*blobs(2000, 6, gap=4)[:2])
    with pytest.warns(hb.SamplingWarning):
        idata = model.sample(20, tune=50, chains=2, progressbar=False)
    assert idata["sample_stats"].attrs["inference"] == "nuts"


def test_a_narrow_failure_continues_the_same_chains_and_still_warns(table, monkeypatch, capsys):
    model = hb.hybrid_model(*table[:2], smooth=False)
    monkeypatch.setattr(policy, "check_chains", lambda *_: Diagnosis(1.0, 399, 0))
    runs = []
    for full_run in (401, 400):
        monkeypatch.setattr(policy, "FULL_RUN", full_run)
        with pytest.warns(hb.SamplingWarning, match="effective draws") as caught:
            runs.append(model.sample(100, tune=100, random_seed=0))
        assert len(caught) == 1
        assert ("longer chains" in capsys.readouterr().err) == (full_run == 400)
    short, long = runs
    assert [idata["sample_stats"].attrs["stride"] for idata in runs] == [1, 16]
    assert long["posterior"].sizes == short["posterior"].sizes
    np.testing.assert_allclose(
        long["posterior"]["rho"][:, :6], short["posterior"]["rho"][:, 15::16]
    )


def test_a_rare_divergence_gets_two_runs_with_smaller_steps_and_still_warns(table, monkeypatch):
    runs, model = [], hb.hybrid_model(*table[:2], smooth=False)

    def diverged_once(posterior):
        runs.append(posterior.idata["sample_stats"])
        return Diagnosis(1.0, 900, 1)

    monkeypatch.setattr(policy, "check_chains", diverged_once)
    monkeypatch.setattr(policy, "FULL_RUN", 1000)
    with pytest.warns(hb.SamplingWarning, match="Divergences") as caught:
        idata = model.sample(250, chains=4, target_accept=0.91, random_seed=0, progressbar=False)
    assert len(caught) == 1
    assert [run.attrs["target_accept"] for run in runs] == pytest.approx([0.91, 0.97, 0.99])
    assert runs[1]["step_size"].mean() < runs[0]["step_size"].mean()
    xr.testing.assert_equal(idata["sample_stats"]["lp"], runs[2]["lp"])


@pytest.mark.parametrize(
    ("numbers", "n_draws", "spare", "expected"),
    [
        ((1.02, 900, 0), 4000, 20, "longer chains"),
        ((1.0, 200, 0), 4000, 20, "longer chains"),
        ((1.009, 900, 0), 4000, 20, "longer chains"),
        ((1.0, 900, 1), 4000, 20, "smaller steps"),
        ((1.02, 200, 4), 4000, 20, "smaller steps"),
        ((1.0, 200, 0), 4000, 1, "longer chains"),
        ((1.0, 140, 0), 4000, 1, None),
        ((1.0, 900, 0), 4000, 20, None),
        ((1.0, 900, 201), 4000, 20, None),
        ((1.5, 30, 0), 4000, 20, None),
        ((1.5, 30, 1), 4000, 20, None),
        ((1.02, 900, 0), 2000, 20, None),
        ((1.0, 900, 1), 2000, 20, None),
        ((1.02, 900, 0), 4000, -0.9, None),
        ((1.0, 900, 1), 4000, 0.5, None),
    ],
)
def test_which_runs_get_each_remedy(numbers, n_draws, spare, expected):
    assert policy.remedy(Diagnosis(*numbers), n_draws, spare) == expected


def strides_tried(table, monkeypatch, ess, of_predictions=900):
    monkeypatch.setattr(policy, "FULL_RUN", 0)
    monkeypatch.setattr(policy, "check_chains", lambda _: Diagnosis(1.0, ess, 0))
    monkeypatch.setattr(policy, "check_predictions", lambda _: Diagnosis(1.0, of_predictions, 0))
    clf = quick_fit(*table[:2], smooth=False, inference="fast", draws=20)
    return clf, [int(run.split()[1]) for run in clf._diagnosis.tried]


@pytest.mark.parametrize(
    ("ess", "of_predictions", "strides"),
    [
        (450, 900, [1]),
        (450, 450, [1, 2, 3, 5, 8, 12, 16]),
        (90, 900, [1, 4, 16]),
        (250, 900, [1, 3, 8, 16]),
    ],
)
def test_which_lengths_are_tried(ess, of_predictions, strides, table, monkeypatch):
    assert strides_tried(table, monkeypatch, ess, of_predictions)[1] == strides


@pytest.mark.parametrize(("ess", "stride"), [(300, 9), (1300, 2), (3000, 1)])
def test_smaller_steps_start_at_the_length_that_was_needed(ess, stride, table, monkeypatch):
    found = iter([Diagnosis(1.0, 90, 0), Diagnosis(1.0, ess, 1), Diagnosis(1.0, 900, 0)])
    monkeypatch.setattr(policy, "FULL_RUN", 0)
    monkeypatch.setattr(policy, "check_chains", lambda _: next(found))
    clf = quick_fit(*table[:2], smooth=False, inference="fast", draws=20)
    assert [int(run.split()[1]) for run in clf._diagnosis.tried] == [1, 4, stride]


def test_a_poor_approximation_gets_no_remedy_and_nuts_then_goes_on(monkeypatch):
    def check(posterior):
        route = posterior.idata["sample_stats"].attrs["inference"]
        return Diagnosis(1.0, 350, 0, approximation_error=0.2 if route == "fast" else None)

    monkeypatch.setattr(policy, "FULL_RUN", 0)
    monkeypatch.setattr(policy, "check_chains", check)
    monkeypatch.setattr(policy, "step_cost", lambda *_: 1e-9)
    monkeypatch.setattr(policy, "check_cost", lambda _: policy.ALLOWANCE / 4.5)
    tried = quick_fit(*blobs(60, 2, 20, gap=5)[:2], draws=20)._diagnosis.tried
    assert [run[:7] for run in tried] == [
        *("nuts, 1", "nuts, 2", "fast, 1", "kept NU", "nuts, 4", "nuts, 8")
    ]


def test_chains_go_on_as_far_as_the_allowance_and_no_further(table, monkeypatch):
    monkeypatch.setattr(policy, "step_cost", lambda *_: 1.0)
    monkeypatch.setattr(policy, "ALLOWANCE", 4000)
    clf, strides = strides_tried(table, monkeypatch, 390)
    assert 1 < strides[-1] < 16
    assert int(clf.idata_["sample_stats"]["n_steps"].sum()) == pytest.approx(4000, rel=0.25)
