"""k-means that gives the same clusters every time."""

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits


def kmeans(points: np.ndarray, count: int, n_init: int = 1, max_iter: int = 20) -> KMeans:
    """A quick fit, with fewer centres if there are fewer distinct rows."""
    keys = points.round(6) @ np.random.RandomState(0).random(points.shape[1])
    count = min(count, len(np.unique(keys.round(5))))
    with threadpool_limits(1, "openmp"):  # more threads would round differently each time
        return KMeans(count, n_init=n_init, max_iter=max_iter, random_state=0).fit(points)
