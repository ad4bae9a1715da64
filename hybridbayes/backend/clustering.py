"""k-means that gives the same clusters every time."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits


def kmeans(points: np.ndarray, count: int) -> KMeans:
    """A quick fit. Repeated rows may leave some centres empty."""
    quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    with quiet, threadpool_limits(1, "openmp"):  # more threads would round differently each time
        return KMeans(count, n_init=1, max_iter=20, random_state=0).fit(points)
