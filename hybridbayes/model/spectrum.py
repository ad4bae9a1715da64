"""Eigenvalues in the order in which principal components are taken."""

import numpy as np


def spectrum(matrix: np.ndarray, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A symmetric matrix's eigenvalues and eigenvectors, from the largest, and at most so many."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:most], vectors[:, ::-1][:, :most]
