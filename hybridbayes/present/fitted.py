"""What plots and reports need of a fitted estimator, which lies in a layer above them."""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..model.screening import Screening
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior


class Screened(Protocol):
    """A `Model`. Only JoDiG's has a screening."""

    @property
    def screening(self) -> Screening | None: ...


class FittedEstimator(Protocol):
    """A `HybridClassifier` or `JoDiGClassifier`. `posterior_` raises if it is not fitted."""

    classes_: np.ndarray
    unlabeled_value: Any

    @property
    def posterior_(self) -> Posterior: ...

    @property
    def model_(self) -> Screened: ...

    def diagnose(self) -> Diagnosis: ...

    def explain(self, X: Any) -> pd.DataFrame: ...

    def predict_proba(self, X: Any) -> np.ndarray: ...

    def prevalence(self, X: Any) -> pd.DataFrame: ...

    def summary(self) -> pd.DataFrame: ...
