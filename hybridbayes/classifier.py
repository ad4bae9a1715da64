"""All that the two estimators share."""

import inspect
import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import state, storage
from .data.labels import labeled_rows
from .data.table import as_frame
from .diagnostics import Diagnosis
from .effects import central_interval, effects
from .model import Model
from .options import check_count, check_fraction
from .suggestions import suggest

_SAMPLER = ("draws", "tune", "chains", "target_accept", "init", "random_state", "progressbar")
_SHAREABLE = ("posterior", "sample_stats")


class Classifier(ClassifierMixin, BaseEstimator):
    """A builder, a run of its sampler, and questions put to the draws."""

    _kind: ClassVar[str]
    _build: Callable[..., Model]
    unlabeled_value: Any

    def _store(self, arguments: Mapping[str, Any]) -> None:
        self.__dict__.update({key: value for key, value in arguments.items() if key != "self"})

    def _options(self) -> dict[str, Any]:
        """The builder's options."""
        return {
            key: getattr(self, key) for key in list(inspect.signature(self._build).parameters)[2:]
        }

    def _sampler_options(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _SAMPLER}

    def fit(self, X: Any, y: Any) -> Self:
        """Build the model and sample its posterior. Warn once if the chains fail a check.

        Parameters
        ----------
        X : table of shape (row, column)
            A pandas or Polars frame, an array or a list of rows. Cells may be missing.
        y : array-like of shape (row,)
            Labels. None, NaN, ``pd.NA`` and blank strings mark unlabeled rows.

        Returns
        -------
        self
        """
        model = self._build(X, y, **self._options())
        idata, diagnosis = model._sample(*self._sampler_options().values())
        if not diagnosis.ok:
            warnings.warn(diagnosis._warning(), stacklevel=2)
        self._adopt(model, idata, diagnosis)
        return self

    def _adopt(self, model: Model, idata: xr.DataTree, diagnosis: Diagnosis) -> None:
        """Set every fitted attribute, once nothing can fail any more."""
        schema = model._spec.schema
        if model._screening is not None:
            self.partition_ = model.partition
        self.model_, self.idata_, self._diagnosis = model, idata, diagnosis
        self.classes_ = model._spec.classes
        self.n_features_in_ = len(schema.names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in schema.names):
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Average the class probabilities over the posterior.

        Parameters
        ----------
        X : table
            Rows to classify. Named columns are matched by name.

        Returns
        -------
        ndarray of shape (row, class)
            In the order of ``classes_``.
        """
        check_is_fitted(self)
        return self.model_.predict_proba(self.idata_, X)

    def predict(self, X: Any) -> np.ndarray:
        """Give each row's most probable class.

        Parameters
        ----------
        X : table
            Rows to classify.

        Returns
        -------
        ndarray of shape (row,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba_draws(self, X: Any) -> xr.DataArray:
        """Give the class probabilities under each draw.

        Parameters
        ----------
        X : table
            Rows to classify.

        Returns
        -------
        xarray.DataArray of dims (chain, draw, row, class_)
            ``row`` carries the index of X.
        """
        check_is_fitted(self)
        return self.model_.predict_proba_draws(self.idata_, X)

    def predict_interval(self, X: Any, prob: float = 0.89) -> pd.DataFrame:
        """Say how sure each probability is.

        Parameters
        ----------
        X : table
            Rows to classify.
        prob : float, default 0.89
            The posterior mass of the equal-tailed intervals.

        Returns
        -------
        DataFrame
            On the index of X, with columns (class, "mean" | "lower" | "upper").
        """
        check_is_fitted(self)
        prob = check_fraction("prob", prob)
        parts = [central_interval(p, prob) for p in self.model_._probability_chunks(self.idata_, X)]
        columns = pd.MultiIndex.from_product([self.classes_, ["mean", "lower", "upper"]])
        values = np.concatenate(parts, axis=1).swapaxes(0, 1).reshape(-1, len(columns))
        return pd.DataFrame(values, as_frame(X).index, columns)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy on the labelled rows.

        Parameters
        ----------
        X : table
            Rows to classify.
        y : array-like of shape (row,)
            Their labels. Unlabeled rows are skipped.
        sample_weight : array-like of shape (row,), optional
            A weight for each row.

        Returns
        -------
        float
        """
        check_is_fitted(self)
        X, labels, rows = labeled_rows(X, y, self.unlabeled_value, self.classes_)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(accuracy_score(labels, self.predict(X), sample_weight=weights))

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
        check_is_fitted(self)
        model, prob = self.model_, check_fraction("prob", prob)
        return effects(model._spec, model._predictor, model._draws(self.idata_), prob)

    def suggest_labels(self, X: Any, n: int = 10) -> np.ndarray:
        """Choose the rows whose labels would say most about the parameters, as a batch.

        Parameters
        ----------
        X : table
            The pool of unlabeled rows.
        n : int, default 10
            How many to choose. Near-duplicates of a chosen row come only after all others.

        Returns
        -------
        ndarray of int
            Positions in X, best first.
        """
        check_is_fitted(self)
        if check_count("n", n) > len(as_frame(X)):
            raise ValueError(f"n is {n}, but X has only {len(as_frame(X))} rows.")
        spec, draws = self.model_._spec, self.model_._draws(self.idata_)
        return suggest(spec, self.model_._predictor, draws, spec.schema.chunks(X, 500), n)

    def diagnose(self) -> Diagnosis:
        """Check the chains, look for other modes, and compare the clusters with the labels.

        Returns
        -------
        Diagnosis
            Has ``ok``, ``max_rhat``, ``min_ess`` and ``divergences``, and prints in words.
        """
        check_is_fitted(self)
        # Fitting checks the chains only. The rest takes longer, so it waits until it is asked for.
        if self.model_._spec.modelled and self._diagnosis.feature_rhat is None:
            self._diagnosis = self.model_.diagnose(self.idata_)
        return self._diagnosis

    def save(self, path: str | os.PathLike[str], *, include_data: bool = False) -> None:
        """Write the fit to one netCDF file, which `load` and ArviZ open.

        Parameters
        ----------
        path : str or path
            The file. An earlier one is replaced only once the new one is complete.
        include_data : bool, default False
            Whether to keep the training rows and labels, which LOO and predictive checks need.
        """
        check_is_fitted(self)
        params = self._options() | self._sampler_options()
        if not isinstance(params["random_state"], int | np.integer):
            params["random_state"] = None
        if params["unlabeled_value"] is pd.NA:
            params["unlabeled_value"] = None
        saved = {
            "kind": self._kind,
            "params": params,
            "spec": self.model_._spec,
            "screening": self.model_._screening,
            "diagnosis": self.diagnose(),
        }
        if include_data:
            self.model_._training  # noqa: B018 - raises if the rows are gone
        groups = {n: g for n, g in self.idata_.children.items() if include_data or n in _SHAREABLE}
        plain = {key: state.encode(value) for key, value in saved.items()}
        storage.write(path, xr.DataTree.from_dict(groups), plain)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
