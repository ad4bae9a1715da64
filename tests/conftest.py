import gc

import matplotlib
import pytest

import hybridbayes as hb

from .helpers import blobs

matplotlib.use("Agg")
# Compiling makes millions of small objects, which the collector would keep walking through.
gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def table():
    X, y, truth = blobs(gap=4.5)
    X["kind"] = ["a", "b", "c", "a", "a"] * 24
    return X.set_axis([f"r{i}" for i in range(len(X))]), y, truth


@pytest.fixture(scope="session")
def fitted(table):
    """A default fit, which must pass its checks because warnings are errors. Do not change it."""
    return hb.HybridClassifier(random_state=0, progressbar=False).fit(*table[:2])
