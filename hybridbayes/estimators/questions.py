"""What an analyst asks of a fitted estimator, beyond its predictions."""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..answers.comparisons import effect
from ..answers.decisions import decide
from ..answers.effects import effects
from ..answers.evaluation import evaluate
from ..answers.findings import contradiction
from ..answers.held_out import loo_proba
from ..answers.novelty import novelty
from ..answers.prevalence import prevalence
from ..answers.suggestions import suggest
from ..data.options import check_count, check_fraction
from ..data.table import as_frame
from ..inference.options import Options
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior


class Questions:
    """Each method hands the posterior to one module of `answers`."""

    unlabeled_value: Any
    _diagnosis: Diagnosis

    def _posterior(self) -> Posterior:
        raise NotImplementedError

    def _sampler_options(self) -> Options:
        raise NotImplementedError

    def _warn_if_shares_are_doubtful(self, posterior: Posterior) -> None:
        if not posterior.spec.shares_from_clusters:
            return
        saved = dict(self._diagnosis.notes).get("contradiction")
        if contradiction(posterior) if posterior.joint.has_rows else saved:
            warnings.warn(
                "With labels gathered by class, the population's shares come from the feature "
                "model's clusters, and these contradict the labels. Do not report this result. "
                "Fit with class_prior=, or label rows at random.",
                stacklevel=3,
            )

    def prevalence(
        self, X: Any, y: Any = None, by: Any = None, shift: bool = False, prob: float = 0.89
    ) -> pd.DataFrame:
        """Estimate each class's share among these very rows.

        Parameters
        ----------
        X : table
            The rows to count.
        y : array-like of shape (row,), or DataFrame with a column for each rater, optional
            The labels that are known, as in `fit`. They count as they are, or as evidence if the
            fit has `label_noise` or raters.
        by : column name, list of names, or array-like of shape (row,), optional
            Count within these groups. Rows where it is missing form a group too.
        shift : bool, default False
            Whether the shares in X, and in each group, may differ from the training rows' while
            each class looks as it did. Use it for a new batch.
        prob : float, default 0.89
            The posterior mass of the equal-tailed intervals.

        Returns
        -------
        DataFrame
            Indexed by class or by (group, class), with ``mean``, ``lower`` and ``upper``.
        """
        if not isinstance(shift, bool | np.bool_):
            raise ValueError(f"shift must be True or False, not {shift!r}.")
        prob, posterior = check_fraction("prob", prob), self._posterior()
        self._warn_if_shares_are_doubtful(posterior)
        return prevalence(posterior, X, y, by, shift, prob, self.unlabeled_value)

    def loo_proba(self, max_refits: int = 0) -> pd.DataFrame:
        """Predict each labeled training row as if its label were hidden.

        Parameters
        ----------
        max_refits : int, default 0
            A label is hidden by reweighting the draws, which fails where its Pareto k is high. Up
            to so many of those rows get a fit of their own, and a warning names the others.

        Returns
        -------
        DataFrame
            On the labeled rows' index, with a column of probabilities for each class.
        """
        return loo_proba(self._posterior(), self._sampler_options(), max_refits)

    def evaluate(
        self, positive: Any = None, threshold: float = 0.5, prob: float = 0.89, max_refits: int = 0
    ) -> pd.DataFrame:
        """Estimate how well the classifier does on other rows, from its own labels.

        The labeled rows must be a random sample, overall or within each class. Those that
        `suggest_labels` picks are harder than most, so they make the scores too poor. Rows with a
        set of classes or a tied vote are skipped, and labels that may be wrong count as right.

        Parameters
        ----------
        positive : class, optional
            The class to set against the rest. By default it is the second of two classes; with
            more, AUC, sensitivity, specificity and precision are averaged over the classes.
        threshold : float, default 0.5
            The probability from which a row counts as positive.
        prob : float, default 0.89
            The mass of the equal-tailed intervals.
        max_refits : int, default 0
            As in `loo_proba`.

        Returns
        -------
        DataFrame
            Indexed by ``log_loss``, ``brier``, ``accuracy``, ``roc_auc``, ``sensitivity``,
            ``specificity`` and ``precision``, with ``mean``, ``lower``, ``upper``, and the
            ``baseline`` that the class shares alone would score.
        """
        threshold, prob = check_fraction("threshold", threshold), check_fraction("prob", prob)
        posterior, options = self._posterior(), self._sampler_options()
        self._warn_if_shares_are_doubtful(posterior)
        return evaluate(posterior, options, positive, threshold, prob, max_refits)

    def decide(self, X: Any, costs: pd.DataFrame) -> pd.Series:
        """Choose the action of least expected cost for each row.

        Parameters
        ----------
        X : table
            Rows to act on.
        costs : DataFrame
            A row for each action, which need not be a class, and a column for each true class, in
            any order. Of actions that tie, the first is chosen.

        Returns
        -------
        Series
            Actions, on the index of X.
        """
        return decide(self._posterior(), X, costs)

    def effect(
        self, column: Hashable, values: Sequence[Any], X: Any = None, prob: float = 0.89
    ) -> pd.DataFrame:
        """Compare the probabilities, averaged over rows, when one column is set to each value.

        Parameters
        ----------
        column : column name
            A number, a category or a `Group`.
        values : list
            Numbers in the column's own units, or levels. The first is the baseline, and None
            means missing.
        X : table, optional
            The rows to average over, of which at most 5,000 are used. By default, the training
            rows.
        prob : float, default 0.89
            The posterior mass of the equal-tailed intervals.

        Returns
        -------
        DataFrame
            Indexed by (value, class, measure) for each value after the first, with ``mean``,
            ``lower`` and ``upper``. The measures are ``odds_ratio``, of the class against the
            rest, whose mean is geometric, and ``risk_difference``.
        """
        return effect(self._posterior(), column, values, X, check_fraction("prob", prob))

    def novelty(self, X: Any) -> pd.Series:
        """Say how unlike the training rows each row is.

        Parameters
        ----------
        X : table
            Rows to judge. Wild cells and new categories count as they came, not as missing.

        Returns
        -------
        Series
            On the index of X: the share of ordinary rows that are more typical. About 1% of
            ordinary rows exceed 0.99.
        """
        return novelty(self._posterior(), X)

    def summary(self, prob: float = 0.89) -> pd.DataFrame:
        """Give each column's effect on the log odds of each class against the first.

        A number's effect is for one of its own units, and a level's is against the commonest
        level. With a smooth part, a number's is the mean slope from one standard deviation below
        its mean to one above; without, the slope at the reference row. A number whose absence has
        a weight of its own gets a further row at the end, such as "age (missing)".

        Parameters
        ----------
        prob : float, default 0.89
            The posterior mass of the equal-tailed intervals.

        Returns
        -------
        DataFrame
            Indexed by column, with ``level``, ``class_``, ``versus``, the effect's ``mean``,
            ``lower`` and ``upper``, the column's value in the ``reference`` row, its
            ``column_sd``, by which effects can be compared, and whether the effect is so
            ``curved`` that one slope describes it badly. For those, use `effect`.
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
