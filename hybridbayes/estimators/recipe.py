"""All that says how an estimator fits, apart from the rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..inference.options import Options
from .options import ModelOptions


class Recipe(NamedTuple):
    """The estimator's `kind`, as files name it, and the options of its builder and its sampler."""

    kind: str
    model: ModelOptions
    sampler: Options

    def plain_params(self) -> dict[str, Any]:
        """The estimator's parameters, in forms that a file can hold."""
        params = vars(self.model) | vars(self.sampler)
        if not isinstance(params["random_state"], int | np.integer):
            params["random_state"] = None
        if params["unlabeled_value"] is pd.NA:
            params["unlabeled_value"] = None
        params["keep_outliers"] = _listed(params["keep_outliers"])
        if params["columns"]:
            params["columns"] = {name: _listed(how) for name, how in params["columns"].items()}
        return params


def _listed(option: Any) -> Any:
    return list(option) if is_list_like(option) else option
