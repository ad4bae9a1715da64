"""What an analyst asks of a fitted estimator, beyond its predictions."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..answers import predict
from ..answers.decide import decide
from ..answers.effect import effect
from ..answers.evaluate.bootstrap import Sample
from ..answers.evaluate.measures import evaluate_on
from ..answers.explain import explain
from ..answers.held_out import HeldOut
from ..answers.loo_proba import loo_proba
from ..answers.prevalence.shares import Batch
from ..answers.suggest_labels import suggest_labels
from ..answers.summary import summary
from ..arguments import check_count, check_fraction
from ..checks.clusters import find_place
from ..checks.novelty import novelty
from ..checks.related import units_to_leave_out
from ..labels.groups import read_groups, read_units
from ..labels.known import read_classes, read_known
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior
from ..table.frames import as_frame
from ..table.weights import read_weights
from . import guarded
from .recipe import Recipe


class Questions:
    """Each method reads its arguments, and hands the posterior to one module of `answers`.

    Those that may have to be refused go by way of `guarded`. `Classifier` supplies the fit.
    """

    unlabeled_value: Any
    _diagnosis: Diagnosis

    @property
    def recipe(self) -> Recipe:
        raise NotImplementedError

    @property
    def posterior_(self) -> Posterior:
        raise NotImplementedError

    def prevalence(
        self,
        X: Any,
        y: Any = None,
        by: Any = None,
        shift: bool = False,
        prob: float = 0.89,
        *,
        weights: Any = None,
    ) -> pd.DataFrame:
        """Estimate each class's share among these very rows.

        It raises a ValueError where the fit can tell that the shares would be wrong, as when its
        labels are no random sample.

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
        weights : column name or array-like of shape (row,), optional
            Survey weights, for the population that the rows were sampled from.

        Returns
        -------
        DataFrame
            Indexed by class or by (group, class), with ``mean``, ``lower`` and ``upper``.
        """
        if not isinstance(shift, bool | np.bool_):
            raise ValueError(f"shift must be True or False, not {shift!r}.")
        prob = check_fraction("prob", prob)
        posterior = self.posterior_
        spec = posterior.spec
        raw = spec.schema.read(X)
        weights = read_weights(X, weights, "weights")
        if not len(raw):
            raise ValueError("X has no rows, so its classes have no shares.")
        if shift and weights is not None:
            raise ValueError(
                "shift=True finds a batch's own shares, which survey weights have no part in."
            )
        groups, names = read_groups(X, by)
        codes, answers = read_known(spec, X, y, self.unlabeled_value)
        batch = Batch(raw, groups, names, codes, answers, y is not None, weights)
        return guarded.class_shares(posterior, self._diagnosis, batch, shift, prob)

    def loo_proba(self, max_refits: int | None = None, *, groups: Any = None) -> pd.DataFrame:
        """Predict each labeled training row as if its label were hidden.

        Parameters
        ----------
        max_refits : int, optional
            A label is hidden by reweighting the draws, which fails where its Pareto k is high. By
            default such rows share up to five refits, if they could matter. With a number, so many
            get a fit of their own, and a warning names the others.
        groups : column name or array-like of shape (row,), optional
            Hide all labels of a row's patient or site with its own. By default those are its near
            copies, and its level of a `Group` whose rows share their class. Groups that
            reweighting cannot hide share five refits, or `max_refits` if that is more.

        Returns
        -------
        DataFrame
            On the labeled rows' index, with a column of probabilities for each class.
        """
        posterior = self.posterior_
        units = units_to_leave_out(posterior.joint, groups)
        held_out = HeldOut.of(posterior, self.recipe.sampler, max_refits, units, each_row=True)
        return loo_proba(held_out, posterior)

    def evaluate(
        self,
        positive: Any = None,
        threshold: float = 0.5,
        prob: float = 0.89,
        max_refits: int | None = None,
        *,
        groups: Any = None,
        X: Any = None,
        y: Any = None,
        weights: Any = None,
    ) -> pd.DataFrame:
        """Estimate how well the classifier does on other rows, from its own labels or others.

        The labeled rows must be a random sample, overall or within each class, and a ValueError
        says when they are clearly not. Rows with a set of classes or a tied vote are skipped, and
        labels that may be wrong count as right.

        Parameters
        ----------
        positive : class, optional
            The class to set against the rest. By default it is the second of two classes; with
            more, AUC, sensitivity, specificity and precision are averaged over the classes.
        threshold : float, default 0.5
            The probability from which a row counts as positive.
        prob : float, default 0.89
            The mass of the equal-tailed intervals.
        max_refits, groups
            As in `loo_proba`. The intervals then resample whole groups.
        X, y : optional
            Score these rows instead, whose labels the fit has not seen.
        weights : column name or array-like of shape (row,), optional
            Survey weights, for the population that the rows were sampled from.

        Returns
        -------
        DataFrame
            Indexed by ``log_loss``, ``brier``, ``accuracy``, ``roc_auc``, ``sensitivity``,
            ``specificity`` and ``precision``, with ``mean``, ``lower``, ``upper``, and the
            ``baseline`` that the class shares alone would score.
        """
        threshold = check_fraction("threshold", threshold)
        prob = check_fraction("prob", prob)
        posterior = self.posterior_
        if (X is None) != (y is None):
            raise ValueError("Pass both X and y to score other rows, or neither.")
        if X is None:
            scores, _ = guarded.own_scores(
                posterior,
                self._diagnosis,
                self.recipe.sampler,
                positive=positive,
                threshold=threshold,
                prob=prob,
                max_refits=max_refits,
                groups=groups,
                weights=weights,
            )
            return scores
        truth = read_classes(posterior.spec, X, y, self.unlabeled_value)
        sample = Sample(truth, read_units(X, groups), weights=read_weights(X, weights, "weights"))
        p = predict.mean(posterior, X, None)
        return evaluate_on(p, sample, posterior.spec.classes.tolist(), positive, threshold, prob)

    def predict_set(
        self, X: Any, prob: float = 0.9, *, groups: Any = None, by_class: bool = False
    ) -> pd.DataFrame:
        """Give each row a set of classes that holds its true one with probability `prob`.

        That holds on average over rows like the labeled ones, whether or not the model is right.
        It needs the training rows, and true labels of rows drawn at random, overall or by class.

        Parameters
        ----------
        X : table
            Rows to classify.
        prob : float, default 0.9
            The share of sets that should hold the true class.
        groups : column name or array-like, optional
            The training rows' groups, as in `loo_proba`. The sets are then for new groups.
        by_class : bool, default False
            Whether `prob` is to hold for each class's rows, and not only over all rows. A class
            with too few labels for that, under 9 at 0.9, is then in every set.

        Returns
        -------
        DataFrame
            On the index of X, with a column for each class: True for those in the row's set, which
            always include the likeliest.
        """
        prob = check_fraction("prob", prob)
        if not isinstance(by_class, bool | np.bool_):
            raise ValueError(f"by_class must be True or False, not {by_class!r}.")
        return guarded.class_sets(
            self.posterior_, self.recipe.sampler, X, prob, groups, bool(by_class)
        )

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
        return decide(self.posterior_, X, costs)

    def effect(
        self,
        column: Hashable,
        values: Sequence[Any],
        X: Any = None,
        prob: float = 0.89,
        *,
        weights: Any = None,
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
        weights : column name or array-like of shape (row,), optional
            Survey weights, for the population that the rows were sampled from.

        Returns
        -------
        DataFrame
            Indexed by (value, class, measure) for each value after the first, with ``mean``,
            ``lower`` and ``upper``. The measures are ``odds_ratio``, of the class against the
            rest, whose mean is geometric, and ``risk_difference``.
        """
        return effect(self.posterior_, column, values, X, check_fraction("prob", prob), weights)

    def explain(self, X: Any) -> pd.DataFrame:
        """Split each row's log odds into a base and a share for each column.

        They are the posterior mean log odds of the second class of two, or else of the row's
        likeliest class against the rest. A share is the column's Shapley value, against a row with
        typical numbers, the commonest levels, and no text, date or group.

        Parameters
        ----------
        X : table
            Rows to explain.

        Returns
        -------
        DataFrame
            On the index of X, with the fit's columns and ``base``. Each row sums to its log odds.
        """
        return explain(self.posterior_, X)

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
        return novelty(self.posterior_, X)

    def summary(self, prob: float = 0.89) -> pd.DataFrame:
        """Give each column's effect on the log odds of each class against the first.

        A number's effect is for one of its own units, and a level's is against the commonest
        level. With a smooth part, a number's is the mean slope from one standard deviation below
        its mean to one above; without, the slope at the reference row. A number whose absence has
        a weight of its own gets a further row at the end, such as "age (missing)". A text gets the
        ten words that go most with each class, or three from ten classes on, and a date is
        compared at a few quantiles.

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
        return summary(self.posterior_, check_fraction("prob", prob))

    def suggest_labels(self, X: Any, n: int = 10) -> np.ndarray:
        """Choose the rows whose labels would say most about all the others, as a batch.

        Parameters
        ----------
        X : table
            The pool. Rows that equal one of the fit's labeled rows come last.
        n : int, default 10
            How many to choose. Near-duplicates of a chosen row, and nearly empty rows, come last.

        Returns
        -------
        ndarray of int
            Positions in X, best first.
        """
        posterior = self.posterior_
        n = check_count("n", n)
        n_rows = len(as_frame(X))
        if n > n_rows:
            raise ValueError(f"n is {n}, but X has only {n_rows} rows.")
        return suggest_labels(posterior, posterior.spec.schema.read(X), n, find_place(posterior))
