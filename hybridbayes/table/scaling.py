"""The map from a numeric column's own units to the model's, and back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import optimize, special

SCALINGS = ("standardize", "power")

# Far-off rows stop here, in standard deviations, so that their squares stay exact enough to use.
_MAX_Z = 1e6
# Simulated cells stop here, since the inverse of a power may have no value farther out.
_MAX_DRAWN_Z = 20.0
# Heavily tied columns drive the likelihood's exponent to extremes that merge all other values.
_POWER_BOUNDS = (-3.0, 5.0)
# The exponent is fitted on at most this many evenly spaced order statistics.
_MAX_ORDER_STATISTICS = 20_000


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
        mean = float(np.mean(observed / unit) * unit)
        sd = float(np.std(observed / unit) * unit)
        scaler = cls(mean, sd)
        if not power:
            return scaler
        z = scaler.forward(observed)
        exponent = _best_exponent(z)
        z = _yeo_johnson(z, exponent)
        return replace(scaler, power=exponent, power_mean=float(z.mean()), power_sd=float(z.std()))

    def forward(self, x: np.ndarray) -> np.ndarray:
        """From the user's units to the model's."""
        with np.errstate(over="ignore"):
            z = np.clip((x - self.mean) / self.sd, -_MAX_Z, _MAX_Z)
        if self.power is None:
            return z
        z = (_yeo_johnson(z, self.power) - self.power_mean) / self.power_sd
        return np.clip(z, -_MAX_Z, _MAX_Z)

    def backward(self, z: np.ndarray) -> np.ndarray:
        """From the model's units to the user's.

        Yeo-Johnson's range may be bounded, so values beyond it are clipped.
        """
        if self.power is not None:
            ends = self.mean + self.sd * np.array([-_MAX_DRAWN_Z, _MAX_DRAWN_Z])
            z = np.clip(z, *self.forward(ends))
            z = _yeo_johnson(z * self.power_sd + self.power_mean, self.power, special.inv_boxcox1p)
        return z * self.sd + self.mean


def _best_exponent(ordered: np.ndarray) -> float:
    """Yeo-Johnson's exponent of highest likelihood, for sorted and standardised values.

    SciPy's own search has no bounds, and takes a tenth of a small table's whole fit.
    """
    n = min(len(ordered), _MAX_ORDER_STATISTICS)
    some = ordered[(2 * np.arange(n) + 1) * len(ordered) // (2 * n)]
    if some[0] == some[-1]:  # nearly all cells are tied
        some = np.r_[ordered[0], some, ordered[-1]]
    jacobian_slope = np.mean(np.sign(some) * np.log1p(np.abs(some)))

    def loss(exponent: float) -> float:
        return np.log(_yeo_johnson(some, exponent).var()) / 2 - (exponent - 1) * jacobian_slope

    return float(optimize.minimize_scalar(loss, bounds=_POWER_BOUNDS, options={"xatol": 1e-8}).x)


def _box_cox(x: np.ndarray, power: np.ndarray) -> np.ndarray:
    """SciPy's `boxcox1p`, which takes three times as long."""
    power = power + 1e-100  # so that 0 gives the limit, a logarithm
    with np.errstate(over="ignore"):
        return np.expm1(power * np.log1p(x)) / power


def _yeo_johnson(
    z: np.ndarray, power: float, half: Callable[..., np.ndarray] = _box_cox
) -> np.ndarray:
    """Box-Cox on each side of 0, or its inverse."""
    return np.sign(z) * half(np.abs(z), np.where(z >= 0, power, 2 - power))
