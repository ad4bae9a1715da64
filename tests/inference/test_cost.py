"""Fits that will be long, or cannot fit in memory."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import hybridbayes as hb
from hybridbayes.inference import linearised, nuts

from ..helpers import blobs


class StartedError(Exception):
    pass


@pytest.fixture(autouse=True)
def stop_before_sampling(monkeypatch):
    def stop(*_):
        raise StartedError

    monkeypatch.setattr(nuts, "Starts", stop)
    monkeypatch.setattr(linearised, "Expansion", stop)


@pytest.mark.parametrize(("n_rows", "long"), [(100, False), (200_000, True)])
def test_a_long_fit_says_so_before_it_starts(n_rows, long, capsys):
    clf = hb.HybridClassifier(inference="nuts", smooth=False, scaling="standardize")
    with pytest.raises(StartedError):
        clf.fit(*blobs(n_rows, 10)[:2])
    said = capsys.readouterr().err
    assert ("will be long" in said) == ("inference='fast'" in said) == long


def test_draws_that_cannot_fit_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1e9))
    X, y = np.random.default_rng(0).normal(size=(200, 150)), np.arange(200) % 50
    with pytest.raises(ValueError, match=r"150 columns and levels by 50 classes.* 1 GB of memory"):
        hb.HybridClassifier(smooth=False, scaling="standardize").fit(X, y)
