"""The tests of fit that families share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from .family import Outcome

# Shapiro-Wilk's p-value holds between these sample sizes.
_SMALLEST_SAMPLE = 3
_LARGEST_SAMPLE = 5000
_NO_SPREAD = 1e-12  # a range that is only rounding
_SMALLEST_TAIL = 1e-12  # keeps normal scores finite


def obstacle(values: np.ndarray) -> str:
    """Why a class's values cannot be tested, or "" if they can."""
    if len(values) < _SMALLEST_SAMPLE:
        return "too few labeled rows"
    return "" if np.ptp(values) > _NO_SPREAD else "no spread"


def shapiro_wilk(groups: Mapping[Any, np.ndarray], test: str = "Shapiro-Wilk") -> list[Outcome]:
    """Test each class for normality."""
    outcomes = []
    for label, values in groups.items():
        if why := obstacle(values):
            outcomes.append(Outcome(test, np.nan, f"{why} in class {label!r}"))
            continue
        if len(values) > _LARGEST_SAMPLE:
            values = np.random.default_rng(0).choice(values, _LARGEST_SAMPLE, replace=False)
        outcomes.append(Outcome(test, float(stats.shapiro(values).pvalue), f"in class {label!r}"))
    return outcomes


def brown_forsythe(groups: Mapping[Any, np.ndarray]) -> Outcome:
    """Test the classes for equal spread."""
    samples = [values for values in groups.values() if len(values) >= _SMALLEST_SAMPLE]
    if len(samples) < 2:
        return Outcome("Brown-Forsythe", np.nan, "too few labeled rows to compare spreads")
    if all(np.ptp(np.abs(values - np.median(values))) < _NO_SPREAD for values in samples):
        return Outcome("Brown-Forsythe", np.nan, "no spread to compare")
    p_value = float(stats.levene(*samples, center="median").pvalue)
    return Outcome("Brown-Forsythe", p_value, "across classes")


def normal_scores(levels: np.ndarray) -> np.ndarray:
    """Quantile residuals: normal if `levels` are values of the right distribution function."""
    return stats.norm.ppf(np.clip(levels, _SMALLEST_TAIL, 1 - _SMALLEST_TAIL))
