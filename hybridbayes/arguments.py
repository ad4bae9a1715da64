"""Checks of the numeric options that several functions share."""

import numbers
from typing import Any

import numpy as np


def check_count(name: str, value: Any, least: int = 1) -> int:
    """The value, if it is a whole number from `least` up. The error calls it `name`."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def check_fraction(name: str, value: Any) -> float:
    """The value, if it lies strictly between 0 and 1. The error calls it `name`."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be a number between 0 and 1, not {value!r}.")
    return float(value)


def check_seed(seed: Any) -> np.random.Generator:
    """A generator from None, an integer, a Generator or a RandomState."""
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ValueError(
            "The seed (random_state, random_seed) must be None, an integer from 0 up or a NumPy "
            f"generator, not {seed!r}."
        ) from None
