"""ArviZ's statistics of chains, safe in threads."""

from functools import lru_cache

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
        order, scores = np.argsort(ary, axis=None), np.empty(ary.size)
        ends = np.flatnonzero(np.diff(ary.take(order), prepend=np.nan, append=np.nan))
        scores[order] = _normal_scores(ary.size)[ends[:-1] + ends[1:] - 1].repeat(np.diff(ends))
        return scores.reshape(ary.shape)


@lru_cache(4)
def _normal_scores(n: int) -> np.ndarray:
    """Of the ranks from 1 to n, in halves, since ties share their mean rank."""
    return special.ndtri((np.arange(2, 2 * n + 1) / 2 - 3 / 8) / (n + 1 / 4))


array_stats = _Stats()
