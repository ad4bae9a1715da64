"""A Gaussian for each class's weights, in units of their prior sds."""

import numpy as np

# These two are the labels' precision in a direction, where the prior's is 1.
_NEGLIGIBLE_PRECISION = 0.01
_MIN_STRETCHED_PRECISION = 0.5
_MAX_STRETCHED = 200  # directions of a class


class Curvature:
    """Class k's precision is I + Z diag(c_k) Zᵀ, for a design Z and each row's curvature c.

    It is worked out along the `axes` that the labels can say anything about, which are at most as
    many as the rows. Weights are (class, entry), with any axes before those.
    """

    def __init__(self, design: np.ndarray, curvature: np.ndarray) -> None:
        axes, sizes, _ = np.linalg.svd(design * np.sqrt(curvature.max(axis=0)), full_matrices=False)
        n_axes = max((sizes**2 > _NEGLIGIBLE_PRECISION).sum(), 1)
        self.axes = np.ascontiguousarray(axes[:, :n_axes])
        self._along = self.axes.T @ design
        self._identity = np.eye(len(self._along), dtype=np.float32)
        weighted = (self._along * np.sqrt(of_class) for of_class in curvature)
        self.information = np.array([rows @ rows.T for rows in weighted])
        self._covariance = np.linalg.inv(self.information + self._identity)

    def solve(self, slopes: np.ndarray) -> np.ndarray:
        """The covariance times these."""
        return self._apply(self._covariance, slopes)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """`count` draws of the weights, less their mean."""
        symmetric = (self._covariance + self._covariance.mT).astype(float) / 2
        root = np.linalg.cholesky(symmetric + 1e-7 * self._identity).astype(np.float32)
        noise = rng.standard_normal((count, len(root), len(self.axes)), np.float32)
        return self._apply(root, noise)

    def logit_variances(self) -> np.ndarray:
        """The variance of each (class, row) logit."""
        along = self._along
        return np.array([((cov @ along) * along).sum(axis=0) for cov in self._covariance]).clip(0)

    def n_determined(self) -> np.ndarray:
        """For each entry, how many of its contrasts the labels determine rather than the prior."""
        n_classes = len(self._covariance)
        shares = (self._identity - self._covariance).mean(axis=0)
        return np.asarray((n_classes - 1) * ((self.axes @ shares) * self.axes).sum(axis=1).clip(0))

    def stretches(self) -> tuple[np.ndarray, np.ndarray]:
        """The (class, direction, entry) directions in which weights are narrow, and their sds."""
        values, vectors = np.linalg.eigh(self.information.astype(float))
        n_narrow = (values > _MIN_STRETCHED_PRECISION).sum(axis=1)
        count = int(np.clip(n_narrow.mean(), 1, _MAX_STRETCHED))
        directions = vectors[:, :, -count:].mT @ self.axes.T
        return directions, (1 + values[:, -count:].clip(0)) ** -0.5

    def _apply(self, matrices: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each class's matrix along the axes, and the identity across them."""
        flat = weights.reshape(-1, *weights.shape[-2:]).swapaxes(0, 1)
        along = flat @ self.axes
        moved = flat + (along @ matrices.mT - along) @ self.axes.T
        return np.asarray(moved.swapaxes(0, 1).reshape(weights.shape))
