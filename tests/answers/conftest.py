import numpy as np
import pandas as pd
import pytest

from ..helpers import blobs, quick_fit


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
