"""The training rows, in the order that the model wants them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .columns import Kind
from .labels import check_pairing, encode_labels
from .table import Schema, as_frame
from .wrappers import warn_about_wrappers


@dataclass(frozen=True, eq=False)
class Training:
    """Raw values and class codes (−1 if unlabeled), the labelled rows first."""

    raw: np.ndarray
    labels: np.ndarray

    @classmethod
    def ordered(cls, raw: np.ndarray, labels: np.ndarray) -> Self:
        """Move the labelled rows to the front, keeping their order."""
        order = np.argsort(labels < 0, kind="stable")
        return cls(raw[order], labels[order])

    @property
    def n_labeled(self) -> int:
        """How many rows have a label."""
        return int((self.labels >= 0).sum())

    def labeled(self) -> Self:
        """The labelled rows alone."""
        return type(self)(self.raw[: self.n_labeled], self.labels[: self.n_labeled])

    def hiding(self, position: int) -> Self:
        """The same rows, with one more of them unlabeled."""
        return self.ordered(
            self.raw, np.where(np.arange(len(self.raw)) == position, -1, self.labels)
        )


def read_training(
    X: Any,
    y: Any,
    unlabeled_value: Any,
    scaling: str,
    wanted: Mapping[Hashable, Kind | None],
    keep_outliers: bool | Iterable[Hashable] = False,
) -> tuple[Schema, np.ndarray, Training, int]:
    """The schema, the classes, the rows, and how many empty unlabeled rows were left out."""
    n_rows = len(as_frame(X))
    classes, labels = encode_labels(y, unlabeled_value, expect_marker=True)
    warn_about_wrappers(classes, labels)
    check_pairing(X, y, n_rows, len(labels))
    schema = Schema.learn(X, scaling, wanted, keep_outliers)
    raw = schema.read(X)
    keep = (labels >= 0) | ~np.isnan(raw).all(axis=1)
    return schema, classes, Training.ordered(raw[keep], labels[keep]), int((~keep).sum())
