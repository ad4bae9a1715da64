"""Class probabilities for a user's table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..arguments import check_count, check_fraction
from ..posterior.posterior import INTERVAL, Posterior, evenly
from ..table.frames import as_frame, writable_index

_CELLS_AT_ONCE = 2**22  # of a table at a time, which take 32 MB


def chunks(posterior: Posterior, X: Any) -> Iterator[np.ndarray]:
    """A table as raw matrices of a modest size."""
    schema = posterior.spec.schema
    return schema.chunks(X, max(_CELLS_AT_ONCE // len(schema.columns), 1))


def _thin(posterior: Posterior, n_draws: int | None) -> Posterior:
    return posterior if n_draws is None else posterior.thin(check_count("n_draws", n_draws))


def mean(posterior: Posterior, X: Any, n_draws: int | None) -> np.ndarray:
    """As (row, class)."""
    posterior = _thin(posterior, n_draws)
    return np.concatenate([posterior.mean(raw) for raw in chunks(posterior, X)])


def by_draw(posterior: Posterior, X: Any, n_draws: int | None) -> xr.DataArray:
    """As (chain, draw, row, class_). Each chain gives the same number of the `n_draws`."""
    if n_draws is not None:
        sizes = posterior.dataset.sizes
        chains = evenly(sizes["chain"], check_count("n_draws", n_draws))
        draws = evenly(sizes["draw"], n_draws // len(chains))
        kept = posterior.dataset.isel(chain=chains, draw=draws)
        posterior = Posterior(posterior.joint, xr.DataTree.from_dict({"posterior": kept}))
    sampled = {dim: posterior.dataset[dim].to_numpy() for dim in ("chain", "draw")}
    values = np.concatenate([posterior.probabilities(raw) for raw in chunks(posterior, X)], axis=2)
    _, n_classes, n_rows = values.shape
    values = values.reshape(len(sampled["chain"]), len(sampled["draw"]), n_classes, n_rows).mT
    index = writable_index(as_frame(X).index).rename("row")
    coords = {**sampled, "row": index, "class_": posterior.spec.classes}
    return xr.DataArray(values, coords, tuple(coords), name="probability")


def intervals(posterior: Posterior, X: Any, prob: float, n_draws: int | None) -> pd.DataFrame:
    """On the index of X, with columns (class, "mean" | "lower" | "upper")."""
    prob = check_fraction("prob", prob)
    posterior = _thin(posterior, n_draws)
    values = np.concatenate([posterior.interval(raw, prob) for raw in chunks(posterior, X)])
    columns = pd.MultiIndex.from_product([posterior.spec.classes, INTERVAL])
    return pd.DataFrame(values.reshape(-1, len(columns)), as_frame(X).index, columns)
