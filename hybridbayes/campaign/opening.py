"""What a campaign is opened with, and how that meets what its file has."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..arguments import check_fraction
from ..estimators.classifier import Classifier
from ..estimators.estimators import ESTIMATORS, HybridClassifier, load
from ..io.schema import decode, encode
from ..labels.classes import undeclared_twins
from ..labels.given import GivenLabels
from ..model.families.base import Block
from ..table.cells import plain
from .ledger.events import Event, Kind
from .record import Record
from .sheets.classes import check_classes, read_classes
from .sheets.layout import LABEL, folded


def without_empty_label(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop an empty column that is headed as labels. Refuse an index that cannot name rows."""
    if frame.index.has_duplicates:
        repeated = frame.index[frame.index.duplicated()].tolist()
        raise ValueError(
            f"X's index repeats {repeated[0]!r}, so a label could not find its row. Pass "
            "X.reset_index(drop=True)."
        )
    headed = [name for name in frame.columns if folded(name) == LABEL]
    empty = [name for name in headed if not any(str(cell).strip() for cell in frame[name].dropna())]
    return frame.drop(columns=empty)


def read_settings(classes: Any, error: float | None, prob: float | None) -> dict[str, Any]:
    """The settings that the user gave, checked."""
    given: dict[str, Any] = {}
    if error is not None:
        given["error"] = check_fraction("error", error)
    if prob is not None:
        given["prob"] = check_fraction("prob", prob)
    if classes is not None:
        given["classes"] = read_classes(classes)
        if len(given["classes"]) < 2:
            raise ValueError(f"classes must list two classes or more, not {given['classes']}.")
        check_classes(given["classes"])
    return given


def new_settings(given: Mapping[str, Any], record: Record) -> list[Event]:
    """An event with the settings that differ from the ledger's, if any do. A seed never changes."""
    new = {name: value for name, value in given.items() if record.settings.get(name) != value}
    if "seed" in record.settings:
        new.pop("seed", None)
    if "classes" in new:
        listed = set(map(record.present_name, new["classes"]))
        in_use = [name for name, count in record.label_counts.items() if count > 0]
        if lacking := [name for name in in_use if name not in listed]:
            raise ValueError(
                f"classes lacks {lacking[0]!r}, which rows of this campaign have as their label. "
                "List it, or open the campaign without classes= and rename it."
            )
    return [Event.now(Kind.SETTINGS, **new)] if new else []


def estimator_as_json(estimator: Classifier) -> Any:
    """The estimator's kind and parameters, as a ledger keeps them."""
    recipe = estimator.recipe
    return encode((recipe.kind, recipe.plain_params()))


def template(
    estimator: Classifier | None, record: Record, block_types: tuple[type[Block], ...]
) -> Classifier:
    """An unfitted estimator with a seed: the one that was given, or else the file's."""
    found: Classifier
    if estimator is not None:
        found = clone(estimator)
    elif "estimator" in record.settings:
        kind, params = decode(record.settings["estimator"], block_types)
        found = ESTIMATORS[kind](**params)
    else:
        found = HybridClassifier()
    if not isinstance(found.random_state, int | np.integer):
        found.set_params(random_state=record.settings["seed"])
    return found


def first_labels(X: Any, given: GivenLabels, known: list[Any]) -> pd.Series:
    """The labels on their rows' positions, without the gaps."""
    labels = pd.Series(given.plain_column(), dtype=object).dropna()
    given.check_goes_with(X)
    names = {plain(label) for label in labels if isinstance(label, str)}
    if twins := undeclared_twins(sorted(names), [*known, *given.declared]):
        raise ValueError(
            f"y has {' and '.join(map(repr, twins))}, which differ only in letter case. If "
            "they are one class, unify them. If not, list each in classes= or in y's dtype."
        )
    return labels


def classes_of_dtype(given: GivenLabels, record: Record, marker: Any) -> list[Event]:
    """An event for the classes that a dtype lists and the campaign lacks, or for their order."""
    names = read_classes([k for k in given.declared if k not in ("", "?", marker)])
    if record.fixed:
        names = [name for name in names if name in record.classes]
    newly_ordered = bool(given.order) and not record.ordered
    all_known = set(map(record.present_name, names)) <= set(record.classes)
    if all_known and not newly_ordered:
        return []
    check_classes(list(dict.fromkeys([*record.classes, *names])))
    return [Event.now(Kind.CLASSES, names=names, ordered=newly_ordered)]


def load_fit(content: np.ndarray, block_types: tuple[type[Block], ...]) -> Classifier:
    """The frozen fit that a campaign of format 1 kept."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fit.nc")
        path.write_bytes(content.tobytes())
        return load(path, block_types=block_types)
