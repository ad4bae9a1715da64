"""Coordinates for values that sum to zero."""

import numpy as np
from scipy import linalg


def contrasts(n_classes: int) -> np.ndarray:
    """Hᵀ: a (class, contrast) matrix of orthonormal columns that sum to zero."""
    return linalg.helmert(n_classes).T
