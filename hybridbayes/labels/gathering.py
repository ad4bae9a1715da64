"""`Gathering`: how a fit's labels came about, and what follows from that."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..table.cells import as_number, plain
from .rows import Rows
from .training import Labels

_SAMPLINGS = ("random", "by_class", "positives")
_SHARES_TOLERANCE = 0.011  # so that three shares of 0.33 pass for summing to 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Gathering:
    """By default, one source gave the true classes of rows that were drawn at random.

    Code that builds or prints one of these ways reads its field. Code that only needs to know what
    it may assume of the labels asks a question below, so that a new way is answered for here.
    """

    # Which rows have a label.
    by_class: bool = False  # the labels' counts are taken to say nothing of the classes' shares
    positives_only: bool = False  # some rows of the second class have a label, and no others
    picked_by_campaign: bool = False
    class_prior: np.ndarray | None = None  # the population's shares, if the user knows them

    # Who gave the labels, and how reliably.
    label_noise: Any = 0.0  # the chance of a wrong label, or the user's `Prior` on it
    raters: tuple[Hashable, ...] = ()
    # Each rater's position and class, for those who only ever name one class.
    rules: tuple[tuple[int, int], ...] = ()

    order: tuple[int, ...] = ()  # the positions of ordered classes, from the lowest

    @classmethod
    def of(
        cls, labels: Labels, sampling: str, class_prior: Any, label_noise: Any, picked: bool
    ) -> Self:
        """From what y shows, and what the user or a campaign says of it."""
        positives_only = sampling == "positives"
        shares = None if class_prior is None else _read_class_prior(class_prior, labels.classes)
        return cls(
            # With known shares the labels' counts add nothing, however they came about.
            by_class=sampling == "by_class" or (shares is not None and not positives_only),
            positives_only=positives_only,
            picked_by_campaign=picked,
            class_prior=shares,
            label_noise=label_noise,
            raters=labels.raters,
            rules=labels.rules,
            order=labels.order,
        )

    @property
    def may_speak_for_other_rows(self) -> bool:
        """Whether the labeled rows may be like the others. If so, the rows themselves must show it.

        A campaign's picks never are, since it looks for the hard ones.
        """
        return not self.picked_by_campaign

    @property
    def covers_every_class(self) -> bool:
        """Whether a row of any class could get a label, as scoring or checking a fit needs."""
        return not self.positives_only

    @property
    def counts_show_shares(self) -> bool:
        """Whether the classes are taken to be as common among the labels as among all rows."""
        return self.covers_every_class and not self.by_class

    @property
    def shares_are_known(self) -> bool:
        """Whether the user has said how common the classes are."""
        return self.class_prior is not None

    @property
    def shares_from_clusters(self) -> bool:
        """Whether the feature model alone says how common the classes are."""
        return self.by_class and not self.shares_are_known

    @property
    def pins_mean_probability(self) -> bool:
        """Whether a prior holds the rows' mean probability to the known share of positives."""
        return self.positives_only and self.shares_are_known

    @property
    def has_noise(self) -> bool:
        """Whether the one source of labels is allowed to err."""
        return bool(self.label_noise)

    @property
    def has_raters(self) -> bool:
        """Whether there are several sources, each with errors of its own."""
        return bool(self.raters)

    @property
    def may_be_wrong(self) -> bool:
        """Whether the model allows that a label is not its row's class."""
        return self.has_noise or self.has_raters

    @property
    def silence_is_evidence(self) -> bool:
        """Whether the lack of a label says something of a row's class."""
        return bool(self.rules)

    @property
    def order_matters(self) -> bool:
        """Whether neighbouring classes share strength. Two classes are in order either way."""
        return len(self.order) > 2

    def labels_are_sure(self, rows: Rows) -> bool:
        """Whether each of these rows' labels is one class, and is taken to be the true one."""
        if self.may_be_wrong or self.silence_is_evidence:
            return False
        names_one_class = (rows.answers.sum(axis=2) == 1).all(axis=1)
        return bool(names_one_class[rows.labels[: rows.n_labeled]].all())


def check_label_sampling(sampling: Any) -> str:
    """The `label_sampling=` option."""
    if not isinstance(sampling, str) or sampling not in _SAMPLINGS:
        raise ValueError(f"label_sampling must be one of {_SAMPLINGS}, not {sampling!r}.")
    return sampling


def _read_class_prior(class_prior: Any, classes: np.ndarray) -> np.ndarray:
    """The shares in the order of the classes."""
    given = {plain(k): v for k, v in class_prior.items()} if hasattr(class_prior, "items") else {}
    if set(given) != set(classes.tolist()):
        raise ValueError(
            f"class_prior must map each of the classes {classes.tolist()} to its share, not "
            f"{class_prior!r}."
        )
    shares = np.array([as_number(str(given[label])) for label in classes.tolist()], dtype=float)
    if not ((shares > 0).all() and abs(shares.sum() - 1) < _SHARES_TOLERANCE):
        raise ValueError(
            f"class_prior's shares must be positive and sum to 1, not {class_prior!r}."
        )
    return shares / shares.sum()
