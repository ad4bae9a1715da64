"""ArviZ's statistics of chains, safe in threads."""

import numpy as np
from arviz_stats.base.array import BaseArray
from scipy import fft, special


class _Stats(BaseArray):
    def autocov(self, ary: np.ndarray, axis: int = -1) -> np.ndarray:
        """ArviZ's own hides all warnings while it runs, and in threads that filter can stay."""
        centred, n = np.moveaxis(ary - ary.mean(axis, keepdims=True), axis, -1), ary.shape[axis]
        length = fft.next_fast_len(2 * n, real=True)
        power = np.abs(fft.rfft(centred, length)) ** 2
        return np.moveaxis(fft.irfft(power, length)[..., :n] / n, -1, axis)

    def _z_scale(self, ary: np.ndarray) -> np.ndarray:
        """ArviZ's normal scores of the ranks, by a quicker sort."""
        _, places, counts = np.unique(ary, return_inverse=True, return_counts=True)
        ranks = np.cumsum(counts) - (counts - 1) / 2
        return special.ndtri((ranks - 3 / 8) / (ary.size + 1 / 4))[places]


array_stats = _Stats()
