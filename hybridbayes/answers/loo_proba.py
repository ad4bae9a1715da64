"""Each labeled row's probabilities with its label hidden, as a table."""

import pandas as pd

from ..posterior.posterior import Posterior
from .held_out import HeldOut


def loo_proba(held_out: HeldOut, posterior: Posterior) -> pd.DataFrame:
    """On the labeled rows' index, with a column for each class."""
    rows = posterior.rows.labeled()
    return pd.DataFrame(held_out.probabilities(), rows.index, posterior.spec.classes)[rows.voted]
