"""scikit-learn's wrappers that take the marker of unlabeled rows for a class."""

import traceback
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import LabelEncoder

from ..warn import warn
from .classes import is_auto, is_marker, is_minus_one, is_plain_marker

# Their modules, or a module and function. Only the call stack shows that one is at work.
_WRAPPERS = {
    "sklearn.calibration.": "CalibratedClassifierCV",
    "sklearn.ensemble.": "An ensemble",
    "sklearn.model_selection._validation._fit_and_predict": "cross_val_predict",
}
_REMEDY = (
    "Fit the classifier by itself, and give the wrapper a FrozenEstimator and labeled rows only, "
    "or loop over the folds yourself."
)


def refuse_wrappers(codes: np.ndarray, unlabeled_value: Any) -> None:
    """Raise if a wrapper is fitting us, and has made a class of the unlabeled rows."""
    names, their_classes = _wrappers()
    if not names:
        return
    # cross_val_predict hands y over as it is only when it has no use for the classes.
    handed_over = (codes < 0).any() and names[0] != "cross_val_predict"
    recoded = len(their_classes) > 2 and any(
        _marks_no_label(c, unlabeled_value) for c in their_classes
    )
    if handed_over or recoded:
        raise ValueError(
            f"{names[0]} from scikit-learn has made a class of the unlabeled rows, so its results "
            f"would be wrong. {_REMEDY} If every label is a class, pass unlabeled_value=None."
        )


def _marks_no_label(label: Any, unlabeled_value: Any) -> bool:
    if pd.isna(label) or label == "":
        return True
    if pd.isna(unlabeled_value):
        return False
    if is_auto(unlabeled_value):
        return is_minus_one(label) or is_plain_marker(label)
    return bool(label == unlabeled_value)


def warn_about_wrappers(classes: np.ndarray, codes: np.ndarray) -> None:
    """Warn if a wrapper is fitting us, and one of its classes may be the unlabeled rows."""
    names, their_classes = _wrappers()
    if not names:
        return
    if their_classes:
        suspect = len(their_classes) > 2 and any(map(is_marker, their_classes))
    else:
        # In a worker the wrapper is out of sight. Recoded as 0, 1, 2, ..., a missing label sorts
        # last, and most rows have it.
        recoded = bool((codes >= 0).all()) and classes.tolist() == list(range(len(classes)))
        mostly_last = bool((codes == len(classes) - 1).mean() > 0.5)
        suspect = recoded and len(classes) > 2 and mostly_last
    if suspect:
        warn(
            f"{names[0]} from scikit-learn seems to have made a class of the unlabeled rows, so "
            f"its results would be wrong. {_REMEDY}"
        )


def _wrappers() -> tuple[list[str], list[Any]]:
    """The wrappers on the stack, and the classes that they found before they recoded y."""
    names = []
    classes: list[Any] = []
    for frame, _ in traceback.walk_stack(None):
        caller = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
        names += [name for key, name in _WRAPPERS.items() if caller.startswith(key)]
        if not caller.startswith("sklearn."):
            continue
        for name, value in frame.f_locals.items():
            is_the_wrapper = name == "self" and isinstance(value, ClassifierMixin)
            if is_the_wrapper or isinstance(value, LabelEncoder):
                classes += [c for c in getattr(value, "classes_", ()) if c not in classes]
    return names, classes
