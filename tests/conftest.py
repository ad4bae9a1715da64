import gc

import matplotlib
import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb

from .helpers import blobs, quick_fit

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


@pytest.fixture(scope="session")
def clinic():
    """A logistic truth, on an index with repeats. The first 80 of 300 rows are labeled."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.normal(60, 10, 300),
            "marker": rng.normal(size=300),
            "site": rng.choice(["east", "north", "west"], 300),
        },
        index=[f"p{i // 2}" for i in range(300)],
    )
    ill = rng.logistic(size=300) < (X.age - 65) / 8 + 1.5 * X.marker
    truth = np.where(ill, "sick", "healthy").astype(object)
    return X, np.where(np.arange(300) < 80, truth, None), truth


@pytest.fixture(scope="session")
def logistic(clinic):
    return quick_fit(*clinic[:2], coupling=0, scaling="standardize", draws=1000)


@pytest.fixture(scope="session")
def loaded(logistic, tmp_path_factory):
    """The same fit, without its rows."""
    path = tmp_path_factory.mktemp("loaded") / "fit.nc"
    logistic.save(path)
    return hb.load(path)
