"""The tests of fit that families share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from .family import Outcome

_FEWEST, _MOST = 3, 5000  # the sample sizes for which Shapiro-Wilk's p-value holds


def obstacle(values: np.ndarray) -> str:
    """Why a class's values cannot be tested, or "" if they can."""
    if len(values) < _FEWEST:
        return "too few labeled rows"
    return "" if np.ptp(values) > 1e-12 else "no spread"


def shapiro_wilk(groups: Mapping[Any, np.ndarray], test: str = "Shapiro-Wilk") -> list[Outcome]:
    """Test each class for normality."""
    outcomes = []
    for label, values in groups.items():
        if why := obstacle(values):
            outcomes.append(Outcome(test, np.nan, f"{why} in class {label!r}"))
            continue
        if len(values) > _MOST:
            values = np.random.default_rng(0).choice(values, _MOST, replace=False)
        outcomes.append(Outcome(test, float(stats.shapiro(values).pvalue), f"in class {label!r}"))
    return outcomes


def brown_forsythe(groups: Mapping[Any, np.ndarray]) -> Outcome:
    """Test the classes for equal spread."""
    samples = [values for values in groups.values() if len(values) >= _FEWEST]
    if len(samples) < 2:
        return Outcome("Brown-Forsythe", np.nan, "too few labeled rows to compare spreads")
    if all(np.ptp(np.abs(values - np.median(values))) < 1e-12 for values in samples):
        return Outcome("Brown-Forsythe", np.nan, "no spread to compare")
    p_value = float(stats.levene(*samples, center="median").pvalue)
    return Outcome("Brown-Forsythe", p_value, "across classes")


def normal_scores(levels: np.ndarray) -> np.ndarray:
    """Quantile residuals: normal if `levels` are values of the right distribution function."""
    return stats.norm.ppf(np.clip(levels, 1e-12, 1 - 1e-12))
