"""What an analyst asks of a fitted estimator, beyond its predictions."""

from typing import Any

import numpy as np
import pandas as pd

from ..answers.effects import effects
from ..answers.suggestions import suggest
from ..data.options import check_count, check_fraction
from ..data.table import as_frame
from ..posterior.posterior import Posterior


class Questions:
    """Each method hands the posterior to one module of `answers`."""

    def _posterior(self) -> Posterior:
        raise NotImplementedError

    def summary(self, prob: float = 0.89) -> pd.DataFrame:
        """Give each column's effect on the log odds of each class against the first.

        A number's effect is for one of its own units, and a level's is against the commonest
        level. Where the log odds are not linear, it is the slope at the reference row.

        Parameters
        ----------
        prob : float, default 0.89
            The posterior mass of the equal-tailed intervals.

        Returns
        -------
        DataFrame
            Indexed by column, with ``level``, ``class_``, ``versus``, the effect's ``mean``,
            ``lower`` and ``upper``, the column's value in the ``reference`` row, and its
            ``column_sd``, by which effects can be compared.
        """
        return effects(self._posterior(), check_fraction("prob", prob))

    def suggest_labels(self, X: Any, n: int = 10) -> np.ndarray:
        """Choose the rows whose labels would say most about the parameters, as a batch.

        Parameters
        ----------
        X : table
            The pool of unlabeled rows.
        n : int, default 10
            How many to choose. Near-duplicates of a chosen row, and nearly empty rows, come last.

        Returns
        -------
        ndarray of int
            Positions in X, best first.
        """
        posterior = self._posterior()
        if check_count("n", n) > len(as_frame(X)):
            raise ValueError(f"n is {n}, but X has only {len(as_frame(X))} rows.")
        return suggest(posterior, posterior.spec.schema.read(X), n)
