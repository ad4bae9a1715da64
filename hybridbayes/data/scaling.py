"""The map from a numeric column's own units to the model's, and back."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special, stats

SCALINGS = ("standardize", "power")

# Far-off rows stop here, in standard deviations, so that their squares stay exact enough to use.
_FARTHEST = 1e6
# Heavily tied columns drive the likelihood's exponent to extremes that merge all other values.
_POWERS = (-3.0, 5.0)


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
        exponent = float(np.clip(stats.yeojohnson_normmax(z), *_POWERS))
        z = stats.yeojohnson(z, exponent)
        return replace(scaler, power=exponent, power_mean=float(z.mean()), power_sd=float(z.std()))

    def forward(self, x: np.ndarray) -> np.ndarray:
        """From the user's units to the model's."""
        with np.errstate(over="ignore"):
            z = np.clip((x - self.mean) / self.sd, -_FARTHEST, _FARTHEST)
        if self.power is None:
            return z
        z = (stats.yeojohnson(z, self.power) - self.power_mean) / self.power_sd
        return np.clip(z, -_FARTHEST, _FARTHEST)

    def backward(self, z: np.ndarray) -> np.ndarray:
        """From the model's units to the user's; NaN where Yeo-Johnson has no inverse."""
        if self.power is not None:
            z = z * self.power_sd + self.power_mean
            exponent = np.where(z >= 0, self.power, 2 - self.power)
            z = np.sign(z) * special.inv_boxcox1p(np.abs(z), exponent)
        return z * self.sd + self.mean
