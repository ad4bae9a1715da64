"""Which route `inference="auto"` takes."""

import numpy as np
import pytest

import hybridbayes as hb
from hybridbayes.inference import auto, fast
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
    monkeypatch.setattr(fast, "approximation_error", lambda *_: 0.2)
    assert route(2000) == "nuts"
    monkeypatch.setattr(auto, "_AFFORDABLE", 0)
    with pytest.warns(hb.SamplingWarning, match="Poor approximation"):
        clf = hb.HybridClassifier(**QUICK).fit(*blobs(2000, 6, gap=4)[:2])
    assert clf._diagnosis.inference == "fast"


@pytest.mark.parametrize(("flipped", "kept"), [(False, "fast"), (True, "nuts")])
def test_failed_chains_give_way_only_to_a_sound_fit_that_agrees(flipped, kept, monkeypatch):
    X, y, truth = blobs(60, 2, 20, gap=5)
    other = hb.hybrid_model(X, np.r_[truth[1:21], y[20:]] if flipped else y)._joint
    sample = fast.sample

    def sound(joint, options, mode):
        return sample(other, options)._replace(diagnosis=Diagnosis(1, 900, 0, inference="fast"))

    monkeypatch.setattr(auto, "FULL_RUN", 0)
    monkeypatch.setattr(fast, "sample", sound)
    assert quick_fit(X, y)._diagnosis.inference == kept


def test_a_model_samples_by_nuts_unless_told_otherwise():
    model = hb.hybrid_model(*blobs(2000, 6, gap=4)[:2])
    with pytest.warns(hb.SamplingWarning):
        idata = model.sample(20, tune=50, chains=2, progressbar=False)
    assert idata["sample_stats"].attrs["inference"] == "nuts"
