"""`Campaign`."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..arguments import check_count, check_fraction, check_seed
from ..estimators.classifier import Classifier
from ..labels.given import read_y
from ..model.families.base import Block
from ..present.course import Course
from ..present.handover.report import report
from ..present.page import Page
from ..table.frames import as_frame, is_sparse
from ..warn import warn
from . import editing, estimates, handing_back, opening, tables
from .books import Books
from .course import trace_course
from .dispatch import Dispatcher
from .goal import Goal
from .handover import gather_facts
from .identity.snapshot import Today
from .inbox import Inbox
from .learner import Learner
from .ledger.events import CHANGES, Event
from .ledger.ledger import as_path
from .progress import Progress
from .search import check_search, search_settings
from .sheets.writing import check_sheet_path, write_sheet
from .status import Status, make_status
from .widget.cards import Cards
from .widget.session import Session

type PathLike = str | os.PathLike[str]


class Campaign:
    """Label a table in batches, audit the model, and finish with a guaranteed error.

    Parameters
    ----------
    X : table
        As in `hybrid_model`. Its index names the rows, and must not repeat.
    y : array-like of shape (row,), optional
        Any labels that there are already, with missing values elsewhere.
    estimator : HybridClassifier or JoDiGClassifier, optional
        Its options are used. It is not changed. By default, the file's or a `HybridClassifier`.
    random_state : int or NumPy generator, optional
        The same seed and labels give the same batches. A file keeps its first seed.
    classes : list, optional
        The only labels to take. By default any is a class that does not look like a slip.
    path : str or path, optional
        The campaign's file, which is opened if it is there. Every answer goes to it at once, and
        several processes can share it.
    error, prob : float, optional
        The guarantee: with probability `prob`, the model labels at most `error` × len(X) rows
        wrongly. By default the file's, or 0.05 and 0.95.
    find : class, optional
        Search for this class. The likeliest rows are read first, and the guarantee is about its
        `recall` in place of the `error`. By default, the file's.
    recall : float, optional
        With probability `prob`, at least this share of the class was put before a person or
        labeled as it. By default the file's, or 0.9.

    Examples
    --------
    >>> campaign = Campaign(X, path="tickets.campaign")  # doctest: +SKIP
    >>> while len(batch := campaign.next()):  # doctest: +SKIP
    ...     campaign.tell(person[batch.index])
    >>> table = campaign.finish()  # doctest: +SKIP
    """

    def __init__(
        self,
        X: Any,
        y: Any = None,
        estimator: Classifier | None = None,
        random_state: Any = None,
        *,
        classes: Iterable[Any] | None = None,
        path: PathLike | None = None,
        error: float | None = None,
        prob: float | None = None,
        find: Any = None,
        recall: float | None = None,
    ) -> None:
        if not isinstance(estimator, Classifier | None):
            raise ValueError("estimator must be a HybridClassifier or a JoDiGClassifier.")
        settings = opening.read_settings(classes, error, prob)
        settings["seed"] = int(check_seed(random_state).integers(2**31))
        if estimator is not None and path is not None:
            settings["estimator"] = opening.estimator_as_json(estimator)
        self._read_table(X, None if path is None else as_path(path))
        is_new = not self._books.current().record.settings
        check_search(find, recall, error, self._books.current().record)
        self._hold(opening.new_settings(settings, self._books.current().record))
        self._start(estimator, ())
        if y is not None:
            self._take_first_labels(y)
        self._hold(search_settings(find, recall, error, self._now().record))
        if is_new:
            self._books.flush()

    @property
    def labels_(self) -> pd.Series:
        """The labels that people have settled, on the index of X."""
        return tables.as_labels(self._now().labels.given, self._frame.index)

    @property
    def answers_(self) -> pd.DataFrame:
        """Every answer that stands: its ``row``, ``label``, ``by``, ``time`` and ``note``."""
        return tables.answers(self._now().record)

    @property
    def asked_(self) -> pd.Series:
        """How each row was first chosen, such as "spread", "doubtful", "audit" or "rest"."""
        how = self._now().how_asked()
        return pd.Series(list(how.values()), self._frame.index[list(how)], "str", "asked")

    @property
    def estimator_(self) -> Classifier:
        """The fit to the labels, made when it is first wanted. An audit freezes it."""
        progress = self._now()
        audit = progress.record.last_audit
        if progress.record.learning or audit is None:
            return self._learner.fit_to_hand_out(progress.labels.given)
        if audit.fit is not None:
            return opening.load_fit(audit.fit, self._block_types)
        return self._learner.fit_to_hand_out(progress.frozen_labels())

    @property
    def course_(self) -> Course:
        """The stage of each reading, the model's opinions, and what each audit found."""
        progress = self._now()
        return trace_course(self._books.ledger.events, progress, self._learner.opinions)

    def next(
        self, n: int | None = None, *, by: str | None = None, path: PathLike | None = None
    ) -> Any:
        """Give the rows that the job needs now: picks, the audit, rechecks, and then the rest.

        Parameters
        ----------
        n : int, optional
            At most so many. By default, as many as suit the stage.
        by : str, optional
            Who will read them. What is pending for that person comes first, and nobody else gets
            the same rows.
        path : str or path, optional
            Also write them to this .xlsx or .csv sheet, which `tell` takes back.

        Returns
        -------
        DataFrame or Series
            Rows of X. It is empty when the job is done, or waits for rows that others have.
        """
        n = None if n is None else check_count("n", n)
        return self._hand_out(lambda name: self._dispatcher.next(n, name), by, path)

    def label(self, by: str | None = None) -> Any:
        """Label in a notebook, one row at a time, as `next` gives them.

        It needs the ``widget`` extra. Each answer is told before the next row shows.

        Parameters
        ----------
        by : str, optional
            Who reads the rows, as in `next`.

        Returns
        -------
        widget
            It shows when it is the last line of a cell.
        """
        from .widget.widget import LabelingWidget  # which only the extra can import

        name, cards = _read_name(by, self._now()), Cards(self._shown, len(self._frame))
        has_file = self._books.ledger.path is not None
        return LabelingWidget(Session(self._dispatcher, self._change, cards, name, has_file))

    def ask(self, n: int = 10, *, by: str | None = None, path: PathLike | None = None) -> Any:
        """Choose rows to learn from. After an audit, this takes up learning again.

        Parameters
        ----------
        n : int, default 10
            How many. There are fewer only if the table runs out.
        by, path
            As in `next`.

        Returns
        -------
        DataFrame or Series
            Rows of X that nobody has read or has pending. Near copies of earlier ones come only
            when no other row is left.
        """
        n = check_count("n", n)
        return self._hand_out(lambda name: self._dispatcher.ask(n, name), by, path)

    def recheck(self, *, by: str | None = None, path: PathLike | None = None) -> Any:
        """Ask again where readings differ or a slip is likely, up to three readings a row.

        Parameters
        ----------
        by, path
            As in `next`. A person gets their own rows only if everybody else has read them too.

        Returns
        -------
        DataFrame or Series
            Rows of X, with some among them that are not in doubt.
        """
        return self._hand_out(self._dispatcher.recheck, by, path)

    def pending(self) -> Any:
        """Give the rows that were asked for and have no answer yet.

        Returns
        -------
        DataFrame or Series
            Rows of X, whoever has them.
        """
        return self._rows(self._now().pending)

    def tell(self, labels: Any, *, by: str | None = None) -> None:
        """Take answers, new or corrected. Nothing is fitted, and an error changes nothing.

        Parameters
        ----------
        labels : Series, DataFrame, or the path of a sheet
            On the rows' index. A frame has them in ``label``, or in its one column that X lacks,
            and may have a ``note``. "?" means "cannot say", and so does a missing label for a row
            that was asked for. In a file a blank stays pending.
        by : str, optional
            Who answered. By default, whoever was asked for each row.
        """

        def read(progress: Progress) -> list[Event]:
            inbox, name = self._inbox(progress), _read_name(by, progress)
            if isinstance(labels, str | os.PathLike):
                return inbox.from_sheet(as_path(labels), name)
            return inbox.from_python(labels, name)

        self._change(read)

    def erase(self, rows: Any) -> None:
        """Take back all readings of some rows, which can then be asked for again.

        Parameters
        ----------
        rows : label, list of labels, or pandas object
            By the index of X. It may also be a mask, or some lines of `answers_`.
        """
        self._change(lambda progress: editing.erasure(rows, progress.record))

    def rename(self, names: Mapping[Any, Any]) -> None:
        """Give classes other names. Two that get the same one are merged.

        Parameters
        ----------
        names : dict of class to class
            The new name of each.
        """
        self._change(lambda progress: editing.renaming(names, progress.record))

    def add_class(self, name: Any) -> None:
        """Declare a class that `tell` would refuse as a slip, or as none of `classes`.

        Parameters
        ----------
        name : str or number
            The class.
        """
        self._change(lambda progress: editing.addition(name, progress.record))

    def undo(self) -> None:
        """Take back the last `tell`, `erase` or `rename`, and before it the one before.

        Changes that were made through this object go first, and then anybody's.
        """
        self._change(lambda progress: editing.undoing(self._own_changes, progress.record))

    def status(self) -> Status:
        """Say how far the campaign has come, who has done what, and what it needs next.

        Returns
        -------
        Status
            Prints in words. Its ``advice`` is "label more", "audit", "recheck", "label the rest"
            or "done".
        """
        return make_status(self._now(), self._dispatcher.plan, self._frame.index)

    def audit(
        self, n: int | None = None, error: float | None = None, prob: float | None = None
    ) -> Any:
        """Freeze the fit, and draw random rows to label and `tell`.

        Parameters
        ----------
        n : int, optional
            How many. By default, the number that is expected to need least labeling in all, and
            only then can the audit grow if it falls short.
        error, prob : float, optional
            The guarantee, which `finish` then takes too. By default, the campaign's.

        Returns
        -------
        DataFrame or Series
            Rows of X. While an audit is half told, they are the rest of it. Rows that came after
            it get one of their own. A later audit must be larger to certify as much, since all
            share 1 − `prob`.
        """
        n = None if n is None else check_count("n", n)
        return self._rows(self._dispatcher.audit(n, self._goal(error, prob)))

    def finish(self, error: float | None = None, prob: float | None = None) -> pd.DataFrame:
        """Label the table so that, with probability `prob`, at most `error` × len(X) are wrong.

        That counts the labels that the model gives. It rests on the audit, and not on the model.

        Parameters
        ----------
        error, prob : float, optional
            The share of all rows, and how sure that is. Choose both before you see the audit's
            result. By default, the audit's.

        Returns
        -------
        DataFrame
            On the index of X: the ``label``, its ``probability``, and its ``source``: "given",
            "copy" or "model"; or, for a row that has none yet, "todo" or "disputed".
        """
        progress = self._now()
        if progress.labels.unread.any():
            _require_audit(progress)
        if lacking := sum(len(finding.unread) for finding in progress.findings):
            n_audited = sum(len(finding.drawn) for finding in progress.findings)
            warn(
                f"{lacking} of the {n_audited} audited rows have no label, and count as wrong. "
                "Tell them, if you can, to leave fewer rows to do."
            )
        table = progress.table(self._goal(error, prob)).set_axis(self._frame.index)
        table["label"] = tables.as_labels(table["label"], table.index)
        handing_back.mark(table, progress.record)
        return table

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
        threshold, prob = check_fraction("threshold", threshold), check_fraction("prob", prob)
        return estimates.evaluate(_require_audit(self._now()), positive, threshold, prob)

    def prevalence(self, prob: float = 0.89) -> pd.DataFrame:
        """Estimate each class's share of the whole table, from every label and the audit.

        Parameters
        ----------
        prob : float, default 0.89
            The mass of the equal-tailed intervals.

        Returns
        -------
        DataFrame
            Indexed by class, with ``mean``, ``lower`` and ``upper``.
        """
        return estimates.prevalence(self._estimable(), check_fraction("prob", prob))

    def quality(self, prob: float = 0.89) -> pd.DataFrame:
        """Estimate each class's precision and recall in the finished table.

        People's labels count as right, and so do those that the "todo" rows are yet to get.

        Parameters
        ----------
        prob : float, default 0.89
            The mass of the equal-tailed intervals.

        Returns
        -------
        DataFrame
            Indexed by class, with columns ("precision" | "recall", "mean" | "lower" | "upper"),
            which rest on the audit. ("model's opinion", "recall") is what the frozen fit expects.
        """
        return estimates.quality(self._estimable(), check_fraction("prob", prob))

    def report(self, path: PathLike | None = None) -> Page:
        """Write the campaign up on one page, at any stage. Nothing is fitted or changed.

        Parameters
        ----------
        path : str or path, optional
            Where to write it too, as one HTML file that needs nothing else.

        Returns
        -------
        Page
            A notebook shows it: the guarantee, or that the job is unfinished; the labels' sources;
            the classes; the labelers; the job's course; and methods for a paper. No row is named.
        """
        progress = self._now()
        course = trace_course(self._books.ledger.events, progress, self._learner.opinions)
        return report(gather_facts(progress, course, self._learner.template), path)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Merge the ledger with the one in a file, or start that file. X is not written.

        Parameters
        ----------
        path : str or path
            The file. One that is no campaign is refused.
        overwrite : bool, default False
            Whether to discard the campaign that is in the file.
        """
        if self._estimator is not None:
            settings = {"estimator": opening.estimator_as_json(self._estimator)}
            self._hold(opening.new_settings(settings, self._now().record))
        self._books.save(as_path(path), bool(overwrite))

    @classmethod
    def load(cls, path: PathLike, X: Any, *, block_types: Iterable[type[Block]] = ()) -> Self:
        """Read a campaign into memory. No code named in the file is run.

        Unlike one that is opened with ``path=``, it changes the file only when you `save`.

        Parameters
        ----------
        path : str or path
            The file.
        X : table
            The campaign's table, which may have been sorted, grown, cut or corrected.
        block_types : list of Block subclasses, optional
            Your own block classes, if the estimator uses any.

        Returns
        -------
        Campaign
        """
        self = cls.__new__(cls)
        self._read_table(X, None)
        self._books.copy_from(as_path(path))
        self._start(None, tuple(block_types))
        return self

    @staticmethod
    def read_labels(path: PathLike) -> pd.Series:
        """Get the labels out of a campaign's file, without its table.

        Parameters
        ----------
        path : str or path
            The file, which is not changed.

        Returns
        -------
        Series
            The labels that people have settled, on the index that the table last had.
        """
        return tables.read_labels(as_path(path))

    def _read_table(self, X: Any, path: Any) -> None:
        self._X = X.copy() if hasattr(X, "copy") else X  # the user may go on to change theirs
        self._given = as_frame(self._X)
        self._frame = opening.without_empty_label(self._given)
        self._books = Books(Today(self._frame), self._given, path)
        self._own_changes: list[str] = []

    def _start(self, estimator: Classifier | None, block_types: tuple[type[Block], ...]) -> None:
        template = opening.template(estimator, self._books.current().record, block_types)
        self._estimator = None if estimator is None else clone(estimator)
        self._block_types = block_types
        self._learner = Learner(self._X, template)
        self._dispatcher = Dispatcher(self._books, self._learner)

    def _take_first_labels(self, y: Any) -> None:
        record, marker = self._now().record, self._learner.template.unlabeled_value
        given = read_y(y)
        labels = opening.first_labels(self._X, given, record.classes)
        self._hold(opening.classes_of_dtype(given, record, marker))
        if self._inbox(self._now()).from_y(labels):  # or else opening would write
            self._change(lambda progress: self._inbox(progress).from_y(labels))

    def _now(self) -> Progress:
        return self._dispatcher.current()

    def _hold(self, events: list[Event]) -> None:
        self._books.ledger.hold(map(self._books.ledger.latest, events))

    def _change(self, make: Callable[[Progress], list[Event]]) -> None:
        with self._books.writing() as (progress, events):
            made = make(progress)
            events += made
        self._own_changes += [event.id for event in made if event.kind in CHANGES]

    def _inbox(self, progress: Progress) -> Inbox:
        marker = self._learner.template.unlabeled_value
        return Inbox(self._frame, progress, marker, self._learner.table.guess_columns)

    def _goal(self, error: float | None, prob: float | None) -> Goal:
        goal = self._now().record.goal
        if goal.is_search and error is not None:
            raise ValueError(f"This campaign is to certify {goal.describe()}, and takes no error=.")
        return replace(goal, **opening.read_settings(None, error, prob))

    def _hand_out(self, choose: Callable[[str | None], list[int]], by: Any, path: Any) -> Any:
        sheet = None if path is None else check_sheet_path(as_path(path))
        if sheet:
            self._inbox(self._now()).refuse_to_replace(sheet)
        rows = choose(_read_name(by, self._now()))
        if sheet and rows:
            record = self._now().record
            keys = [record.pending[row].key if row in record.pending else "" for row in rows]
            write_sheet(sheet, self._shown(rows), keys, record.classes, record.fixed)
        return self._rows(rows)

    def _shown(self, rows: list[int]) -> pd.DataFrame:
        """The cells that a person who labels may see: no guess, which would sway them."""
        cells = self._frame.iloc[rows]
        if is_sparse(cells):
            return cells.iloc[:, :0]
        return cells.drop(columns=self._learner.table.guess_columns, errors="ignore")

    def _rows(self, positions: list[int]) -> Any:
        rows = (self._X if isinstance(self._X, pd.Series) else self._given).iloc[positions]
        return rows.iloc[:, :0] if is_sparse(self._given) else rows.copy()

    def _estimable(self) -> Progress:
        progress = self._now()
        return _require_audit(progress) if progress.labels.unread.any() else progress


def _require_audit(progress: Progress) -> Progress:
    if not progress.findings:
        raise ValueError("This needs an audit. Call audit(), label its rows, and tell() them.")
    return progress


def _read_name(by: Any, progress: Progress) -> str | None:
    """A person's name, as it was first spelled."""
    if by is None:
        return None
    if not isinstance(by, str | int | np.integer) or not str(by).strip():
        raise ValueError(f"by must be a person's name, not {by!r}.")
    known = {name.casefold(): name for name in progress.record.people}
    return known.get(str(by).strip().casefold(), str(by).strip())
