"""`Campaign`."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone

from ..answers.evaluate.bootstrap import Sample
from ..answers.evaluate.measures import evaluate_on
from ..answers.suggest_labels import Pool, pick_spread, pick_telling
from ..api.builders import read_table
from ..api.classifier import Classifier
from ..api.estimators import HybridClassifier
from ..api.model import ESTIMATORS
from ..backend.blas import serial_blas
from ..blocks.base import Block
from ..data.frames import as_frame, is_sparse
from ..data.labels.classes import as_cells, check_pairing, class_order
from ..data.options import check_count, check_fraction, check_seed
from ..data.subsets import some_rows
from ..data.warn import warn
from ..inference.policy import infer
from .audit import Audit, allowance, plan, risk, tolerated
from .saving import fingerprint, read_campaign, write_campaign
from .status import Status, appraise, expected_error
from .telling import read_told

# How a row came to be asked for.
_HOW = ("", "spread", "telling", "random", "audit")
# The shares of a batch that are spread over the table, and random, in case the model is wrong.
_SPREAD, _RANDOM = 0.3, 0.1
_QUICK = {"draws": 150, "tune": 120, "chains": 2}  # enough to pick rows by


class Campaign:
    """Label a table in batches, audit the model, and finish with a guaranteed error.

    Parameters
    ----------
    X : table
        As in `hybrid_model`. Its index names the rows, and must not repeat.
    y : array-like of shape (row,), optional
        Any labels that there are already, with missing values elsewhere.
    estimator : HybridClassifier or JoDiGClassifier, optional
        Its options are used. It is not changed. By default, a `HybridClassifier`.
    random_state : int or NumPy generator, optional
        The same seed and labels give the same batches.

    Examples
    --------
    >>> campaign = Campaign(X, random_state=0)  # doctest: +SKIP
    >>> batch = campaign.ask(10)  # doctest: +SKIP
    >>> campaign.tell(pd.Series(answers, index=batch.index))  # doctest: +SKIP
    """

    def __init__(
        self, X: Any, y: Any = None, estimator: Classifier | None = None, random_state: Any = None
    ) -> None:
        if not isinstance(estimator, Classifier | None):
            raise ValueError("estimator must be a HybridClassifier or a JoDiGClassifier.")
        self._seed = int(check_seed(random_state).integers(2**31))
        self._template = HybridClassifier() if estimator is None else clone(estimator)
        if not isinstance(self._template.random_state, int | np.integer):
            self._template.set_params(random_state=self._seed)
        # A copy, since the user may go on to change theirs.
        self._X = X = X.copy() if hasattr(X, "copy") else X
        if (index := as_frame(X).index).has_duplicates:
            raise ValueError(
                f"X's index repeats {index[index.duplicated()].tolist()[0]!r}, so a label could "
                "not find its row. Pass X.reset_index(drop=True)."
            )
        self._table = read_table(X, self._template._options())
        self._labels, self._asked = np.full(len(index), None), np.zeros(len(index), np.int8)
        self._order = class_order(y)
        self._history: dict[int, float] = {}  # the expected error, by the number of labels
        self._fits: dict[bool, Classifier] = {}  # to the labels so far, by whether it is quick
        self._audit: Audit | None = None
        self._frozen: Classifier | None = None
        if y is not None:
            check_pairing(X, y, len(index), len(as_cells(y)))
            self.tell(pd.Series(as_cells(y), index, dtype=object))

    @property
    def labels_(self) -> pd.Series:
        """All labels so far, on the index of X."""
        return self._series(self._labels)

    @property
    def asked_(self) -> pd.Series:
        """How each row that was asked for was chosen: "spread", "telling", "random" or "audit"."""
        how = pd.Series(np.array(_HOW)[self._asked], self._table.frame.index, name="asked")
        return how[self._asked > 0]

    @property
    def estimator_(self) -> Classifier:
        """The fit to the labels, made when it is first wanted. An audit freezes it."""
        return self._frozen or self._fit(quick=False)

    def ask(self, n: int = 10) -> Any:
        """Choose rows to label. After an audit, this takes up learning again.

        Parameters
        ----------
        n : int, default 10
            How many. There are fewer only if the table runs out.

        Returns
        -------
        DataFrame or Series
            Rows of X that were never asked for. Near copies of earlier ones come only when no
            other row is left.
        """
        taken = (self._asked > 0) | pd.notna(self._labels)
        free = np.flatnonzero(~taken)
        if not (n := min(check_count("n", n), len(free))):
            return self._rows(free)
        posterior = self._fit(quick=True)._posterior() if len(self._counts()) > 1 else None
        schema, raw = (posterior.spec.schema if posterior else self._table.schema), self._table.raw
        seed = [self._seed, int(taken.sum())]
        sizes = np.random.default_rng(seed).random() + n * np.array([_SPREAD, _RANDOM])
        spread, random = sizes.astype(int).clip(max=[n, n // 2]) if posterior else (n, 0)
        with serial_blas():
            pool = Pool(self._table.schema, raw[free], raw[taken], n, seed)
            pool.avoid(some_rows(raw[taken], 5000))
            if spread:
                pick_spread(pool, some_rows(raw[taken], 5000), spread)
            if posterior:
                cells = schema.read(self._table.frame.iloc[free[pool.rows]], tame=None)
                pick_telling(pool, posterior.thin(300).probabilities(cells), n - spread - random)
            for _ in range(random):
                pool.pick(-np.arange(len(pool.rows)))  # its rows are in random order
        self._asked[free[pool.picks]] = np.repeat([1, 2, 3], [spread, n - spread - random, random])
        self._table.picked, self._frozen = True, None
        return self._rows(free[pool.picks])

    def tell(self, labels: Any) -> None:
        """Take labels, new or corrected. Nothing is fitted, and after an error nothing has changed.

        Parameters
        ----------
        labels : Series, or DataFrame with one column that X lacks
            On the rows' index. A missing label means "cannot say", and never erases an earlier one.
            One that differs from a known class only in case or spaces is that class.
        """
        known = list(
            dict.fromkeys(
                [*self._counts(), *self._order, *(self._audit.classes if self._audit else ())]
            )
        )
        told = read_told(labels, self._table.frame, known, self._template.unlabeled_value)
        for row, label in told.items():
            if label is not None and label != self._labels[row]:
                self._labels[row], self._fits = label, {}

    def status(self) -> Status:
        """Say how far the campaign has come, and whether more labels still pay.

        Returns
        -------
        Status
            Prints in words, and has ``expected_error`` and ``advice`` ("label more" or "audit").
        """
        bare = Status(self._counts(), len(self._labels))
        if self._frozen and self._audit:
            doubts = 1 - self._audit.p.max(axis=1)
            waiting = pd.isna(self._labels[self._audit.pool])
            beyond = np.arange(len(doubts)) >= self._audit.cut(self._labels, 0.05, 0.95)
            todo = (waiting & beyond).sum()
            error = float(doubts[waiting].sum() / max(waiting.sum(), 1))
            return replace(bare, expected_error=error, advice="audit", effort=float(todo))
        return appraise(bare, self._fit(quick=True)._posterior()) if len(bare.counts) > 1 else bare

    def audit(self, n: int | None = None, error: float = 0.05, prob: float = 0.95) -> Any:
        """Freeze the fit, and draw random rows to label and `tell`.

        Parameters
        ----------
        n : int, optional
            How many. By default, the number that is expected to need least labeling in all.
        error, prob : float
            The guarantee that `finish` will be asked for.

        Returns
        -------
        DataFrame or Series
            Rows of X. Asking again before any is told replaces the audit. A later one must be
            larger to certify as much, since all audits share 1 − `prob`.
        """
        allowed, pool = allowance(error, len(self._labels)), np.flatnonzero(pd.isna(self._labels))
        if not len(pool):
            raise ValueError("Every row has a label, so there is nothing to audit. Call finish().")
        last, prob = self._audit, check_fraction("prob", prob)
        earlier = last.earlier + int(pd.notna(self._labels[last.rows]).any()) if last else 0
        fit = self.estimator_ if last and earlier == last.earlier else self._fit(quick=False)
        posterior = fit._posterior()
        p = posterior.mean(posterior.spec.schema.read(self._table.frame.iloc[pool], tame=None))
        order, spent = np.argsort(-p.max(axis=1), kind="stable"), risk(prob, earlier)
        if n is None:
            n = plan(1 - p.max(axis=1), allowed, spent)[0]
        else:
            n = min(check_count("n", n), len(pool))
        if tolerated(len(pool), n, allowed, spent) < 0:
            least = 1 + int(
                (
                    stats.hypergeom.pmf(0, len(pool), allowed + 1, np.arange(1, len(pool) + 1))
                    > spent
                ).sum()
            )
            warn(
                f"An audit of {n} rows is too small to certify an error of {error:g} at prob="
                f"{prob:g}, even if the model gets all right. It takes {least}. Call audit() again "
                "before you label these."
            )
        drawn = np.random.default_rng([self._seed, earlier, len(pool)]).permutation(len(pool))[:n]
        self._audit = Audit(pool[order], fit.classes_.tolist(), p[order], drawn, earlier)
        if last and earlier == last.earlier:
            self._asked[last.rows] *= self._asked[last.rows] != _HOW.index("audit")
        self._asked[self._audit.rows[self._asked[self._audit.rows] == 0]] = _HOW.index("audit")
        self._frozen = fit
        return self._rows(self._audit.rows)

    def finish(self, error: float = 0.05, prob: float = 0.95) -> pd.DataFrame:
        """Label the table so that, with probability `prob`, at most `error` × len(X) are wrong.

        That rests on the audit and on the given labels being true, and not on the model.

        Parameters
        ----------
        error : float, default 0.05
            The share of all rows that may have a wrong label.
        prob : float, default 0.95
            How sure that is. Choose both before you see the audit's result.

        Returns
        -------
        DataFrame
            On the index of X: the ``label``, its ``probability``, and its ``source``: "given",
            "model", or "todo" for a row that has none until you `tell` it.
        """
        labels, given = self._labels.copy(), pd.notna(self._labels)
        p, source = np.where(given, 1.0, np.nan), np.where(given, "given", "todo").astype(object)
        if not given.all():
            audit = self._audited()
            if lacking := pd.isna(labels[audit.rows]).sum():
                warn(
                    f"{lacking} of the {len(audit.rows)} audited rows have no label, and count as "
                    "wrong. Tell them, if you can, to leave fewer rows to do."
                )
            kept = np.arange(len(audit.pool)) < audit.cut(
                labels, error, check_fraction("prob", prob)
            )
            rows = audit.pool[kept := kept & ~given[audit.pool]]
            labels[rows], p[rows] = audit.guesses[kept], audit.p[kept].max(axis=1)
            source[rows] = "model"
        return self._series(labels).to_frame().assign(probability=p, source=source)

    def evaluate(
        self, positive: Any = None, threshold: float = 0.5, prob: float = 0.89
    ) -> pd.DataFrame:
        """Score the frozen fit on the audited rows.

        Parameters
        ----------
        positive, threshold, prob
            As in the estimators' ``evaluate``.

        Returns
        -------
        DataFrame
            As from the estimators' ``evaluate``.
        """
        audit = self._audited()
        classes, p, truth = audit.answered(self._labels)
        threshold, prob = check_fraction("threshold", threshold), check_fraction("prob", prob)
        return evaluate_on(p[audit.drawn], Sample(truth), classes, positive, threshold, prob)

    def prevalence(self, prob: float = 0.89) -> pd.DataFrame:
        """Estimate each class's share of the whole table, from the audit.

        Parameters
        ----------
        prob : float, default 0.89
            The mass of the equal-tailed intervals.

        Returns
        -------
        DataFrame
            Indexed by class, with ``mean``, ``lower`` and ``upper``.
        """
        return self._audited().prevalence(self._labels, check_fraction("prob", prob))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the labels, what was asked for, and any audit with its fit. X is not written.

        Parameters
        ----------
        path : str or path
            The file. An earlier one is replaced only once the new one is complete.
        """
        rows, asked = np.flatnonzero(pd.notna(self._labels)), np.flatnonzero(self._asked)
        state = {
            "table": fingerprint(self._table.frame),
            "seed": self._seed,
            "estimator": (self._template._kind, self._template._plain_params()),
            "labels": (rows, self._labels[rows].tolist()),
            "order": self._order,
            "asked": (asked, self._asked[asked]),
            "history": self._history,
            "audit": self._audit and self._audit._asdict(),
        }
        write_campaign(path, state, self._frozen)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], X: Any, *, block_types: Iterable[type[Block]] = ()
    ) -> Self:
        """Open a campaign that `save` wrote. No code named in the file is run.

        Parameters
        ----------
        path : str or path
            The file.
        X : table
            The campaign's table, with the same rows and columns in the same order.
        block_types : list of Block subclasses, optional
            Your own block classes, if the estimator uses any.

        Returns
        -------
        Campaign
        """
        state, frozen = read_campaign(path, tuple(block_types))
        if state["table"] != fingerprint(as_frame(X)):
            raise ValueError(
                f"X is another table than the one that {path} was saved with: its index, cells or "
                "order differ. Its labels would land on other rows, so pass the table as it was."
            )
        kind, params = state["estimator"]
        self = cls(X, estimator=ESTIMATORS[kind](**params))
        self._seed, self._order, self._history = state["seed"], state["order"], state["history"]
        self._labels[state["labels"][0]] = np.array(state["labels"][1], dtype=object)
        self._asked[state["asked"][0]] = state["asked"][1]
        self._table.picked = bool(self._asked.any())
        self._audit, self._frozen = state["audit"] and Audit(**state["audit"]), frozen
        return self

    def _counts(self) -> dict[Any, int]:
        return dict(sorted(Counter(self._labels[pd.notna(self._labels)]).items()))

    def _series(self, labels: np.ndarray) -> pd.Series:
        series = pd.Series(labels, self._table.frame.index, name="label").infer_objects()
        whole = not any(isinstance(label, str) for label in self._counts())
        return series.convert_dtypes() if whole and series.hasnans else series

    def _rows(self, positions: np.ndarray) -> Any:
        rows = (self._X if isinstance(self._X, pd.Series) else self._table.frame).iloc[positions]
        return rows.iloc[:, :0] if is_sparse(self._table.frame) else rows.copy()

    def _audited(self) -> Audit:
        if self._audit is None or pd.isna(self._labels[self._audit.rows]).all():
            raise ValueError("This needs an audit. Call audit(), label its rows, and tell() them.")
        return self._audit

    def _fit(self, quick: bool) -> Classifier:
        """A quick fit only picks rows and advises, so it is short and nobody is warned of it."""
        if quick not in self._fits:
            counts, fit = self._counts(), clone(self._template)
            y: Any = self._labels
            if self._order and set(counts) <= set(self._order):
                y = pd.Categorical(y, [k for k in self._order if k in counts], ordered=True)
            if quick:
                short = {name: min(value, getattr(fit, name)) for name, value in _QUICK.items()}
                route = "fast" if (fit.inference, fit.init) == ("auto", "mode") else fit.inference
                fit.set_params(**short, inference=route, progressbar=False)
                model = fit._build(self._table, y, **fit._options())
                posterior, diagnosis = infer(model._joint, fit._sampler_options())
                fit._adopt(model, posterior.idata, diagnosis)
            else:
                fit.fit(self._table, y)
            self._history.setdefault(sum(counts.values()), expected_error(fit._posterior()))
            self._fits[quick] = fit
        return self._fits[quick]
