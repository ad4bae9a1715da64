import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb

from ..helpers import blobs, quick_fit


@pytest.fixture(scope="package")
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


@pytest.fixture(scope="package")
def logistic(clinic):
    return quick_fit(*clinic[:2], coupling=0, scaling="standardize", draws=1000)


@pytest.fixture(scope="package")
def loaded(logistic, tmp_path_factory):
    """The same fit, without its rows."""
    path = tmp_path_factory.mktemp("answers") / "fit.nc"
    logistic.save(path)
    return hb.load(path)


@pytest.fixture(scope="package")
def three():
    X, y, truth = blobs(600, n_labeled=150, gap=2.5, classes=(0, 1, 2))
    return quick_fit(X, y, coupling=0, scaling="standardize", draws=500), X, truth


@pytest.fixture(scope="package")
def rated(clinic):
    """Two raters, of whom the second disagrees on six rows and gave no label to twenty."""
    X, y, _ = clinic
    second = np.where(np.arange(300) < 60, y, None)
    second[:6] = np.where(second[:6] == "sick", "healthy", "sick")
    ratings = pd.DataFrame({"ann": y, "bo": second}, index=X.index)
    return quick_fit(X, ratings, coupling=0, draws=500), ratings
