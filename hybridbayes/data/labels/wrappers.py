"""scikit-learn's wrappers that take the marker of unlabeled rows for a class."""

import traceback
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import LabelEncoder

from ..warn import warn
from .classes import is_marker, is_minus_one

# Their modules, or a module and function. Only the call stack shows that one is at work.
_WRAPPERS = {
    "sklearn.calibration.": "CalibratedClassifierCV",
    "sklearn.ensemble.": "An ensemble",
    "sklearn.model_selection._validation._fit_and_predict": "cross_val_predict",
}


def warn_about_wrappers(classes: np.ndarray, codes: np.ndarray) -> None:
    """Warn if a wrapper is fitting us, and y shows that it makes a class of unlabeled rows."""
    names, theirs = _wrappers()
    if not names:
        return
    # If -1 reached us as it was, the user calls it a class.
    if len(theirs) > 2 and -1 not in classes.tolist() and any(map(_marks_no_label, theirs)):
        suspect = True
    elif (codes < 0).any():
        # cross_val_predict hands y over as it is only when it has no use for the classes.
        suspect = names[0] != "cross_val_predict"
    else:
        # In a worker the wrapper is out of sight. Recoded as 0, 1, 2, ..., a missing label sorts
        # last, and most rows have it.
        recoded = not theirs and classes.tolist() == list(range(len(classes)))
        suspect = recoded and len(classes) > 2 and (codes == len(classes) - 1).mean() > 0.5
    if suspect:
        warn(
            f"{names[0]} from scikit-learn seems to have made a class of the unlabeled rows, so "
            "its results would be wrong. Fit the classifier by itself, and give the wrapper a "
            "FrozenEstimator and labeled rows only, or loop over the folds yourself."
        )


def _marks_no_label(label: Any) -> bool:
    return pd.isna(label) or label == "" or is_minus_one(label) or is_marker(label)


def _wrappers() -> tuple[list[str], list[Any]]:
    """The wrappers on the stack, and the classes that they found before they recoded y."""
    names, classes = [], list[Any]()
    for frame, _ in traceback.walk_stack(None):
        caller = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
        names += [name for key, name in _WRAPPERS.items() if caller.startswith(key)]
        for name, value in frame.f_locals.items() if caller.startswith("sklearn.") else ():
            if isinstance(
                value, LabelEncoder | ClassifierMixin if name == "self" else LabelEncoder
            ):
                classes += [c for c in getattr(value, "classes_", ()) if c not in classes]
    return names, classes
