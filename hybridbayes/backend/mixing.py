"""ArviZ's statistics of chains, safe in threads."""

import numpy as np
from arviz_stats.base.array import BaseArray
from scipy import fft


class _Stats(BaseArray):
    def autocov(self, ary: np.ndarray, axis: int = -1) -> np.ndarray:
        """ArviZ's own hides all warnings while it runs, and in threads that filter can stay."""
        centred, n = np.moveaxis(ary - ary.mean(axis, keepdims=True), axis, -1), ary.shape[axis]
        length = fft.next_fast_len(2 * n, real=True)
        power = np.abs(fft.rfft(centred, length)) ** 2
        return np.moveaxis(fft.irfft(power, length)[..., :n] / n, -1, axis)


array_stats = _Stats()
