"""The remedies for a run that narrowly fails its checks."""

import numpy as np
import pytest
import xarray as xr

import hybridbayes as hb
from hybridbayes.inference import running
from hybridbayes.inference.running import worth_lengthening, worth_smaller_steps
from hybridbayes.posterior.diagnosis import Diagnosis


def test_a_narrow_failure_continues_the_same_chains_and_still_warns(table, monkeypatch, capsys):
    model = hb.hybrid_model(*table[:2], smooth=False)
    monkeypatch.setattr(running, "check_chains", lambda *_: Diagnosis(1.0, 399, 0))
    runs = []
    for full_run in (401, 400):
        monkeypatch.setattr(running, "FULL_RUN", full_run)
        with pytest.warns(hb.SamplingWarning, match="effective draws") as caught:
            runs.append(model.sample(100, tune=100, random_seed=0))
        assert len(caught) == 1
        assert ("Mixing is slow" in capsys.readouterr().err) == (full_run == 400)
    short, long = runs
    assert [idata["sample_stats"].attrs["stride"] for idata in runs] == [1, 4]
    assert long["posterior"].sizes == short["posterior"].sizes
    np.testing.assert_allclose(long["posterior"]["rho"][:, :25], short["posterior"]["rho"][:, 3::4])


def test_a_rare_divergence_gets_two_runs_with_smaller_steps_and_still_warns(table, monkeypatch):
    runs, model = [], hb.hybrid_model(*table[:2], smooth=False)

    def diverged_once(posterior):
        runs.append(posterior.idata["sample_stats"])
        return Diagnosis(1.0, 900, 1)

    monkeypatch.setattr(running, "check_chains", diverged_once)
    monkeypatch.setattr(running, "FULL_RUN", 1000)
    with pytest.warns(hb.SamplingWarning, match="Divergences") as caught:
        idata = model.sample(250, chains=4, target_accept=0.91, random_seed=0, progressbar=False)
    assert len(caught) == 1
    assert [run.attrs["target_accept"] for run in runs] == pytest.approx([0.91, 0.97, 0.99])
    assert runs[1]["step_size"].mean() < runs[0]["step_size"].mean()
    xr.testing.assert_equal(idata["sample_stats"]["lp"], runs[2]["lp"])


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
        (worth_smaller_steps, (1.0, 900, 201), 1000, 15, False),
        (worth_smaller_steps, (1.5, 7, 1), 1000, 15, False),
        (worth_smaller_steps, (1.0, 900, 1), 500, 15, False),
        (worth_smaller_steps, (1.0, 900, 1), 1000, 10**5, False),
    ],
)
def test_which_runs_get_each_remedy(remedy, numbers, draws, steps, expected):
    assert remedy(Diagnosis(*numbers), np.full((4, draws), steps), 10_000) == expected
