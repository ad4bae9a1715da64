"""The map from a numeric column's own units to the model's, and back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import optimize, special

SCALINGS = ("standardize", "power")

# Far-off rows stop here, in standard deviations, so that their squares stay exact enough to use.
_FARTHEST = 1e6
_WIDEST = 20.0
# Heavily tied columns drive the likelihood's exponent to extremes that merge all other values.
_POWERS = (-3.0, 5.0)
# The exponent is fitted on at most this many evenly spaced order statistics.
_MOST = 20_000


@dataclass(frozen=True)
class Scaler:
    """Standardise; then, with a `power`, apply Yeo-Johnson and standardise again."""

    mean: float
    sd: float
    power: float | None = None
    power_mean: float = 0.0
    power_sd: float = 1.0

    @classmethod
    def fit(cls, observed: np.ndarray, *, power: bool) -> Self:
        """Fit to the observed cells, which must not all be equal."""
        observed = np.sort(observed)  # the same rounding in any row order
        unit = np.abs(observed).max()  # squares of extreme units would overflow
        scaler = cls(float(np.mean(observed / unit) * unit), float(np.std(observed / unit) * unit))
        if not power:
            return scaler
        z = scaler.forward(observed)
        n = min(len(z), _MOST)
        some = z[(2 * np.arange(n) + 1) * len(z) // (2 * n)]
        if some[0] == some[-1]:  # nearly all cells are tied
            some = np.r_[z[0], some, z[-1]]
        slope = np.mean(np.sign(some) * np.log1p(np.abs(some)))

        # SciPy's own search has no bounds, and takes a tenth of a small table's whole fit.
        def loss(exponent: float) -> float:
            return np.log(_yeo_johnson(some, exponent).var()) / 2 - (exponent - 1) * slope

        exponent = float(optimize.minimize_scalar(loss, bounds=_POWERS, options={"xatol": 1e-8}).x)
        z = _yeo_johnson(z, exponent)
        return replace(scaler, power=exponent, power_mean=float(z.mean()), power_sd=float(z.std()))

    def forward(self, x: np.ndarray) -> np.ndarray:
        """From the user's units to the model's."""
        with np.errstate(over="ignore"):
            z = np.clip((x - self.mean) / self.sd, -_FARTHEST, _FARTHEST)
        if self.power is None:
            return z
        z = (_yeo_johnson(z, self.power) - self.power_mean) / self.power_sd
        return np.clip(z, -_FARTHEST, _FARTHEST)

    def backward(self, z: np.ndarray) -> np.ndarray:
        """From the model's units to the user's.

        Yeo-Johnson's range may be bounded, so draws beyond it are drawn in.
        """
        if self.power is not None:
            z = np.clip(z, *self.forward(self.mean + self.sd * np.array([-_WIDEST, _WIDEST])))
            z = _yeo_johnson(z * self.power_sd + self.power_mean, self.power, special.inv_boxcox1p)
        return z * self.sd + self.mean


def _box_cox(x: np.ndarray, power: np.ndarray) -> np.ndarray:
    """SciPy's `boxcox1p`, which takes three times as long."""
    power = power + 1e-100
    with np.errstate(over="ignore"):
        return np.expm1(power * np.log1p(x)) / power


def _yeo_johnson(z: np.ndarray, power: float, half: Callable[..., Any] = _box_cox) -> np.ndarray:
    """Box-Cox on each side of 0, or its inverse."""
    return np.sign(z) * half(np.abs(z), np.where(z >= 0, power, 2 - power))
