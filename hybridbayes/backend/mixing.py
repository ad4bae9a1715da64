"""ArviZ's statistics of chains, safe in threads."""

import numpy as np
from arviz_stats.base.array import BaseArray
from scipy import fft


class _Stats(BaseArray):
    def autocov(self, ary: np.ndarray, axis: int = -1) -> np.ndarray:
        """ArviZ's own hides all warnings while it runs, and in threads that filter can stay."""
        n_draws = ary.shape[axis]
        centred = np.moveaxis(ary - ary.mean(axis, keepdims=True), axis, -1)
        padded_length = fft.next_fast_len(2 * n_draws, real=True)
        power = np.abs(fft.rfft(centred, padded_length)) ** 2
        by_lag = fft.irfft(power, padded_length)[..., :n_draws] / n_draws
        return np.moveaxis(by_lag, -1, axis)


array_stats = _Stats()
