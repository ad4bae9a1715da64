"""Fitting, predicting, checking and saving, which the two estimators share."""

import dataclasses
import os
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..answers import predict
from ..checks.examination import examine, warn_about_fit
from ..checks.review import review
from ..inference.options import Options
from ..inference.policy import infer
from ..io.saved import Saved, save
from ..labels.classes import has_fractions
from ..labels.known import labeled_rows
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior
from ..present.page import Page
from ..present.report.whole import report
from ..table.schema import Schema
from .builders import build
from .guarded import own_scores
from .model import Model
from .options import ModelOptions
from .questions import Questions
from .recipe import Recipe


class Classifier(Questions, ClassifierMixin, BaseEstimator):
    """A builder, a run of its sampler, and questions put to the draws."""

    _kind: ClassVar[str]
    _options_type: ClassVar[type[ModelOptions]]
    unlabeled_value: Any
    random_state: Any

    def _store(self, parameters: ModelOptions) -> None:
        """Make each an attribute, where scikit-learn gets and sets it."""
        self.__dict__.update(vars(parameters))

    def _stored[T: (ModelOptions, Options)](self, kind: type[T]) -> T:
        return kind(**{field.name: getattr(self, field.name) for field in dataclasses.fields(kind)})

    @property
    def recipe(self) -> Recipe:
        """For the package's own use: the parameters as they are set now, sorted by their job."""
        return Recipe(self._kind, self._stored(self._options_type), self._stored(Options))

    @property
    def posterior_(self) -> Posterior:
        """For the package's own use: the model with its draws, which every answer takes."""
        check_is_fitted(self)
        return Posterior(self.model_.joint, self.idata_)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Build the model and sample its posterior. Warn if the result cannot be trusted.

        Parameters
        ----------
        X, y
            As in `hybrid_model`. None, NaN, ``pd.NA`` and blank strings mark unlabeled rows.
        sample_weight : array-like of shape (row,), optional
            How many times each row counts. Survey weights go to the answers instead.

        Returns
        -------
        self
        """
        model = build(X, y, self.recipe.model, sample_weight)
        posterior, diagnosis = infer(model.joint, self.recipe.sampler)
        warn_about_fit(posterior, diagnosis)
        return self.adopt(model, posterior.idata, diagnosis)

    def adopt(self, model: Model, idata: xr.DataTree, diagnosis: Diagnosis) -> Self:
        """For the package's own use: set every fitted attribute, once nothing can fail any more."""
        if model.screening is not None:
            self.partition_ = model.partition
        self.model_ = model
        self.idata_ = idata
        self._diagnosis = diagnosis
        self.classes_ = model.joint.spec.classes
        self.var_names_ = model.joint.readable(idata["posterior"].data_vars)
        self._record_columns(model.joint.spec.schema)
        return self

    def _record_columns(self, schema: Schema) -> None:
        """As scikit-learn wants them. A sparse matrix is one column to us, and many to it."""
        self.__dict__.pop("feature_names_in_", None)  # of an earlier fit
        if schema.sparse_width is not None:
            self.n_features_in_ = schema.sparse_width
            return
        self.n_features_in_ = len(schema.names)
        if all(isinstance(name, str) for name in schema.names):
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def predict_proba(self, X: Any, n_draws: int | None = None) -> np.ndarray:
        """Average the class probabilities over the posterior.

        Parameters
        ----------
        X : table
            Rows to classify. Named columns are matched by name.
        n_draws : int, optional
            Use only so many of the draws, evenly spaced, which is faster. By default, all.

        Returns
        -------
        ndarray of shape (row, class)
            In the order of ``classes_``.
        """
        return predict.mean(self.posterior_, X, n_draws)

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
        likeliest = self.predict_proba(X).argmax(axis=1)  # first, since it checks for a fit
        return self.classes_[likeliest]

    def predict_proba_draws(self, X: Any, n_draws: int | None = None) -> xr.DataArray:
        """Give the class probabilities under each draw.

        Parameters
        ----------
        X, n_draws
            As in `predict_proba`.

        Returns
        -------
        xarray.DataArray of dims (chain, draw, row, class_)
            ``row`` carries the index of X.
        """
        return predict.by_draw(self.posterior_, X, n_draws)

    def predict_interval(
        self, X: Any, prob: float = 0.89, n_draws: int | None = None
    ) -> pd.DataFrame:
        """Say how sure each probability is.

        Parameters
        ----------
        X, n_draws
            As in `predict_proba`.
        prob : float, default 0.89
            The posterior mass of the equal-tailed intervals.

        Returns
        -------
        DataFrame
            On the index of X, with columns (class, "mean" | "lower" | "upper").
        """
        return predict.intervals(self.posterior_, X, prob, n_draws)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy on the labeled rows.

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
        if has_fractions(self.classes_):  # scikit-learn takes those for a regression's targets
            return float(np.average(labels == self.predict(X), weights=weights))
        return float(accuracy_score(labels, self.predict(X), sample_weight=weights))

    def diagnose(self) -> Diagnosis:
        """Check the chains, look for other modes, and compare the clusters with the labels.

        Returns
        -------
        Diagnosis
            Prints in words. ``ok`` is about the sampler, and ``trusted`` takes the notes in too.
        """
        check_is_fitted(self)
        # Fitting checks the chains only. The rest takes longer, so it waits until it is asked for.
        if not self._diagnosis.rivals_sought and self.model_.joint.has_rows:
            self._diagnosis = examine(self.posterior_, self._diagnosis, quick=False)
        return self._diagnosis

    def review_labels(self, *, max_refits: int | None = None) -> pd.DataFrame:
        """List the labeled training rows with the probability that each label is wrong.

        With `label_noise` or several raters, each label is weighed against its row's features.
        Otherwise each row is predicted from the other labels alone, as in `loo_proba`.

        Parameters
        ----------
        max_refits : int, optional
            As in `loo_proba`.

        Returns
        -------
        DataFrame
            On the index of X, the most doubtful first: the ``label`` (of several raters, the
            majority's), the ``likeliest`` class, and ``p_wrong``.
        """
        return review(self.posterior_, self.recipe.sampler, max_refits)

    def report(
        self, X: Any, path: str | os.PathLike[str] | None = None, positive: Any = None
    ) -> Page:
        """Write the fit up on one page that leads with its verdict, which a notebook shows.

        Parameters
        ----------
        X : table
            The rows whose class shares it gives.
        path : str or path, optional
            Where to write it too, as one HTML file that needs nothing else.
        positive : class, optional
            Of two classes, the one of interest. By default it is the rarer.

        Returns
        -------
        Page
            The verdict, then accuracy, shares, effects, the coupling, JoDiG's split, the checks,
            the data and the method. A figure that is refused gives way to the reason. No row is
            named.
        """
        score = partial(own_scores, self.posterior_, self._diagnosis, self.recipe.sampler)
        page = report(self, X, positive, score)
        if path is not None:
            page.write(path)
        return page

    def save(self, path: str | os.PathLike[str], *, include_data: bool = False) -> None:
        """Write the fit to one netCDF file, which `load` and ArviZ open.

        Parameters
        ----------
        path : str or path
            The file. An earlier one is replaced only once the new one is complete.
        include_data : bool, default False
            Whether to keep the training rows and labels, which LOO and predictive checks need.
        """
        posterior = self.posterior_
        if self._diagnosis.rivals_sought is None:
            self._diagnosis = examine(posterior, self._diagnosis, quick=True)
        params = self.recipe.plain_params()
        saved = Saved(self._kind, params, posterior, self.model_.screening, self._diagnosis)
        save(path, saved, include_data=include_data)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags
